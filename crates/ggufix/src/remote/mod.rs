//! Files on web servers and on the Hugging Face Hub, read by range requests.
//!
//! A [`Site`] turns paths into files. A file keeps windows of its bytes, which `ranges` fetches through the `client`.

mod address;
mod agents;
mod cache;
mod client;
mod file;
mod hub;
mod ranges;
mod refusal;
mod retry;
mod settings;
mod site;
mod spelling;
mod spool;
mod windows;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use site::{Published, Site};
pub(crate) use spelling::local_name;
pub use spelling::{is_address, without_secrets};
pub(crate) use spool::Spool;

/// How many requests are under way at once, at most.
pub(crate) const PARALLEL_REQUESTS: usize = 8;

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
