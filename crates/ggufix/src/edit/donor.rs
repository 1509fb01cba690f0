//! Edits that take keys or tensors from another file.

use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::Text;

use super::arrays::{self, Arrays};
use super::{Change, Edit, Outcome, Refusal, Select, keys};
use crate::model::is_layout_key;
use crate::{Editor, Model, Tensor};

/// The file that edits take from: a model, or arrays in a `.npy` or `.safetensors` file.
#[derive(Clone, Debug)]
pub struct Donor {
    model: Option<Arc<Model>>,
    arrays: Option<Arc<Arrays>>,
}

impl From<Model> for Donor {
    fn from(model: Model) -> Self {
        Self { model: Some(Arc::new(model)), arrays: None }
    }
}

impl From<Arrays> for Donor {
    fn from(arrays: Arrays) -> Self {
        Self { model: None, arrays: Some(Arc::new(arrays)) }
    }
}

impl Editor {
    /// Names the file that [`Edit::CopyKeys`] and [`Edit::Graft`] take from. No edit ever names a file itself.
    pub fn take_from(&mut self, donor: impl Into<Donor>) {
        let Donor { model, arrays } = donor.into();
        self.donor = model;
        self.arrays = arrays;
    }

    /// Takes `tensors` from another file than the usual donor. Returns the files that the plan must
    /// [`protect`](crate::Plan::protect).
    pub fn graft_from(&mut self, donor: Donor, tensors: Select) -> crate::Result<Vec<PathBuf>> {
        let usual = Donor { model: self.donor.take(), arrays: self.arrays.take() };
        self.take_from(donor);
        let paths = self.donor_paths().to_vec();
        let outcome = self.apply(&Edit::Graft(tensors));
        self.take_from(usual);
        outcome.map(|()| paths)
    }

    pub(crate) fn donor_paths(&self) -> &[PathBuf] {
        match &self.arrays {
            Some(arrays) => std::slice::from_ref(&arrays.path),
            None => self.donor.as_deref().map_or(&[], Model::paths),
        }
    }
}

fn donor_of(editor: &Editor) -> Result<Arc<Model>, Refusal> {
    if editor.arrays.is_some() {
        return Err(Refusal::Impossible("only a GGUF file has keys to take".into()));
    }
    let Some(donor) = &editor.donor else {
        return Err(Refusal::Impossible("this edit takes from another file; name that with --source".into()));
    };
    match donor.damage() {
        Some(damage) => Err(Refusal::Impossible(format!("in the source, {damage}"))),
        None => Ok(donor.clone()),
    }
}

pub(super) fn copy_keys(editor: &mut Editor, select: &Select) -> Outcome {
    let donor = donor_of(editor)?;
    let names = || donor.keys.iter().map(|key| &key.name).filter(|name| !is_layout_key(name));
    if !names().any(|name| select.has_key(name)) {
        return Err(select.no_match("key of the source", names()));
    }
    let chosen = donor.keys.iter().filter(|key| select.has_key(&key.name) && !is_layout_key(&key.name));
    keys::set_all(editor, chosen.map(|key| (key.name.clone(), key.value.clone())));
    Ok(())
}

pub(super) fn graft(editor: &mut Editor, select: &Select) -> Outcome {
    if let Some(arrays) = editor.arrays.clone() {
        return arrays::graft(editor, &arrays, select);
    }
    let donor = donor_of(editor)?;
    if let Some(why) = donor.incompleteness() {
        return Err(Refusal::Impossible(format!("the source is not whole: {why}")));
    }
    let turn = |tensor: &Tensor| {
        let why = || {
            Refusal::Impossible(format!("{} ({}) cannot become {}", tensor.name, tensor.ty, editor.model.byte_order))
        };
        tensor.in_byte_order(editor.model.byte_order).ok_or_else(why)
    };
    let chosen = donor.tensors().iter().filter(|tensor| select.has_tensor(tensor));
    let chosen: Vec<Tensor> = chosen.map(turn).collect::<Result<_, _>>()?;
    if chosen.is_empty() {
        return Err(select.no_match("tensor of the source", donor.tensors().iter().map(Tensor::name)));
    }
    let mut positions: HashMap<Text, usize> =
        editor.model.tensors().iter().enumerate().rev().map(|(at, tensor)| (tensor.name.clone(), at)).collect();
    for tensor in chosen {
        let subject = format!("tensor {}", tensor.name);
        let new = format!("{} from the source", tensor.describe());
        let end = editor.model.tensors().len();
        let last_shard = editor.model.later_shards.len();
        let at = *positions.entry(tensor.name.clone()).or_insert(end);
        let old = editor.model.tensors().get(at).map(|old| (old.describe(), old.shard));
        let tensor = Tensor { shard: old.as_ref().map_or(last_shard, |(_, shard)| *shard), ..tensor.detached() };
        match old {
            Some((old, _)) => {
                editor.model.tensors_mut()[at] = tensor;
                editor.changes.push(Change::altered(subject, old, new));
            }
            None => {
                editor.model.tensors_mut().push(tensor);
                editor.changes.push(Change::added(subject, new));
            }
        }
    }
    Ok(())
}
