use std::os::fd::AsFd;
use std::time::Duration;

use crate::Covers;

/// Decides what is covered in a jail. It runs in the launcher, outside the jail, and its
/// descriptor is readable when it has work.
pub trait Warden: AsFd + Sized {
    type Error;

    /// Called with [`Plan::orders`](crate::Plan::orders) while the jail is being built. It must
    /// [`begin`](Covers::begin) the covers.
    fn start(orders: &str, covers: Covers) -> Result<Self, Self::Error>;

    /// How soon it has work even if its descriptor stays silent.
    fn patience(&self) -> Option<Duration>;

    /// Does a little of its work. Returns whether the workload may go on.
    fn attend(&mut self) -> bool;

    /// What the user should hear, and has not yet.
    fn notices(&mut self) -> Vec<String>;

    /// Called once the workload has ended. Returns the notices that it could not store.
    fn finish(self) -> Vec<String>;
}
