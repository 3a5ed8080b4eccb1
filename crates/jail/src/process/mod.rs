//! Forking, spawning, signals and waiting, for single-threaded supervisors.

mod amnesia;
mod cpu_alarm;
mod fork;
mod heap;
mod job_control;
mod own_program;
mod signals;
mod spawn;
mod time_zone;
mod wait;

pub use amnesia::CallerText;
pub use cpu_alarm::CpuAlarm;
pub(crate) use fork::fork_into;
pub use fork::{close_inherited, exit_now, fork, fork_helper};
pub use heap::release_free_memory;
pub use job_control::{Session, suspend};
pub use own_program::{Libraries, own_libraries};
pub(crate) use signals::signal_descriptor;
pub use signals::{block_signals, child_signals, ignore_broken_pipes, reset_signals, send_signal};
pub use spawn::{Program, spawn};
pub use time_zone::set_time_zone;
pub use wait::{Exit, Waited, wait_any, written_bytes};
