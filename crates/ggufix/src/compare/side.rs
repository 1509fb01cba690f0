//! The two things that `diff` compares.

use std::path::Path;

use super::{Comparison, compare, compare_with_original};
use crate::{Error, Kind, Model, Progress, Result, Source};

/// One side of a comparison.
pub enum Side {
    /// A GGUF model.
    Model(Box<Model>),
    /// An original with safetensors files.
    Original(Box<Source>),
}

impl Side {
    /// Opens a GGUF file or an original. Whatever is neither gets the error that it has as a model.
    pub fn open(path: &Path) -> Result<Self> {
        let model = Model::open(path);
        if !model.as_ref().is_ok_and(|model| model.kind() != Kind::NotGguf) {
            match Source::open(path) {
                Ok(source) if source.has_safetensors()? => return Ok(Self::Original(Box::new(source))),
                Err(error) if path.to_string_lossy().contains(".safetensors") => return Err(error),
                _ => {}
            }
        }
        Ok(Self::Model(Box::new(model?)))
    }

    /// Compares two models by their bytes, or a model and an original by their values.
    pub fn compare(&self, other: &Self, progress: &dyn Progress) -> Result<Comparison> {
        match (self, other) {
            (Self::Model(a), Self::Model(b)) => compare(a, b, progress),
            (Self::Original(source), Self::Model(model)) | (Self::Model(model), Self::Original(source)) => {
                compare_with_original(source, model, progress)
            }
            (Self::Original(_), Self::Original(_)) => Err(Error::Usage("one of the two must be a GGUF file".into())),
        }
    }
}
