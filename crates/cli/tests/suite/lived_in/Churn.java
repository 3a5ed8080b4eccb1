/** Keeps 100 MB alive while it makes 2 GB of garbage, then prints its heap in MiB and its processors. */
class Churn {
    public static void main(String[] arguments) {
        var live = new byte[1000][];
        for (int made = 0; made < 20_000; made++) {
            live[made % live.length] = new byte[100_000];
        }
        var runtime = Runtime.getRuntime();
        System.out.println((runtime.maxMemory() >> 20) + " " + runtime.availableProcessors());
    }
}
