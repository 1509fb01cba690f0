//! Edits that compute keys or tensors from others.

mod computed_keys;
mod listed;
mod rearrange;

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ggufix_format::{TensorType, Text};
use serde::{Deserialize, Serialize};

use super::{Change, Edit, Outcome, Refusal, Renaming, Select};
use crate::words::{count, list};
use crate::{Editor, Model};

/// A key or tensor computed from others. It is made by reading a recipe or a dialect; `docs/contributing/dialects.md`
/// lists the forms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Transform(Form);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
enum Form {
    /// Sets a key to one dimension of a tensor.
    KeyFromShape { name: Text, tensor: Text, dim: usize },
    /// Sets a key to the number of items of an array.
    KeyFromLength { name: Text, array: Text },
    /// Lengthens an array of integers with zeros.
    PadItems { name: Text, len: usize },
    /// Replaces a count for each layer, which is 0 in all but every n-th, by the one count. `interval` is the key for n,
    /// and `usual` what its absence means.
    CollapseLayers { name: Text, interval: Text, usual: u32 },
    /// Drops the tokens for which this embedding has no row.
    TrimTokens(Text),
    /// Gives tokens a type.
    TypeTokens { tokens: Select, to: i32 },

    /// Joins the tensors that get the same name along their outermost dimension, in the order of the patterns.
    Join(Vec<Renaming>),
    /// Deals the slices of a tensor along `dim` out to one new tensor for each pattern, in turn.
    Deal { dim: usize, into: Vec<Renaming> },
    /// Replaces the prefix `from` by `to`, and the number after it by that item of the array `numbers`.
    Renumber { from: String, to: String, numbers: Text },
    /// Gives many tensors other shapes in one pass.
    Shapes(BTreeMap<Text, Vec<u64>>),
    /// Gives `dim` this size, at the expense of the next dimension.
    Regroup { tensors: Select, dim: usize, size: u64 },
    /// In each head, puts the rows that rotate together side by side. `heads` is the key with their number.
    PairRows { tensors: Select, heads: Text },
    /// Gives this embedding a row of zeros for each token that has none.
    PadRows(Text),
    /// Copies the row of a token out of an embedding, as F32.
    TokenRow { token: Text, from: Text, into: Text },
    /// Adds a tensor with these little-endian bytes.
    AddTensor {
        name: Text,
        dims: Vec<u64>,
        #[serde(rename = "type")]
        ty: TensorType,
        base64: String,
    },
}

impl Transform {
    pub(crate) fn shapes(shapes: BTreeMap<Text, Vec<u64>>) -> Self {
        Self(Form::Shapes(shapes))
    }

    pub(crate) fn add_tensor(name: Text, dims: Vec<u64>, ty: TensorType, bytes: Vec<u8>) -> Self {
        Self(Form::AddTensor { name, dims, ty, base64: BASE64_STANDARD.encode(bytes) })
    }
}

pub(super) fn apply(editor: &mut Editor, transform: &Transform) -> Outcome {
    match &transform.0 {
        Form::KeyFromShape { name, tensor, dim } => computed_keys::from_shape(editor, name, tensor, *dim),
        Form::KeyFromLength { name, array } => listed::key_from_length(editor, name, array),
        Form::PadItems { name, len } => computed_keys::pad_items(editor, name, *len),
        Form::CollapseLayers { name, interval, usual } => computed_keys::collapse(editor, name, interval, *usual),
        Form::TrimTokens(embedding) => computed_keys::trim_tokens(editor, embedding),
        Form::TypeTokens { tokens, to } => computed_keys::type_tokens(editor, tokens, *to),
        Form::Join(patterns) => rearrange::join(editor, patterns),
        Form::Deal { dim, into } => rearrange::deal(editor, *dim, into),
        Form::Renumber { from, to, numbers } => listed::renumber(editor, from, to, numbers),
        Form::Shapes(shapes) => rearrange::reshape(editor, shapes),
        Form::Regroup { tensors, dim, size } => rearrange::regroup(editor, tensors, *dim, *size),
        Form::PairRows { tensors, heads } => rearrange::pair_rows(editor, tensors, heads),
        Form::PadRows(embedding) => rearrange::pad_rows(editor, embedding),
        Form::TokenRow { token, from, into } => rearrange::token_row(editor, token, from, into),
        Form::AddTensor { name, dims, ty, base64 } => {
            let bytes = BASE64_STANDARD.decode(base64).map_err(|why| Refusal::Impossible(format!("{name}: {why}")))?;
            rearrange::add(editor, name, dims, *ty, crate::data::Data::new(bytes))
        }
    }
}

fn tensor_named<'a>(model: &'a Model, name: &Text) -> Result<&'a crate::Tensor, Refusal> {
    model.tensor(name).ok_or_else(|| super::tensors::no_match(model, &Select::names([name])))
}

fn key_named<'a>(model: &'a Model, name: &Text) -> Result<&'a ggufix_format::Value, Refusal> {
    model.get(name).ok_or_else(|| super::keys::no_match(model, &Select::names([name])))
}

pub(super) fn split_off_projector(editor: &mut Editor, select: &Select, edits: &[Edit]) -> Outcome {
    if editor.projector.is_some() {
        return Err(Refusal::Impossible("a projector has been split off already".into()));
    }
    let mut projector = editor.clone();
    projector.model.tensors_mut().retain(|tensor| select.has_tensor(tensor));
    if projector.model.tensors().is_empty() {
        return Err(super::tensors::no_match(&editor.model, select));
    }
    let moved = projector.model.tensors().iter().map(|tensor| &tensor.name);
    let subject = format!("{} ({})", count(moved.len(), "tensor"), list(moved));
    let change = Change::altered(subject, "in the model", "in a projector beside it");
    projector.changes = vec![change.clone()];
    projector.model.is_edited = true;
    for edit in [&Edit::MergeShards].into_iter().chain(edits) {
        projector.apply_if_matching(edit).map_err(|why| Refusal::Impossible(format!("in the projector, {why}")))?;
    }
    editor.model.tensors_mut().retain(|tensor| !select.has_tensor(tensor));
    editor.changes.push(change);
    editor.projector = Some(Box::new(projector));
    Ok(())
}
