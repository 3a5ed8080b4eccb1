//! Tests of the real binary and the library, on the real kernel.

#[macro_use]
mod support;

mod agent;
mod changes;
mod code_mode;
mod compatibility;
mod conformance;
mod crashes;
mod deploy;
mod events;
mod false_guest;
mod http;
mod images;
mod interpreter;
mod isolation;
mod lifecycle;
mod limits;
mod lived_in;
mod machine;
mod manual;
mod network;
mod on_debian;
mod on_kernels;
mod options;
mod providers;
mod races;
mod roots;
mod scale;
mod session;
mod tools;
