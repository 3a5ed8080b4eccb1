//! Runs a test again in mount and PID namespaces of its own. Every process and mount that it sees
//! there is its own to end, and none outlasts it.

use std::env;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::skip;

const FOLDER_VARIABLE: &str = "BELLJAR_TEST_MACHINE";
const CGROUP_VARIABLE: &str = "BELLJAR_TEST_MACHINE_CGROUP";
const PASSED: &str = "passed";

/// Makes each `fn name(machine: &Machine)` a test.
macro_rules! on_own_machine {
    ($($test:ident),* $(,)?) => {
        mod own_machine {
            $(#[test] fn $test() {
                let path = concat!(module_path!(), "::", stringify!($test));
                $crate::crashes::machine::run(path, super::$test)
            })*
        }
    };
}

pub struct Machine {
    pub folder: PathBuf,
    /// The `pids` cgroup that the test is in, where the host has cgroup v1.
    pub cgroup: Option<PathBuf>,
}

impl Machine {
    /// Worlds are made here, so a test mounts its disk here first.
    pub fn mount_point(&self) -> PathBuf {
        self.folder.join("disk")
    }

    pub fn cgroups_left(&self) -> Vec<PathBuf> {
        self.cgroup.as_deref().map(folders_in).unwrap_or_default()
    }
}

pub fn run(path: &str, test: fn(&Machine)) {
    match env::var_os(FOLDER_VARIABLE) {
        Some(folder) => {
            let cgroup = env::var_os(CGROUP_VARIABLE).map(PathBuf::from);
            let machine = Machine { folder: folder.into(), cgroup };
            if let Some(cgroup) = &machine.cgroup {
                fs::write(cgroup.join("cgroup.procs"), "0").unwrap();
            }
            test(&machine);
            fs::write(machine.folder.join(PASSED), "").unwrap();
        }
        None if rustix::process::geteuid().is_root() => start(path.split_once("::").unwrap().1),
        None => skip("it needs root"),
    }
}

fn start(test: &str) {
    let folder = tempfile::Builder::new().prefix("belljar-machine-").tempdir().unwrap();
    let cgroup = make_cgroup(folder.path());
    let machine = Machine { folder: folder.path().to_owned(), cgroup };
    fs::set_permissions(&machine.folder, PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir(machine.mount_point()).unwrap();

    let mut unshare = Command::new("unshare");
    // The shell stays as the first process, to reap the orphans.
    unshare.args(["--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-c", "\"$@\"; exit"]);
    unshare.arg("sh").arg(env::current_exe().unwrap()).args([test, "--exact", "--nocapture"]);
    unshare.env(FOLDER_VARIABLE, &machine.folder).env("TMPDIR", machine.mount_point());
    unshare.envs(machine.cgroup.iter().map(|cgroup| (CGROUP_VARIABLE, cgroup)));
    let output = unshare.stdin(Stdio::null()).output().unwrap();

    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    for cgroup in machine.cgroups_left().iter().chain(&machine.cgroup) {
        fs::remove_dir(cgroup).unwrap();
    }
    assert!(machine.folder.join(PASSED).exists(), "{}", String::from_utf8_lossy(&output.stdout));
}

fn make_cgroup(namesake: &Path) -> Option<PathBuf> {
    let memberships = fs::read_to_string("/proc/self/cgroup").unwrap();
    let own = memberships.lines().find_map(|line| line.split_once(":pids:/"))?.1;
    let cgroup = Path::new("/sys/fs/cgroup/pids").join(own).join(namesake.file_name()?);
    fs::create_dir(&cgroup).ok().map(|()| cgroup)
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().flatten().map(|entry| entry.path());
    paths.filter(|path| path.is_dir()).collect()
}
