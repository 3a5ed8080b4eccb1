class Sum {
    static int sum(int a, int b) {
        return a + b;
    }

    public static void main(String[] arguments) {
        assert sum(1, 2) == 3;
        System.out.println(System.getProperty("java.home"));
    }
}
