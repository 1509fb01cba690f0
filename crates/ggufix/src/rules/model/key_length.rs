use ggufix_format::{Array, Value};
use ggufix_profile::Fault;

use super::case::{Case, explain_faults};
use super::values::{derive, only_item, or_ask};
use crate::words::{count, number};
use crate::{Edit, Finding};

rule! {
    /// An array has more or fewer items than llama.cpp wants.
    ///
    /// Most such arrays have one item for each block. `rope.dimension_sections` has four, and Ollama's converter
    /// writes three.
    ///
    /// Repair, exact: the sections are padded with 0, and an array that repeats one value gets the right length.
    /// Any other is derived from the tensors or taken from `--source`. Cutting a longer one short is a guess.
    name: "key-length",
    family: Model,
    messages: ["has wrong array length; expected", "array length * for key * exceeds max"],
    check: |cx| explain_faults(cx, find),
}

/// llama.cpp's limit on blocks. A longer array would follow from a `block_count` that is itself wrong.
const MAX_ITEMS: u64 = 512;

fn find(case: &Case) -> Vec<Finding> {
    case.faults().iter().filter_map(|fault| judge(case, fault)).collect()
}

fn judge(case: &Case, fault: &Fault) -> Option<Finding> {
    let Fault::KeyLength { key, expected: expected @ 1..=MAX_ITEMS } = fault else { return None };
    let items = case.model.get(key)?.as_array()?;
    let len = *expected as usize;
    let finding = Finding::error(format!("{key} has {}, and must have {}", count(items.len(), "item"), number(len)))
        .evidence(format!("its value is {items}"))
        .llama_says(case.complaint(fault));
    let finding = case.hiding_what_follows(key, finding);
    let filler = if key.ends_with("_sections") { Value::from_integer(items.item_type(), 0) } else { only_item(items) };
    if let Some(filler) = filler
        && !items.is_empty()
        && items.iter().skip(len).all(|item| item == filler)
    {
        let how = if len > items.len() { "adding" } else { "dropping" };
        let summary = format!("make it {} long, {how} {filler}", count(len, "item"));
        let resized = Array::new(items.item_type(), items.iter().chain(std::iter::repeat(filler)).take(len))?;
        return Some(finding.exact(summary, [Edit::set_key(key, resized)]));
    }
    let finding = derive(case, key, finding);
    let cut = [Edit::TrimItems { name: key.into(), len }];
    if finding.repair.is_none() && items.len() > len && case.improves(&cut) {
        return Some(or_ask(key, finding.guess(format!("keep the first {}", count(len, "item")), cut)));
    }
    Some(or_ask(key, finding))
}
