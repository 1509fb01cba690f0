//! How long work reports to its caller.

/// A pass over tensor data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// Reading weights, to check, compare or hash them.
    Reading,
    /// Writing the output.
    Writing,
    /// Reading the output back.
    Verifying,
}

/// Receives the progress of long work, from several threads, and may stop it. `()` ignores it.
pub trait Progress: Send + Sync {
    /// A pass over `total` bytes begins.
    fn begin(&self, _stage: Stage, _total: u64) {}

    /// The current pass has done `bytes` more.
    fn advance(&self, _bytes: u64) {}

    /// Whether to stop, with [`Error::Cancelled`](crate::Error::Cancelled).
    fn cancelled(&self) -> bool {
        false
    }
}

impl Progress for () {}
