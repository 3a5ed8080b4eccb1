use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::path::Path;

use belljar_jail::landlock::{self, Fence};

use crate::support::{World, skip};

for_each_user!(
    the_workload_has_no_privileges_and_no_way_to_get_them,
    risky_system_calls_are_refused_and_debuggers_work,
    the_filter_itself_refuses_each_listed_call_and_lets_its_twin_through,
    another_architectures_calls_end_the_process,
    landlock_refuses_a_write_that_a_read_only_mount_allows,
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

fn the_filter_itself_refuses_each_listed_call_and_lets_its_twin_through(world: World) {
    const THROUGH: &str = "through";
    let refused = [
        "io_uring_setup",
        "io_uring_enter -1",
        "io_uring_register -1",
        "bpf -1",
        "perf_event_open",
        "userfaultfd -1",
        "add_key",
        "request_key",
        "keyctl -1",
        "init_module",
        "finit_module -1",
        "delete_module",
        "syslog -1",
        "setns -1",
        "open_by_handle_at -1",
    ];
    let twins = [
        // CLONE_NEWUSER, with a flag that makes the call invalid.
        ("clone 0x10000800", "clone 0x800"),
        ("unshare 0x10000001", "unshare 1"),
        // TIOCSTI and TIOCLINUX, also with bits that the kernel drops, beside TIOCGWINSZ.
        ("ioctl -1 0x5412", "ioctl -1 0x5413"),
        ("ioctl -1 0x541c", "ioctl -1 0x5413"),
        ("ioctl -1 0x100005412", "ioctl -1 0x100005413"),
        // AF_VSOCK beside AF_UNIX, with no valid type.
        ("socket 40 -1", "socket 1 -1"),
        ("prlimit64 1 -1", "prlimit64 0 -1"),
    ];
    let mut cases = vec![("getpid", THROUGH), ("x32_getpid", "ENOSYS"), ("clone3", "ENOSYS")];
    cases.extend(refused.map(|call| (call, "EPERM")));
    cases.extend(twins.iter().flat_map(|&(no, yes)| [(no, "EPERM"), (yes, THROUGH)]));

    // Only under root would a setuid file give anybody more than they had.
    let is_root = world.host("id -u; head -1 /proc/self/uid_map").ok();
    let is_root = is_root.split_whitespace().take(3).eq(["0"; 3]);
    let under_root = |answer| if is_root { answer } else { THROUGH };
    cases.push(("openat2 -1", under_root("ENOSYS")));
    let mut setters =
        vec!["fchmod -1", "fchmodat -1 0", "fchmodat2 -1 0", "mknodat -1 0", "openat -1 0 0"];
    if cfg!(target_arch = "x86_64") {
        setters.extend(["chmod 0", "creat 0", "mknod 0", "open 0 0"]);
    }
    let modes =
        [("0o1777", THROUGH), ("0o4755", under_root("EPERM")), ("0o2755", under_root("EPERM"))];
    let with_modes: Vec<_> = setters
        .iter()
        .flat_map(|call| modes.map(|(mode, answer)| (format!("{call} {mode}"), answer)))
        .collect();
    cases.extend(with_modes.iter().map(|(call, answer)| (call.as_str(), *answer)));

    let mut words = vec!["run", "--", "python3", "-c", include_str!("ask_filter.py")];
    words.extend(cases.iter().map(|case| case.0));
    let expected: Vec<_> = cases.iter().map(|(call, answer)| format!("{call}: {answer}")).collect();
    assert_eq!(world.belljar(&words).ok().lines().collect::<Vec<_>>(), expected);
}

fn another_architectures_calls_end_the_process(world: World) {
    // The machine code is `mov eax, 20; int 0x80; ret`, which is i386's `getpid`.
    let script = "ulimit -c 0; python3 -c \"
import ctypes, mmap
code = mmap.mmap(-1, 8, prot=7)
code.write(bytes.fromhex('b814000000cd80c3'))
assert ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))() > 0\"";
    if !cfg!(target_arch = "x86_64") || world.host(script).status != 0 {
        return skip("this kernel takes no i386 calls");
    }
    assert_eq!(world.run(&[], script).status, 128 + rustix::process::Signal::SYS.as_raw());
    crate::machine::hints::assert_hinted(&world, script, "32-bit");
}

fn lacks_landlock() -> bool {
    let tried = std::thread::spawn(|| landlock::restrict(Fence::Writing, &[]).unwrap());
    let lacks = !tried.join().unwrap().files;
    if lacks {
        skip("this kernel has no Landlock");
    }
    lacks
}

/// A read-only mount still lets a named pipe be opened for writing.
fn landlock_refuses_a_write_that_a_read_only_mount_allows(world: World) {
    if lacks_landlock() {
        return;
    }
    let pipes = world.outside("pipes");
    world.host(&format!("mkdir {pipes}; mkfifo -m 666 {pipes}/pipe")).ok();
    let (mount, open) = (format!("{pipes}:/pipes"), "test -w /pipes/pipe && exec 3<>/pipes/pipe");
    world.run(&["--write", &mount], open).ok();
    world.run(&["--read", &mount], open).fails_with("Permission denied");
}

#[test]
fn landlock_alone_refuses_each_kind_of_change_outside_its_fence() {
    if lacks_landlock() {
        return;
    }
    type Act = fn(&Path) -> std::io::Result<()>;
    let changes: [(&str, Act); 8] = [
        ("write", |at| File::options().append(true).open(at.join("file")).map(drop)),
        ("create", |at| File::create_new(at.join("new")).map(drop)),
        ("mkdir", |at| fs::create_dir(at.join("made"))),
        ("symlink", |at| std::os::unix::fs::symlink("file", at.join("link"))),
        ("bind", |at| std::os::unix::net::UnixListener::bind(at.join("socket")).map(drop)),
        ("rename", |at| fs::rename(at.join("moved"), at.join("renamed"))),
        ("unlink", |at| fs::remove_file(at.join("file"))),
        ("rmdir", |at| fs::remove_dir(at.join("empty"))),
    ];
    for fence in [Fence::Writing, Fence::ReadingAndWriting] {
        let world = World::new();
        world.host("mkdir -p in/empty out/empty; touch in/file in/moved out/file out/moved").ok();
        let (inside, outside) = (world.workspace.join("in"), world.workspace.join("out"));
        // The fence is around one thread.
        let fenced = std::thread::spawn(move || {
            let allowed = File::open(&inside).unwrap();
            assert!(landlock::restrict(fence, &[allowed.as_fd()]).unwrap().files);
            let can_read = |at: &Path| fs::read(at.join("file")).is_ok();
            assert_eq!((can_read(&inside), can_read(&outside)), (true, fence == Fence::Writing));
            for (name, change) in changes {
                let answers = [&inside, &outside].map(|at| change(at).map_err(|it| it.kind()));
                assert_eq!(answers, [Ok(()), Err(ErrorKind::PermissionDenied)], "{name}");
            }
        });
        fenced.join().unwrap();
    }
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
