//! What `execve` does for a new program, for a fork: forgetting the caller.

use std::io;
use std::ops::Range;

/// The first of the four fields of proc_pid_stat(5) that bound the arguments and the environment.
const FIRST_BOUND: usize = 48;

/// Where the kernel put this process's arguments and environment.
pub struct CallerText {
    arguments: Range<usize>,
    variables: Range<usize>,
}

impl CallerText {
    /// Some kernels, gVisor's for one, do not say.
    pub fn locate() -> io::Result<Self> {
        let stat = std::fs::read("/proc/self/stat")?;
        let stat = String::from_utf8_lossy(&stat);
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        let bounds = fields.skip(FIRST_BOUND - 3).take(4).filter_map(|field| field.parse().ok());
        match bounds.filter(|address| *address > 1).collect::<Vec<usize>>()[..] {
            [a, b, c, d] => Ok(Self { arguments: a..b, variables: c..d }),
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    /// Wipes them from memory, leaving `title` and one variable. It refuses a process with threads.
    pub fn wipe(self, title: &str, kept_variable: &str) -> io::Result<()> {
        super::fork::require_one_thread()?;
        let kept = std::env::var_os(kept_variable);
        let at = std::ptr::with_exposed_provenance_mut::<u8>;
        let shown = title.len().min(self.arguments.len().saturating_sub(1));
        // SAFETY: the kernel says that these are this process's own writable strings. No other thread
        // reads them, nothing borrows them, and each still ends with a NUL afterwards.
        unsafe {
            libc::clearenv();
            at(self.variables.start).write_bytes(0, self.variables.len());
            at(self.arguments.start).write_bytes(0, self.arguments.len());
            at(self.arguments.start).copy_from(title.as_ptr(), shown);
            kept.inspect(|value| std::env::set_var(kept_variable, value));
        }
        Ok(())
    }
}
