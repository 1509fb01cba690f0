//! The three ways in which a shape is stored: as it is, folded to four dimensions, or in a key beside the tensor.

use ggufix_format::{Array, Key, TensorType, Text, Value, element_count};

use crate::model::keys::SHAPE_KEY;
use crate::{Edit, Model, Select, Tensor, Transform};

/// The most dimensions that ggml has.
pub(crate) const GGML_RANK: usize = 4;

/// A tensor, and the shape that it should have.
pub(crate) type Shaped<'a> = (&'a Tensor, Vec<u64>);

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
pub(crate) fn keyed(model: &Model) -> impl Iterator<Item = Shaped<'_>> {
    keys(model).filter_map(|(key, name)| model.tensor(name).and_then(|tensor| Some((tensor, dims_in(key, tensor)?))))
}

/// The edit that writes these shapes into keys. ComfyUI-GGUF wants 32-bit integers, outermost first.
pub(crate) fn set_keys(shaped: &[Shaped]) -> Edit {
    let key = |(tensor, dims): &Shaped| {
        let dims: Vec<i32> = dims.iter().rev().map(|&dim| dim.try_into().ok()).collect::<Option<_>>()?;
        Some((key_of(tensor), Value::from(Array::from_iter(dims)).into()))
    };
    Edit::Set(shaped.iter().filter_map(key).collect())
}

/// The shape as stable-diffusion.cpp sees it: outer dimensions are folded into the fourth, and absent ones are 1.
pub(crate) fn folded(dims: &[u64]) -> Vec<u64> {
    let (inner, outer) = dims.split_at(dims.len().min(GGML_RANK - 1));
    let inner = inner.iter().copied().chain(std::iter::repeat(1)).take(GGML_RANK - 1);
    inner.chain([element_count(outer).unwrap_or(u64::MAX)]).collect()
}

/// The edits that store tensors with these shapes. Those whose new rows do not divide into blocks are decoded.
pub(crate) fn store(shaped: &[Shaped]) -> Vec<Edit> {
    let unfit = shaped.iter().filter(|(tensor, dims)| tensor.ty.size_of(dims).is_none());
    let unfit: Vec<&Text> = unfit.map(|(tensor, _)| &tensor.name).collect();
    let decode = (!unfit.is_empty()).then(|| Edit::Cast { tensors: Select::names(unfit), to: TensorType::F32 });
    let shapes = shaped.iter().map(|(tensor, dims)| (tensor.name.clone(), dims.clone())).collect();
    decode.into_iter().chain([Edit::Transform(Transform::shapes(shapes))]).collect()
}

/// The edits that store these shapes folded, and whole in keys.
pub(crate) fn fold(shaped: &[Shaped]) -> Vec<Edit> {
    let mut edits = store(&shaped.iter().map(|(tensor, dims)| (*tensor, folded(dims))).collect::<Vec<_>>());
    edits.push(set_keys(shaped));
    edits
}

/// The keys that stable-diffusion.cpp's fallback reader cannot step over.
pub(crate) fn arrays(model: &Model) -> impl Iterator<Item = &Key> {
    model.keys.iter().filter(|key| key.value.as_array().is_some_and(|array| !array.is_empty()))
}
