use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;

use belljar_spec::SandboxSpec;
use belljar_wire::{Capability, CommandSpec, Error, Input, Result, TerminalSize};

use crate::Sandbox;

pub(super) const DEFAULT_OUTPUT_LIMIT: usize = 1 << 20;

/// A program to run in a sandbox. Its stdin is closed unless it is asked for.
#[derive(Clone, Debug)]
pub struct Command {
    #[doc(hidden)]
    pub spec: CommandSpec,
    #[doc(hidden)]
    pub input: Option<Vec<u8>>,
    pub(super) output_limit: usize,
}

impl Command {
    /// A program, found on the sandbox's `PATH`. Its arguments reach it exactly as they are given.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        let spec = CommandSpec { arguments: vec![(&program).into()], ..CommandSpec::default() };
        Self { spec, input: None, output_limit: DEFAULT_OUTPUT_LIMIT }
    }

    /// Shell text, for bash or, where there is none, sh.
    pub fn shell(text: impl AsRef<OsStr>) -> Self {
        let mut command = Self::new(text);
        command.spec.shell = true;
        command
    }

    /// Adds an argument.
    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.spec.arguments.extend(arguments.into_iter().map(|argument| (&argument).into()));
        self
    }

    /// Sets an environment variable.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.spec.environment.push(((&name).into(), (&value).into()));
        self
    }

    /// The folder to run in, relative to the workspace.
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.spec.directory = Some(folder.as_ref().into());
        self
    }

    /// Runs it as another of the sandbox's users, as `sudo -u` does in an image. Where the sandbox
    /// has one user, `root` only tells the program that it is root, and any other is refused.
    pub fn user(mut self, user: impl Into<String>) -> Self {
        self.spec.user = Some(user.into());
        self
    }

    /// Text of your own, which its [`ProcessInfo`](belljar_wire::ProcessInfo) keeps.
    pub fn note(mut self, text: impl Into<String>) -> Self {
        self.spec.note = Some(text.into());
        self
    }

    /// Ends the whole tree of processes after this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.spec.timeout = Some(timeout);
        self
    }

    /// The time between SIGTERM and SIGKILL; one second by default.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.spec.grace = Some(grace);
        self
    }

    /// All of stdin, for [`Exec::run`](crate::Exec::run).
    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.input = Some(bytes.into());
        self.open_stdin()
    }

    /// Keeps stdin open, for [`Child::take_stdin`](crate::Child::take_stdin) or
    /// [`Processes::send`](crate::Processes::send).
    pub fn open_stdin(mut self) -> Self {
        self.spec.input = Input::Pipe;
        self
    }

    /// For a background process: if the sandbox stops while it runs, it is started again with the
    /// sandbox, under a new id. It does not keep the sandbox from its idle timeout.
    pub fn autostart(mut self) -> Self {
        (self.spec.autostart, self.spec.lets_sandbox_idle) = (true, true);
        self
    }

    /// Gives it a terminal of this size. All that it prints is then stdout.
    pub fn terminal(mut self, rows: u16, columns: u16) -> Self {
        self.spec.terminal = Some(TerminalSize { rows, columns });
        self
    }

    /// Lets Ctrl-Z in its terminal stop it, which its caller hears as
    /// [`Event::Suspended`](crate::Event::Suspended).
    pub fn job_control(mut self) -> Self {
        self.spec.job_control = true;
        self
    }

    /// Makes its stderr its stdout, as `2>&1` does, so that the two keep their order.
    pub fn merge_output(mut self) -> Self {
        self.spec.merges_output = true;
        self
    }

    /// Limits each process's CPU time, rounded up to whole seconds.
    pub fn cpu_time(mut self, time: Duration) -> Self {
        self.spec.rlimits.cpu_seconds = Some((time.as_secs_f64().ceil() as u64).max(1));
        self
    }

    /// Limits each process's address space.
    pub fn address_space(mut self, bytes: u64) -> Self {
        self.spec.rlimits.address_space = Some(bytes);
        self
    }

    /// Limits the size of the files that it writes.
    pub fn file_size(mut self, bytes: u64) -> Self {
        self.spec.rlimits.file_size = Some(bytes);
        self
    }

    /// Limits each process's open files.
    pub fn open_files(mut self, count: u64) -> Self {
        self.spec.rlimits.open_files = Some(count);
        self
    }

    /// How many bytes of each stream an [`Output`](crate::Output) keeps; 1 MiB by default.
    pub fn output_limit(self, bytes: usize) -> Self {
        Self { output_limit: bytes, ..self }
    }

    pub(crate) fn check(&self, sandbox: &Sandbox) -> Result<()> {
        self.check_against(&sandbox.record().spec)
    }

    #[doc(hidden)]
    pub fn check_against(&self, sandbox: &SandboxSpec) -> Result<()> {
        let CommandSpec { terminal, rlimits, environment, .. } = &self.spec;
        let needs = [
            (terminal.is_some(), Capability::Pty, "a terminal"),
            (rlimits.cpu_seconds.is_some(), Capability::CpuTime, "--cpu-time"),
            (rlimits.address_space.is_some(), Capability::AddressSpace, "--address-space"),
            (rlimits.file_size.is_some(), Capability::FileSize, "--file-size"),
            (rlimits.open_files.is_some(), Capability::OpenFiles, "--open-files"),
        ];
        for (_, capability, needed_by) in needs.into_iter().filter(|(is_used, ..)| *is_used) {
            sandbox.require(capability, needed_by)?;
        }
        let mut names = environment.iter().map(|(name, _)| name);
        match names.find(|name| name.is_empty() || name.as_encoded_bytes().contains(&b'=')) {
            Some(name) => {
                Err(Error::invalid(format!("{:?} cannot be the name of a variable", name.0)))
            }
            None => Ok(()),
        }
    }
}
