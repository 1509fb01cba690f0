//! Long work. It runs without the GIL, while `ggufix/_work.py` watches its progress from another thread.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ggufix::{Progress, Stage, WaitObserver};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::Result;

/// What the main thread of the command has.
const STACK_BYTES: usize = 8 << 20;

/// The progress of one piece of work, and the wish to stop it.
#[pyclass(frozen, module = "ggufix._native")]
#[derive(Default)]
pub struct Job {
    counter: Arc<Counter>,
}

#[derive(Default)]
struct Counter {
    /// The current pass and its total of bytes.
    pass: Mutex<Option<(Stage, u64)>>,
    done: AtomicU64,
    is_cancelled: AtomicBool,
    notes: Mutex<Vec<String>>,
}

impl Progress for Counter {
    fn begin(&self, stage: Stage, total: u64) {
        let mut pass = self.pass.lock().unwrap_or_else(PoisonError::into_inner);
        self.done.store(0, Ordering::Relaxed);
        *pass = Some((stage, total));
    }

    fn advance(&self, bytes: u64) {
        self.done.fetch_add(bytes, Ordering::Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn cancel(&self) {
        self.counter.is_cancelled.store(true, Ordering::Relaxed);
    }

    /// The reasons for long waits that have begun since the last call.
    fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.counter.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The name of the current pass, the bytes that are done, and their total.
    fn status(&self) -> Option<(&'static str, u64, u64)> {
        let pass = self.counter.pass.lock().unwrap_or_else(PoisonError::into_inner);
        let (stage, total) = (*pass)?;
        let name = match stage {
            Stage::Writing => "writing",
            Stage::Verifying => "verifying",
            _ => "reading",
        };
        Some((name, self.counter.done.load(Ordering::Relaxed).min(total), total))
    }
}

impl Job {
    pub fn progress(&self) -> Arc<dyn Progress> {
        self.counter.clone()
    }

    /// Does `work` without the GIL, on threads that end with it.
    ///
    /// A pool of threads that lived on would have no threads in a child of `fork`, which is how `multiprocessing`
    /// starts its workers, and the child would wait for them for ever.
    pub fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let counter = self.counter.clone();
        py.detach(|| {
            let builder = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES);
            let pool = builder.start_handler(move |_| CURRENT.set(Some(counter.clone()))).build();
            pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))?.install(work)
        })
    }
}

thread_local! {
    /// The job that this thread works for.
    static CURRENT: RefCell<Option<Arc<Counter>>> = const { RefCell::new(None) };
}

/// Passes the waits that a server asks for, such as the Hub's rate limit, to the job that has to wait.
pub struct Waits;

impl WaitObserver for Waits {
    fn waiting(&self, reason: &str, duration: Duration) {
        if let Some(counter) = CURRENT.with_borrow(Clone::clone) {
            let note = format!("{reason}; waiting {} s", duration.as_secs());
            counter.notes.lock().unwrap_or_else(PoisonError::into_inner).push(note);
        }
    }

    fn cancelled(&self) -> bool {
        CURRENT.with_borrow(|counter| counter.as_ref().is_some_and(|counter| counter.cancelled()))
    }
}
