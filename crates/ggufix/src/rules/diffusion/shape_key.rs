use std::collections::BTreeMap;

use ggufix_format::{Key, Text, ValueType};

use crate::rules::{Context, Found};
use crate::runtime::diffusion::{PREFIX, shapes};
use crate::words::{count, list};
use crate::{Edit, Finding, Model, Runtime, Select, Tensor};

rule! {
    /// A `comfy.gguf.orig_shape` key has the wrong type, the wrong size, or the old name of its tensor.
    ///
    /// ComfyUI-GGUF takes a tensor's shape from the key `comfy.gguf.orig_shape.NAME`, if there is one. The name must be
    /// the stored one, prefix included, and the value an array of `i32` with as many elements as the tensor.
    ///
    /// Repair, exact: other integers become `i32`, and a key follows a tensor that gained or lost the prefix. Removing
    /// a key whose size is wrong is a guess.
    name: "shape-key",
    family: Diffusion,
    messages: ["Bad original shape metadata for", "shape '*' is invalid for input of size", "size mismatch for *: copying a param with shape"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let for_comfyui = [with_impossible_shape(cx.model), with_wrong_type(cx.model)].into_iter().flatten();
    // The other runtimes read no keys, but the stored shape of such a tensor is wrong for them too.
    let renamed = left_behind(cx.model).map(|finding| finding.only_for(Runtime::image_based()));
    Ok(for_comfyui.map(|finding| finding.only_for(&[Runtime::COMFYUI])).chain(renamed).collect())
}

fn with_tensors(model: &Model) -> impl Iterator<Item = (&Key, &Tensor)> {
    shapes::keys(model).filter_map(|(key, name)| Some((key, model.tensor(name)?)))
}

fn with_impossible_shape(model: &Model) -> Option<Finding> {
    let wrong: Vec<_> = with_tensors(model).filter(|(key, tensor)| shapes::dims_in(key, tensor).is_none()).collect();
    if wrong.is_empty() {
        return None;
    }
    let remove = Edit::RemoveKeys(Select::names(wrong.iter().map(|(key, _)| &key.name)));
    let finding = Finding::error(format!("{} with a shape that the tensor cannot have", count(wrong.len(), "key")))
        .evidence_of(
            wrong.iter().map(|(key, tensor)| format!("{} is {}, for {}", key.name, key.value, tensor.describe())),
        )
        .symptom(Runtime::COMFYUI, "\"shape '[...]' is invalid for input of size\"");
    Some(finding.guess("remove them, so that the stored shapes count", [remove]))
}

fn with_wrong_type(model: &Model) -> Option<Finding> {
    let is_i32 = |key: &Key| key.value.as_array().is_some_and(|array| array.item_type() == ValueType::I32);
    let retyped = with_tensors(model).filter(|(key, _)| !is_i32(key));
    let (keys, shaped): (Vec<&Key>, Vec<_>) =
        retyped.filter_map(|(key, it)| Some((key, (it, shapes::dims_in(key, it)?)))).unzip();
    let finding = Finding::error(format!("{} of another type than i32", count(keys.len(), "shape key")))
        .evidence_of(keys.iter().map(|key| format!("{} is {}", key.name, key.value.type_name())))
        .symptom(Runtime::COMFYUI, format!("\"Bad original shape metadata for {}\"", keys.first()?.name));
    Some(finding.exact("write the same numbers as i32", [shapes::set_keys(&shaped)]))
}

fn left_behind(model: &Model) -> Option<Finding> {
    let taken: foldhash::HashSet<&[u8]> = shapes::keys(model).map(|(_, name)| name).collect();
    let renamed = |(key, name): (&Key, &[u8])| {
        let prefix = PREFIX.as_bytes();
        let tensor = model.tensor(name.strip_prefix(prefix).map_or_else(|| [prefix, name].concat(), Vec::from))?;
        let is_needed = shapes::dims_in(key, tensor)? != tensor.dims && !taken.contains(tensor.name.as_bytes());
        is_needed.then(|| (key.name.clone(), shapes::key_of(tensor)))
    };
    let orphans = shapes::keys(model).filter(|(_, name)| model.tensor(name).is_none());
    let renames: BTreeMap<Text, Text> = orphans.filter_map(renamed).collect();
    if renames.is_empty() {
        return None;
    }
    let finding =
        Finding::error(format!("{} left behind when tensors were renamed", count(renames.len(), "shape key")))
            .evidence(list(renames.keys()))
            .symptom(Runtime::COMFYUI, "\"size mismatch for ...: copying a param with shape\"");
    Some(finding.exact("give them the tensors' names", [Edit::RenameKeys(renames)]))
}
