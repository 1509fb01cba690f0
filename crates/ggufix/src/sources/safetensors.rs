//! The original weights, in safetensors files.

use super::Folder;
use crate::Result;

pub(crate) struct Checkpoint;

pub(super) fn read(_: &mut Folder) -> Result<Option<Checkpoint>> {
    Ok(None)
}
