//! Benchmarks: each figure is a ratio to a peer, from the best of several alternating runs.

mod decoders;

pub const BENCHMARKS: &[crate::Job] = &[("decoders", decoders::run)];
