use std::collections::BTreeMap;

use ggufix_format::Text;

use super::case::{Case, explain_faults};
use super::{blocks, missing_tensor, unread_tensor};
use crate::words::count;
use crate::{Edit, Finding, RepairKind};

rule! {
    /// A tensor that llama.cpp needs seems to be in the file under another name.
    ///
    /// One tensor is missing, and one with its shape, in the same block, is never read. Converters differ in their
    /// names, and llama.cpp has renamed tensors over time.
    ///
    /// Repair, a guess: the tensor is renamed. It is exact where only `.weight` or `.bias` is missing from the name.
    name: "misnamed-tensor",
    family: Model,
    messages: ["missing tensor", "tensor * not found"],
    check: |cx| explain_faults(cx, find),
}

/// The missing and the unread tensors of one block and shape.
#[derive(Default)]
struct Group<'a> {
    missing: Vec<&'a str>,
    unread: BTreeMap<&'a str, &'a Text>,
}

fn find(case: &Case) -> Option<Finding> {
    let mut groups: BTreeMap<(Option<u32>, &[u64]), Group> = BTreeMap::new();
    for (name, shape) in case.missing() {
        groups.entry((blocks::number_in(name), shape)).or_default().missing.push(name);
    }
    for (name, tensor) in case.unread().filter_map(|name| Some((name, case.model.tensor(name)?))) {
        if let Some(group) = groups.get_mut(&(blocks::number_in(name), &tensor.dims[..])) {
            group.unread.insert(name, &tensor.name);
        }
    }
    let mut renamed = BTreeMap::<Text, Text>::new();
    let mut kind = RepairKind::Exact;
    for Group { missing, unread } in groups.values() {
        for &name in missing {
            let bare = name.strip_suffix(".weight").or(name.strip_suffix(".bias")).and_then(|bare| unread.get(bare));
            let only = if missing.len() == 1 && unread.len() == 1 { unread.values().next() } else { None };
            let Some(&old) = bare.or(only) else { continue };
            if renamed.insert(old.clone(), name.into()).is_some() || bare.is_none() {
                kind = RepairKind::Guess;
            }
        }
    }
    let (old, new) = renamed.first_key_value()?;
    let message = match renamed.len() {
        1 => format!("{new} seems to be stored as {old}"),
        many => format!("{} seem to be stored under other names", count(many, "tensor")),
    };
    let finding = Finding::error(message)
        .evidence_of(
            renamed.iter().map(|(old, new)| format!("{new} is missing, and {old} has its shape and is never read")),
        )
        .llama_says(format!("missing tensor '{new}'"))
        .hides([missing_tensor::RULE, unread_tensor::RULE]);
    let summary = format!("rename {}", count(renamed.len(), "tensor"));
    let edits = [Edit::RenameTensors(renamed)];
    case.improves(&edits).then(|| finding.repair(kind, summary, edits))
}
