//! Stacking tensors along a new dimension, as the experts of a mixture are stored.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ggufix_format::Text;

use super::{Change, Outcome, Refusal, Renaming, Select, tensors};
use crate::data::Data;
use crate::words::count;
use crate::{Editor, Tensor};

pub(super) fn by_names(editor: &mut Editor, names: &[Text], into: &Text) -> Outcome {
    let find = |name| {
        editor.model.tensor(name).cloned().ok_or_else(|| tensors::no_match(&editor.model, &Select::names([name])))
    };
    let parts = names.iter().map(find).collect::<Result<_, _>>()?;
    replace_parts(editor, [(into.clone(), parts)].into())
}

pub(super) fn by_pattern(editor: &mut Editor, renaming: &Renaming) -> Outcome {
    let mut stacks: BTreeMap<Text, Vec<Tensor>> = BTreeMap::new();
    for tensor in editor.model.tensors() {
        if let Some(into) = renaming.apply(&tensor.name) {
            stacks.entry(into).or_default().push(tensor.clone());
        }
    }
    if stacks.is_empty() {
        return Err(renaming.no_match("tensor", editor.model.tensors().iter().map(Tensor::name)));
    }
    // Among names that differ in one number, this puts 2 before 10.
    stacks.values_mut().for_each(|parts| parts.sort_by(|a, b| (a.name.len(), &a.name).cmp(&(b.name.len(), &b.name))));
    replace_parts(editor, stacks)
}

/// Each stack takes the place of whichever of its parts comes first.
fn replace_parts(editor: &mut Editor, stacks: BTreeMap<Text, Vec<Tensor>>) -> Outcome {
    let stack_of: HashMap<&Text, usize> =
        stacks.values().enumerate().flat_map(|(at, parts)| parts.iter().map(move |part| (&part.name, at))).collect();
    if let Some(into) = stacks.keys().find(|into| editor.model.tensor(into).is_some() && !stack_of.contains_key(into)) {
        return Err(Refusal::Impossible(format!("{into} exists")));
    }
    let stacked: Vec<Tensor> = stacks.iter().map(|(into, parts)| stack(into, parts)).collect::<Result<_, _>>()?;
    for (tensor, parts) in stacked.iter().zip(stacks.values()) {
        let old = format!("{} from {} on", count(parts.len(), "tensor"), parts[0].name);
        editor.changes.push(Change::altered(format!("tensor {}", tensor.name), old, tensor.describe()));
    }
    let mut stacked: Vec<Option<Tensor>> = stacked.into_iter().map(Some).collect();
    for tensor in std::mem::take(editor.model.tensors_mut()) {
        let Some(&at) = stack_of.get(&tensor.name) else {
            editor.model.tensors_mut().push(tensor);
            continue;
        };
        if let Some(stack) = stacked[at].take() {
            editor.model.tensors_mut().push(Tensor { shard: tensor.shard, ..stack });
        }
    }
    Ok(())
}

fn stack(into: &Text, parts: &[Tensor]) -> Result<Tensor, Refusal> {
    let first = parts.first().ok_or_else(|| Refusal::Impossible(format!("there is nothing to stack into {into}")))?;
    for part in parts {
        if part.ty != first.ty || part.dims != first.dims || !part.is_whole() {
            let why = format!("is not a whole tensor like the first ({})", first.describe());
            return Err(Refusal::Impossible(format!("{} ({}) {why}", part.name, part.describe())));
        }
    }
    let mut stacked =
        Tensor { name: into.clone(), dims: [&first.dims[..], &[parts.len() as u64]].concat(), ..first.clone() };
    stacked.set_data(first.ty, Data::chain(parts.iter().map(|part| part.data.clone())));
    stacked.made_from = parts.iter().flat_map(Tensor::claims).collect();
    Ok(stacked)
}
