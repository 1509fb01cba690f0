//! The built binary: output, exit codes and flags.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod accidents;
mod basics;
mod chat;
mod editing;
mod portable;
mod remote;
mod snapshots;
mod support;
