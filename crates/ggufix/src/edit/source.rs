//! Edits that take keys or tensors from another GGUF file.

use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::Text;

use super::{Change, Outcome, Refusal, Select, keys};
use crate::model::is_layout_key;
use crate::{Model, Tensor};

fn source_of(model: &Model) -> Result<Arc<Model>, Refusal> {
    let source = model
        .source
        .clone()
        .ok_or_else(|| Refusal::Impossible("this edit takes from another GGUF file; name that with --source".into()))?;
    source.damage().map_or(Ok(source), |damage| Err(Refusal::Impossible(format!("in the source, {damage}"))))
}

pub(super) fn copy_keys(model: &mut Model, select: &Select) -> Outcome {
    let source = source_of(model)?;
    let names = || source.keys.iter().map(|key| &key.name).filter(|name| !is_layout_key(name));
    if !names().any(|name| select.has_key(name)) {
        return Err(select.no_match("key of the source", names()));
    }
    let chosen = source.keys.iter().filter(|key| select.has_key(&key.name) && !is_layout_key(&key.name));
    keys::set_all(model, chosen.map(|key| (key.name.clone(), key.value.clone())));
    Ok(())
}

pub(super) fn graft(model: &mut Model, select: &Select) -> Outcome {
    let source = source_of(model)?;
    if let Some(why) = source.incompleteness() {
        return Err(Refusal::Impossible(format!("the source is not whole: {why}")));
    }
    let turn = |tensor: &Tensor| {
        let why = || Refusal::Impossible(format!("{} ({}) cannot become {}", tensor.name, tensor.ty, model.byte_order));
        tensor.in_byte_order(model.byte_order).ok_or_else(why)
    };
    let chosen = source.tensors().iter().filter(|tensor| select.has_tensor(tensor));
    let chosen: Vec<Tensor> = chosen.map(turn).collect::<Result<_, _>>()?;
    if chosen.is_empty() {
        return Err(select.no_match("tensor of the source", source.tensors().iter().map(Tensor::name)));
    }
    let mut positions: HashMap<Text, usize> =
        model.tensors().iter().enumerate().rev().map(|(at, tensor)| (tensor.name.clone(), at)).collect();
    for tensor in chosen {
        let (subject, new) = (format!("tensor {}", tensor.name), format!("{} from the source", tensor.describe()));
        let (end, last_shard) = (model.tensors().len(), model.later_shards.len());
        let at = *positions.entry(tensor.name.clone()).or_insert(end);
        let old = model.tensors().get(at).map(|old| (old.describe(), old.shard));
        let tensor = Tensor { place: None, shard: old.as_ref().map_or(last_shard, |(_, shard)| *shard), ..tensor };
        match old {
            Some((old, _)) => {
                model.tensors_mut()[at] = tensor;
                model.changes.push(Change::altered(subject, old, new));
            }
            None => {
                model.tensors_mut().push(tensor);
                model.changes.push(Change::added(subject, new));
            }
        }
    }
    Ok(())
}
