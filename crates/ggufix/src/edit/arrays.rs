//! Grafts tensors from a NumPy or safetensors file: the reverse of an export.

use std::path::PathBuf;

use ggufix_format::{ByteOrder, TensorType, Text, Value};

use super::put::{self, NewTensors};
use super::{Outcome, Refusal, Select, exact_names};
use crate::model::keys::SHAPE_KEY;
use crate::words::count;
use crate::{Editor, Model, Tensor};

/// The contents of a file of arrays.
#[derive(Debug)]
pub(crate) struct Arrays {
    pub(crate) path: PathBuf,
    pub(crate) contents: Contents,
}

#[derive(Debug)]
pub(crate) enum Contents {
    /// The one array of a `.npy` file, which has no name.
    Nameless(Tensor),
    Named(Vec<Tensor>),
}

pub(super) fn graft(editor: &mut Editor, arrays: &Arrays, select: &Select) -> Outcome {
    let chosen = match &arrays.contents {
        Contents::Nameless(array) => vec![array.renamed(only_name(&editor.model, select)?)],
        Contents::Named(all) => {
            let chosen: Vec<Tensor> = all.iter().filter(|tensor| select.has_tensor(tensor)).cloned().collect();
            if chosen.is_empty() {
                return Err(select.no_match("tensor of the source", all.iter().map(Tensor::name)));
            }
            chosen
        }
    };
    let mut tensors = Vec::new();
    for array in chosen {
        if !array.is_whole() {
            return Err(Refusal::Impossible(format!("the source ends before the data of {} does", array.name)));
        }
        tensors.push(adapted(&editor.model, array));
    }
    put::apply(editor, &NewTensors(tensors))
}

/// Fails if the file lacks a name that `select` lists.
pub(super) fn ensure_names_exist(arrays: &Arrays, select: &Select) -> Outcome {
    let Contents::Named(all) = &arrays.contents else { return Ok(()) };
    let mut absent = select.names.clone().unwrap_or_default();
    for tensor in all {
        absent.remove(&tensor.name);
    }
    match absent.first() {
        Some(name) => Err(Select::names([name]).no_match("tensor of the source", all.iter().map(Tensor::name))),
        None => Ok(()),
    }
}

/// The name for a nameless array: the one that is given, or that of the one tensor that a pattern matches.
fn only_name(model: &Model, select: &Select) -> Result<Text, Refusal> {
    let mut names = exact_names(select).unwrap_or_else(|| {
        model.tensors().iter().filter(|tensor| select.has_tensor(tensor)).map(|tensor| tensor.name.clone()).collect()
    });
    if names.len() > 1 {
        let chosen = count(names.len(), "tensor");
        return Err(Refusal::Impossible(format!("a .npy file holds one tensor, and {chosen} are chosen")));
    }
    names.pop().ok_or_else(|| super::tensors::no_match(model, select))
}

/// Gives an array the type and the shape that runtimes expect of the tensor with its name.
fn adapted(model: &Model, mut array: Tensor) -> Tensor {
    let old = model.tensor(&array.name);
    if let Some(old) = old
        && has_stated_shape(model, &array)
        && old.elements() == array.elements()
    {
        array.dims.clone_from(&old.dims);
    }
    let old_type = old.map(Tensor::ty);
    // NumPy makes F64 unless it is told otherwise, and ggml cannot compute with that.
    if array.ty == TensorType::F64 && old_type != Some(TensorType::F64) {
        return narrowed(array);
    }
    // ggml needs F32 for norms and biases. Widening changes no value.
    let needs_f32 = old_type.map_or(array.dims.len() == 1, |ty| ty == TensorType::F32);
    if needs_f32
        && matches!(array.ty, TensorType::F16 | TensorType::BF16)
        && let Some(data) = array.data_as(TensorType::F32)
    {
        return Tensor::new(array.name, array.dims, TensorType::F32, data);
    }
    array
}

/// ComfyUI stores some tensors with another shape, and keeps the true one in a key. An export has the true one.
fn has_stated_shape(model: &Model, array: &Tensor) -> bool {
    let Some(stated) = model.get([SHAPE_KEY.as_bytes(), &array.name].concat()).and_then(Value::as_array) else {
        return false;
    };
    stated.iter().map(|len| len.as_u64()).eq(array.dims.iter().rev().map(|&len| Some(len)))
}

/// F64 as F32.
fn narrowed(array: Tensor) -> Tensor {
    let read = if array.byte_order == ByteOrder::Big { f64::from_be_bytes } else { f64::from_le_bytes };
    let name = array.name.clone();
    let data = array.data.convert(8, 4, move |wide, narrow| {
        for (wide, narrow) in wide.as_chunks().0.iter().zip(narrow.as_chunks_mut().0) {
            let weight = read(*wide);
            if weight.is_finite() && (weight as f32).is_infinite() {
                let why =
                    format!("{name} cannot become F32: its weight {weight:e} is too large, and would be infinite");
                return Err(std::io::Error::other(crate::Error::Edit(why)));
            }
            *narrow = (weight as f32).to_le_bytes();
        }
        Ok(())
    });
    Tensor::new(array.name, array.dims, TensorType::F32, data)
}
