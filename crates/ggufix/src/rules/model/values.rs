//! Values for keys: in the type that the loader wants, and from wherever they can be had.

use ggufix_format::{Array, Value, ValueType};
use ggufix_profile::KeyForm;

use super::case::Case;
use crate::{Edit, Finding};

/// The advice for an absent key whose tensors are absent too.
pub(super) const WITHOUT_TENSORS: &str = "the file was made without this part of the model; convert it again, or run it with the program that it was made for";

/// The same value in a form that the loader takes, if it has one.
pub(super) fn convert(value: &Value, form: &KeyForm) -> Option<Value> {
    let Some(items) = value.as_array() else { return as_type(value, form.scalar?) };
    let as_array = |&ty: &ValueType| {
        let converted: Option<Vec<Value>> = items.iter().map(|item| as_type(&item, ty)).collect();
        Array::new(ty, converted?).map(Value::from)
    };
    let own_type = form.items.iter().filter(|&&ty| ty == items.item_type());
    let as_scalar = || as_type(&only_item(items)?, form.scalar?);
    match items.len() {
        1 => as_scalar().or_else(|| own_type.chain(&form.items).find_map(as_array)),
        _ => own_type.chain(&form.items).find_map(as_array).or_else(as_scalar),
    }
}

/// The item that an array repeats, if it has no other.
pub(super) fn only_item(items: &Array) -> Option<Value> {
    items.get(0).filter(|first| items.iter().all(|item| item == *first))
}

/// A name may be stored as a number, and a count as a flag, which the loader wants as text and as 0 or 1.
fn as_type(value: &Value, ty: ValueType) -> Option<Value> {
    match (value.as_bool(), ty) {
        (_, ValueType::String) if value.as_f64().is_some() => Some(value.to_string().into()),
        (Some(flag), _) => Value::U8(flag.into()).to_type(ty),
        (None, _) => value.to_type(ty),
    }
}

/// `u32`, or `u32 or an array of i32`.
pub(super) fn describe(form: &KeyForm) -> String {
    let array = form.items.first().map(|ty| format!("an array of {ty}"));
    form.scalar.map(|ty| ty.to_string()).into_iter().chain(array).collect::<Vec<_>>().join(" or ")
}

/// Gives `finding` the exact repair of a key whose own value is of no use: from the tensors, or from the source.
pub(super) fn derive(case: &Case, key: &str, finding: Finding) -> Finding {
    let fitting = case.assessment.architecture.values_that_fit(&case.assessment.facts, &[key]);
    let agrees = |value: &Value| fitting.is_empty() || fitting.iter().any(|&fit| *value == Value::U32(fit));
    let (value, origin) = match (&fitting[..], case.original_value(key).filter(agrees)) {
        ([only], _) => (Value::U32(*only), "the shapes of the tensors say"),
        (_, Some(value)) => (value, "the source says"),
        _ => return finding,
    };
    let summary = format!("set it to {value}, as {origin}");
    let edits = [Edit::set_key(key, value)];
    let is_about_key = |fault: &ggufix_profile::Fault| {
        use ggufix_profile::Fault::{KeyLength, KeyType};
        matches!(fault, KeyLength { key: other, .. } | KeyType { key: other, .. } if other == key)
    };
    if case.faults_after(&edits).is_none_or(|faults| faults.iter().any(is_about_key)) {
        return finding;
    }
    finding.exact(summary, edits)
}

/// Tells the user how to supply a value that nothing else gives.
pub(super) fn or_ask(key: &str, finding: Finding) -> Finding {
    if finding.repair.as_ref().is_some_and(|repair| repair.kind == crate::RepairKind::Exact) {
        return finding;
    }
    finding
        .advice(format!("give --source the model's config.json, or set the value with `ggufix edit --set {key}=VALUE`"))
}
