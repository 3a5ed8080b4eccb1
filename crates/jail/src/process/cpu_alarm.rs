//! Learns that a process reached its CPU limit, which only its parent could otherwise tell.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;

use super::signals::set_of;
use crate::sys::checked;

thread_local! {
    static LAST_KEY: Cell<usize> = const { Cell::new(0) };
    /// Whether each alarm that exists has rung. They share one signal.
    static HAS_RUNG: RefCell<HashMap<usize, bool>> = RefCell::default();
}

/// A timer on another process's CPU clock. The caller must keep real-time signals blocked.
pub struct CpuAlarm {
    timer: libc::timer_t,
    key: usize,
}

impl CpuAlarm {
    /// Rings once `pid` has used `seconds`, on the same tick at which `RLIMIT_CPU` would strike.
    pub fn set(pid: i32, seconds: u64) -> io::Result<Self> {
        // The kernel's name for a process's user and system time, which is what the limit counts.
        let clock: libc::clockid_t = !pid << 3;
        let key = LAST_KEY.get() + 1;
        LAST_KEY.set(key);
        // SAFETY: both are plain data, for which all zeroes are valid.
        let (mut event, mut time): (libc::sigevent, libc::itimerspec) =
            unsafe { std::mem::zeroed() };
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGRTMIN();
        event.sigev_value.sival_ptr = std::ptr::without_provenance_mut(key);
        time.it_value.tv_sec = seconds.try_into().map_err(io::Error::other)?;

        let mut timer = std::ptr::null_mut();
        // SAFETY: both pointers are to live values of the right types.
        checked(unsafe { libc::timer_create(clock, &mut event, &mut timer) })?;
        let alarm = Self { timer, key };
        HAS_RUNG.with_borrow_mut(|alarms| alarms.insert(key, false));
        // SAFETY: the timer exists, and its old setting is not asked for.
        checked(unsafe {
            libc::timer_settime(timer, libc::TIMER_ABSTIME, &time, std::ptr::null_mut())
        })?;
        Ok(alarm)
    }

    /// It answers after the process has gone, too.
    pub fn has_rung(&self) -> bool {
        HAS_RUNG.with_borrow_mut(|alarms| {
            while let Some(key) = take_pending() {
                alarms.entry(key).and_modify(|has_rung| *has_rung = true);
            }
            alarms[&self.key]
        })
    }
}

impl Drop for CpuAlarm {
    fn drop(&mut self) {
        // SAFETY: the timer exists, and is not used again.
        unsafe { libc::timer_delete(self.timer) };
        HAS_RUNG.with_borrow_mut(|alarms| alarms.remove(&self.key));
    }
}

fn take_pending() -> Option<usize> {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `siginfo_t` is plain data, and every pointer is to a live value. The key is read as a
    // number only.
    unsafe {
        let mut signal: libc::siginfo_t = std::mem::zeroed();
        checked(libc::sigtimedwait(&set_of(&[libc::SIGRTMIN()]), &mut signal, &at_once)).ok()?;
        Some(signal.si_value().sival_ptr.addr())
    }
}
