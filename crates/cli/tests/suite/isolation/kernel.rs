use crate::support::World;

for_each_user!(
    the_workload_has_no_privileges_and_no_way_to_get_them,
    risky_system_calls_are_refused_and_debuggers_work,
    host_processes_and_descriptors_are_out_of_reach,
    the_guest_cannot_be_read_written_or_killed,
    the_guests_binary_cannot_be_run_into_reach,
    kernel_settings_are_read_only,
);

/// Prints "ok" or the name of the error for each expression.
fn attempt(world: &World, calls: &[&str]) -> Vec<String> {
    let script = "
import ctypes, errno, os, platform, pty, sys
libc = ctypes.CDLL(None, use_errno=True)
is_x86 = platform.machine() == 'x86_64'
def traced():
    if (child := os.fork()) == 0:
        os._exit(-libc.ptrace(0, 0, 0, 0))
    return -os.waitpid(child, 0)[1]
for call in sys.argv[1:]:
    print('ok' if eval(call) >= 0 else errno.errorcode[ctypes.get_errno()])";
    let run = world.belljar(&[&["run", "-t", "--", "python3", "-c", script], calls].concat());
    run.ok().lines().map(|line| line.trim().to_owned()).collect()
}

fn the_workload_has_no_privileges_and_no_way_to_get_them(world: World) {
    world.create(&[]);
    let status = world.sh("cat /proc/self/status").ok();
    for line in
        ["CapEff:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"]
    {
        assert!(status.contains(line), "{line}: {status}");
    }
    world.host("unshare --user true").ok();
    world.sh("unshare --user true").fails_with("not permitted");
    for kind in ["user", "mnt", "pid", "net", "ipc", "uts", "cgroup"] {
        let show = format!("readlink /proc/self/ns/{kind}");
        assert_ne!(world.sh(&show).ok(), world.host(&show).ok());
    }
}

fn risky_system_calls_are_refused_and_debuggers_work(world: World) {
    let cases = [
        ("traced()", "ok"),
        ("libc.ioctl(0, 0x5413, ctypes.create_string_buffer(8))", "ok"),
        ("libc.ioctl(0, 0x5412, b'x')", "EPERM"),
        ("libc.syscall(425, 1, ctypes.create_string_buffer(120))", "EPERM"),
        ("libc.syscall(321 if is_x86 else 280, 0, 0, 0)", "EPERM"),
        ("libc.syscall(250 if is_x86 else 219, 0, -3, 0)", "EPERM"),
        ("libc.syscall(435, 0, 0)", "ENOSYS"),
        ("libc.syscall(0x40000000 + 39)", "ENOSYS"),
        ("libc.ptrace(16, 1, 0, 0)", "EPERM"),
        ("libc.mount(b'none', b'/tmp', b'tmpfs', 0, None)", "EPERM"),
    ];
    assert_eq!(attempt(&world, &cases.map(|case| case.0)), cases.map(|case| case.1));
}

fn host_processes_and_descriptors_are_out_of_reach(world: World) {
    let (binary, sleep) = (world.binary.display(), world.unique_sleep());
    let look = "cat /proc/[0-9]*/cmdline | tr \"\\0\" \" \"; ls /proc/self/fd";
    let script =
        |start: &str| format!("exec 7<.; {sleep} & {start} sh -c '{look}' 2>/dev/null; kill $!");
    let outside = world.host(&script("")).ok();
    assert!(outside.contains(&sleep) && outside.ends_with('7'));
    let inside = world.host(&script(&format!("{binary} run --"))).ok();
    assert!(!inside.contains(&sleep) && inside.ends_with("0\n1\n2\n3"), "{inside}");
}

fn the_guest_cannot_be_read_written_or_killed(world: World) {
    world.create(&[]);
    world.sh("cat /proc/self/environ; ls /proc/self/fd/; readlink /proc/self/exe").ok();
    for process in ["1", "$PPID"] {
        for attempt in
            ["cat /proc/PID/environ", "cat /proc/PID/mem", "ls /proc/PID/fd/", "cat /proc/PID/exe"]
        {
            world.sh(&attempt.replace("PID", process)).fails_with("Permission denied");
        }
    }
    let id = world.spawn(&[], "sleep 300");
    assert_eq!(world.sh("kill -9 1; kill -STOP 1; kill -9 -1; echo on").ok(), "on");
    assert_eq!(world.belljar(&["wait", "dev", &id]).status, 137);
    assert_eq!(world.sh("echo alive").ok(), "alive");
}

fn the_guests_binary_cannot_be_run_into_reach(world: World) {
    world.create(&[]);
    world.sh("echo '#!/proc/self/exe' >script; chmod +x script; /proc/self/exe -c true").ok();
    for program in ["/proc/self/exe", "./script"] {
        world.belljar(&["exec", "dev", "--", program]).fails_with("Permission denied");
    }
}

fn kernel_settings_are_read_only(world: World) {
    world.create(&[]);
    world.sh("cat /proc/sys/kernel/hostname; echo name >/proc/self/comm; nproc").ok();
    for path in
        ["/proc/sys/kernel/hostname", "/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger"]
    {
        assert_ne!(world.sh(&format!("test -w {path}")).status, 0, "{path}");
    }
    world.sh("ls /sys/fs/cgroup").fails_with("No such file");
}
