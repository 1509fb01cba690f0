//! Benchmarks: each figure is a ratio to a peer, from the best of several alternating runs.

mod decoders;
mod editing;
mod explain;
mod header;
mod many;
mod measure;
mod original;
mod python;
pub mod samples;
mod web;
mod weights;

pub const BENCHMARKS: &[crate::jobs::Job] = &[
    ("decoders", decoders::run),
    ("header", header::run),
    ("weights", weights::run),
    ("original", original::run),
    ("many", many::run),
    ("editing", editing::run),
    ("python", python::run),
    ("explain", explain::run),
    ("web", web::run),
];
