//! What the `native` provider keeps from a workload. Each denial is tested beside an allowed twin.

mod git;
mod kernel;
mod network;
mod paths;
mod toolchains;
