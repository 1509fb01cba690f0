//! Files on web servers and on the Hugging Face Hub, read by range requests.
//!
//! `Site::of` takes an address, and `Site::open` gives a file that reads like a local one.
#![cfg_attr(not(feature = "client"), allow(dead_code, reason = "the client uses more parts of an address"))]

mod address;
mod links;
mod place;
#[cfg(feature = "client")]
mod remote;
mod tag;

pub use address::{hide_secrets_in, intended_address, is_address, local_name, without_secrets};
pub use links::{Links, Repository};
#[cfg(feature = "client")]
pub use remote::{OpenOptions, Published, RemoteFile, Sha256, Site, Spool, WaitObserver, observe_waits};

/// How many requests are under way at once, at most.
pub const PARALLEL_REQUESTS: usize = 8;
