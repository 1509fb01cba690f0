use std::collections::BTreeMap;

use ggufix_format::{TensorType, Text};

use super::hiding_what_needs_data;
use super::labels::{self, Truth};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list};
use crate::{Edit, Finding, Select};

rule! {
    /// A tensor takes exactly the room of a type other than the one that it is labelled with.
    ///
    /// This looks like a gap between tensors, or like bytes after the last one, but the surplus is not padding.
    /// Dropping it would give a file that loads and computes garbage. Too little room is reported by `tensor-overlap`.
    ///
    /// Repair, a guess, and only where one type alone has that size: the label is changed and the bytes stay.
    name: "wrong-type-label",
    family: Container,
    messages: ["has offset *, expected"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut evidence = Vec::new();
    let mut names_by_type: BTreeMap<TensorType, Vec<&Text>> = BTreeMap::new();
    let mut is_ambiguous = false;
    for tensor in labels::find(cx)? {
        let Truth::Type(types) = &tensor.truth else { continue };
        evidence.push(tensor.evidence(&list(types)));
        match types[..] {
            [only] => names_by_type.entry(only).or_default().push(&tensor.entry.name),
            _ => is_ambiguous = true,
        }
    }
    if evidence.is_empty() {
        return NOTHING;
    }
    let message = format!("the type of {} contradicts the offsets", count(evidence.len(), "tensor"));
    let finding = hiding_what_needs_data(Finding::error(message).evidence_of(evidence));
    if is_ambiguous {
        return Ok(vec![finding.advice("several types have that size; convert or download the model again")]);
    }
    let edits = names_by_type.into_iter().map(|(to, names)| Edit::Relabel { tensors: Select::names(names), to });
    Ok(vec![finding.guess("correct the labels", edits)])
}
