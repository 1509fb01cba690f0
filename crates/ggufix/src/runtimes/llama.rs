//! What is known about llama.cpp and Ollama.

use crate::{Model, Runtime};

/// There is no profile, so a file without an error has the verdict "unknown".
pub(super) fn covers(_: Runtime, _: &Model) -> bool {
    false
}
