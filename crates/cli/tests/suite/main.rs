//! Tests of the real binary and the library, on the real kernel.

#[macro_use]
mod support;

mod conformance;
