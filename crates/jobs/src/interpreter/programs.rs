//! The Python programs that run inside. Their text travels in variables, so that a sandbox needs no
//! file of ours, and its list of processes stays readable.

use belljar_sandbox::Command;

/// Python would look in the current folder first, where a project may have a `json.py`.
const RUN: &str =
    "import os,sys;sys.path[:]=filter(None,sys.path);exec(os.environ.pop('BELLJAR_PROGRAM'))";
/// Makes `kernel.py` a module for `context.py`, which follows it.
const LOAD_KERNEL: &str = "sys.modules['belljar_kernel']=module=type(sys)('belljar_kernel');\
    exec(os.environ.pop('BELLJAR_KERNEL'),vars(module))\n";
const TRY_EACH_PYTHON: &str = r#"for python in "${VIRTUAL_ENV:-.venv}/bin/python" \
    "$1/.venv/bin/python" python3 python; do "$python" -c "$2" "$3" && exit; done"#;

/// Prints the first Python that has a kernel for `language`, or fails.
pub(super) fn probe(
    surroundings: &Command,
    workspace: &std::path::Path,
    language: &str,
) -> Command {
    let command = replace_program(surroundings, "/bin/sh").args(["-c", TRY_EACH_PYTHON, "sh"]);
    let command = command.arg(workspace).args([RUN, language]);
    command.env("BELLJAR_PROGRAM", include_str!("inside/probe.py"))
}

pub(super) fn context(
    surroundings: &Command,
    python: &str,
    language: &str,
    socket: &str,
) -> Command {
    replace_program(surroundings, python)
        .args(["-c", RUN, language, socket])
        .env("BELLJAR_PROGRAM", [LOAD_KERNEL, include_str!("inside/context.py")].concat())
        .env("BELLJAR_KERNEL", include_str!("inside/kernel.py"))
}

/// `purpose` is only for those who read the sandbox's events.
pub(super) fn relay(python: &str, purpose: [&str; 2]) -> Command {
    let command = Command::new(python).args(["-ISc", RUN]).args(purpose).open_stdin();
    command.env("BELLJAR_PROGRAM", include_str!("inside/relay.py"))
}

fn replace_program(surroundings: &Command, program: &str) -> Command {
    let mut command = surroundings.clone();
    command.spec.arguments.clear();
    command.arg(program)
}
