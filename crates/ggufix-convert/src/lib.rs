//! What llama.cpp's converter makes of a checkpoint's tensors.
//!
//! A [`Conversion`] turns a [`Checkpoint`] into [`Weights`]: descriptions of GGUF tensors, of which any part can be
//! computed with a few reads. The conversions in `data/` are measured from the real converter by
//! `cargo xtask conversions`. Shapes are in PyTorch's order here, with the length of a row last.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ggufix_convert::{Buffers, Checkpoint, Conversion, Stored};
//! use ggufix_format::TensorType;
//!
//! let bytes: Vec<u8> = [0.5f32, -0.25].iter().flat_map(|weight| weight.to_le_bytes()).collect();
//! let mut checkpoint = Checkpoint::default();
//! checkpoint.insert("model.norm.weight", Stored::new(TensorType::F32, vec![2], Arc::new(bytes)));
//!
//! let gemma = Conversion::find("gemma2", Some("Gemma2ForCausalLM")).unwrap();
//! let converted = gemma.convert(&checkpoint, &|_setting| None);
//! let mut norm = [0.0; 2];
//! converted.weights("output_norm.weight").unwrap().read(0, &mut norm, &mut Buffers::default())?;
//! assert_eq!(norm, [1.5, 0.75]);
//! # Ok::<(), std::io::Error>(())
//! ```

mod arrangements;
mod checkpoint;
mod conversion;
mod mxfp4;
mod recipe;
mod stored;
#[cfg(test)]
mod tests;
mod view;
mod weights;

pub use checkpoint::{Checkpoint, Pattern};
pub use conversion::{Conversion, Converted};
pub use recipe::{Recipe, Settings};
pub use stored::{Buffers, Stored};
pub use weights::Weights;
