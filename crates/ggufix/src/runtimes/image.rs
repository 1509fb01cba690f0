//! What is known about ComfyUI, stable-diffusion.cpp and diffusers.

use crate::{Model, Runtime};

/// There is no profile, so a file without an error has the verdict "unknown".
pub(super) fn covers(_: Runtime, _: &Model) -> bool {
    false
}
