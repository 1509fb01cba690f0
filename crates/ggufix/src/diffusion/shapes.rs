//! The three ways in which a shape is stored: as it is, folded to four dimensions, or in a key beside the tensor.

use ggufix_format::{Array, Key, TensorType, Text, element_count};

use super::SHAPE_KEY;
use crate::{Edit, Model, Select, Tensor};

/// The most dimensions that ggml has.
pub(crate) const GGML_RANK: usize = 4;

pub(crate) fn key_of(tensor: &Tensor) -> Text {
    [SHAPE_KEY.as_bytes(), &tensor.name].concat().into()
}

/// The shape keys, each with the name of its tensor.
pub(crate) fn keys(model: &Model) -> impl Iterator<Item = (&Key, &[u8])> {
    model.keys.iter().filter_map(|key| Some((key, key.name.strip_prefix(SHAPE_KEY.as_bytes())?)))
}

/// The shape in a shape key, turned into ggml's order, if it has as many elements as `tensor`.
pub(crate) fn dims_in(key: &Key, tensor: &Tensor) -> Option<Vec<u64>> {
    let mut dims: Vec<u64> = key.value.as_array()?.iter().map(|item| item.as_u64()).collect::<Option<_>>()?;
    dims.reverse();
    (element_count(&dims) == tensor.elements()).then_some(dims)
}

/// The tensors that have a usable shape key, each with that shape.
pub(crate) fn keyed(model: &Model) -> impl Iterator<Item = (&Tensor, Vec<u64>)> {
    keys(model).filter_map(|(key, name)| model.tensor(name).and_then(|tensor| Some((tensor, dims_in(key, tensor)?))))
}

/// The edit that writes the shape key of `tensor`. ComfyUI-GGUF wants 32-bit integers, outermost first.
pub(crate) fn set_key(tensor: &Tensor, dims: &[u64]) -> Option<Edit> {
    let dims: Vec<i32> = dims.iter().rev().map(|&dim| dim.try_into().ok()).collect::<Option<_>>()?;
    Some(Edit::set_key(key_of(tensor), Array::from_iter(dims)))
}

/// The shape as stable-diffusion.cpp sees it: outer dimensions are folded into the fourth, and absent ones are 1.
pub(crate) fn folded(dims: &[u64]) -> Vec<u64> {
    let (inner, outer) = dims.split_at(dims.len().min(GGML_RANK - 1));
    let inner = inner.iter().copied().chain(std::iter::repeat(1)).take(GGML_RANK - 1);
    inner.chain([element_count(outer).unwrap_or(u64::MAX)]).collect()
}

/// The edits that store `tensor` with another shape. It is decoded if the new rows do not divide into its blocks.
pub(crate) fn store_as(tensor: &Tensor, dims: Vec<u64>) -> impl Iterator<Item = Edit> + use<> {
    let decode = || Edit::Cast { tensors: Select::names([&tensor.name]), to: TensorType::F32 };
    let decode = tensor.ty.size_of(&dims).is_none().then(decode);
    decode.into_iter().chain([Edit::Reshape { name: tensor.name.clone(), dims }])
}

/// The keys that stable-diffusion.cpp's fallback reader cannot step over.
pub(crate) fn arrays(model: &Model) -> impl Iterator<Item = &Key> {
    model.keys.iter().filter(|key| key.value.as_array().is_some_and(|array| !array.is_empty()))
}
