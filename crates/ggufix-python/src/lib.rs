//! `ggufix._native`, the compiled part of the Python module.
//!
//! The classes that users see are in `python/ggufix`, and `_native.pyi` there describes this module. Results cross
//! over as the command's JSON and the command's text, so the two faces cannot disagree.
#![cfg(feature = "bindings")]

mod checking;
mod errors;
mod job;
mod model;
mod rows;
mod tensor;
mod value;
mod writing;

use std::ffi::OsString;

use pyo3::prelude::*;

/// The exit code of a Rust program that has panicked. Python's own would be 1, which means a fault in the model.
const PANIC_EXIT_CODE: u8 = 101;

/// Runs the `ggufix` command and returns its exit code.
#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| std::panic::catch_unwind(|| ggufix_cli::run(arguments)).unwrap_or(PANIC_EXIT_CODE))
}

#[pymodule]
mod _native {
    #[pymodule_init]
    fn init(_module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        ggufix::observe_waits(std::sync::Arc::new(super::job::Waits));
        Ok(())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use super::{
        checking::{Judging, check, diff, explain, memory},
        job::Job,
        model::Model,
        run_command,
        tensor::Tensor,
        value::{Value, bytes_in_words, escape},
        writing::{Output, fix, forget_undo, save, undo},
    };
}
