//! Reading from servers.
//!
//! A [`Site`] turns paths into files. A file keeps windows of its bytes, which `ranges` fetches through the `client`.

mod agents;
mod cache;
mod client;
mod file;
mod ranges;
mod refusal;
mod repo;
mod retry;
mod settings;
mod site;
mod spool;
mod waiting;
mod windows;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use file::RemoteFile;
pub use ranges::Sha256;
pub use site::{OpenOptions, Published, Site};
pub use spool::Spool;
pub use waiting::{WaitObserver, observe_waits};

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
