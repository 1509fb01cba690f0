use ggufix_format::Value;
use ggufix_profile::Fault;

use super::case::{Case, explain_faults};
use super::values::{convert, derive, describe, or_ask};
use crate::{Edit, Finding, Select};

rule! {
    /// A key has another type than llama.cpp reads it in.
    ///
    /// llama.cpp converts nothing: a count must be `u32`, even if an `i32` or `u64` holds the same number.
    /// `llama-quantize --override-kv` used to write signed integers, and metadata editors often choose a type by the
    /// look of the value.
    ///
    /// Repair, exact: the same value is stored in the right type. A value that the type cannot hold, such as -1, is
    /// derived from the tensors or taken from `--source`. Failing that, removing an optional key is a guess.
    name: "key-type",
    family: Model,
    messages: [
        "has wrong type * but expected type",
        "has wrong array element type",
        "array key not found in model",
        "expected scalar, found array for key",
        "is not a * array",
        "has wrong type:",
    ],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    case.faults().iter().filter_map(|fault| judge(case, fault)).collect()
}

fn judge(case: &Case, fault: &Fault) -> Option<Finding> {
    let Fault::KeyType { key, form } = fault else { return None };
    let value = case.model.get(key)?;
    let finding = Finding::error(format!("{key} is stored as {}, and must be {}", value.type_name(), describe(form)))
        .evidence(format!("its value is {value}"))
        .llama_says(case.complaint(fault));
    let finding = case.hiding_what_follows(key, finding);
    // Outside `general`, a string is one of a few words, and no number spells one.
    let makes_sense = |new: &Value| new.as_str().is_none() || value.as_array().is_some() || key.starts_with("general.");
    if let Some(value) = convert(value, form).filter(makes_sense) {
        return Some(
            finding.exact(format!("store the same value as {}", value.type_name()), [Edit::set_key(key, value)]),
        );
    }
    let finding = derive(case, key, finding);
    let removal = [Edit::RemoveKeys(Select::names([key]))];
    if finding.repair.is_none() && case.improves(&removal) {
        return Some(or_ask(key, finding.guess("remove it, so that llama.cpp takes its default", removal)));
    }
    Some(or_ask(key, finding))
}
