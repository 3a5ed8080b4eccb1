//! Kills, full disks, power cuts and damaged files.
//! docs/concepts/reliability.md says what must survive them.

#[macro_use]
mod machine;

mod damage;
mod disk;
mod faults;
mod findings;
mod fixtures;
mod operations;
mod power_cut;
mod processes;
mod rounds;
