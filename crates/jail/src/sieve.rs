//! A start for a seccomp filter that makes it quick to install.
//!
//! The kernel runs a new filter for every call's number, to learn which it always allows. Against
//! a list of thirty calls that takes a third of a millisecond, and against a tree almost nothing.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
use seccompiler::sock_filter;

pub(crate) const ARCHITECTURE: u32 = 4;
pub(crate) const IS_64_BIT: u32 = 1 << 31;

/// Allows each 64-bit call that is not among `calls`. All else goes on to the steps after these.
pub(crate) fn sieve(calls: impl IntoIterator<Item = i64>) -> Vec<sock_filter> {
    let mut calls: Vec<_> = calls.into_iter().map(|call| call as u32).collect();
    calls.sort_unstable();
    let search = search(&calls, 0);
    let load = |place| step(BPF_LD | BPF_W | BPF_ABS, place, 0, 0);
    let is_64_bit = step(BPF_JMP | BPF_JSET, IS_64_BIT, 0, search.len() + 1);
    [vec![load(ARCHITECTURE), is_64_bit, load(0)], search].concat()
}

/// `after` is how many steps of the sieve follow these.
fn search(calls: &[u32], after: usize) -> Vec<sock_filter> {
    let allow = step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);
    match calls {
        [] => vec![allow],
        [call] => vec![step(BPF_JMP | BPF_JEQ, *call, after + 1, 0), allow],
        _ => {
            let (low, high) = calls.split_at(calls.len() / 2);
            let among_high = search(high, after);
            let among_low = search(low, after + among_high.len());
            let choice = step(BPF_JMP | BPF_JGE, high[0], among_low.len(), 0);
            [vec![choice], among_low, among_high].concat()
        }
    }
}

/// A jump counts the steps that it skips.
pub(crate) fn step(code: u32, k: u32, if_true: usize, if_false: usize) -> sock_filter {
    let [jt, jf] = [if_true, if_false].map(|it| it.try_into().expect("a filter names few calls"));
    sock_filter { code: code as u16, jt, jf, k }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_named_calls_reach_the_rest_of_the_filter() {
        // No kernel has calls with these numbers.
        const NUMBERS: std::ops::Range<i64> = 2000..2110;
        for count in 0..50 {
            let named: Vec<_> = (0..count).map(|index| 2005 + index * 37 % 101).collect();
            let mut filter = sieve(named.iter().copied());
            filter.push(step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EDOM as u32, 0, 0));
            // A filter binds only its own thread.
            let check = move || {
                seccompiler::apply_filter(&filter).unwrap();
                for number in NUMBERS {
                    // SAFETY: the call does not exist.
                    let failure = crate::sys::checked(unsafe { libc::syscall(number) });
                    let has_reached = failure.unwrap_err().raw_os_error() == Some(libc::EDOM);
                    assert_eq!(has_reached, named.contains(&number), "{number} of {named:?}");
                }
            };
            std::thread::spawn(check).join().unwrap();
        }
    }
}
