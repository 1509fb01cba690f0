//! Edits that take keys or tensors from another GGUF file.

use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::Text;

use super::{Change, Outcome, Refusal, Select, keys};
use crate::model::is_layout_key;
use crate::{Editor, Model, Tensor};

fn donor_of(editor: &Editor) -> Result<Arc<Model>, Refusal> {
    let Some(donor) = &editor.donor else {
        return Err(Refusal::Impossible("this edit takes from another GGUF file; name that with --source".into()));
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
