//! Suites that hold ggufix to real runtimes.

mod architectures;
mod decoders;

pub const SUITES: &[crate::Job] = &[("decoders", decoders::run), ("architectures", architectures::run)];
