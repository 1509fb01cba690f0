use std::collections::BTreeMap;

use super::hiding_what_needs_data;
use super::labels::{self, Truth};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list, shape};
use crate::{Edit, Finding, RepairKind};

rule! {
    /// A tensor takes exactly the room of a larger shape than the header gives it.
    ///
    /// One of its sizes is damaged, or a script changed the header and left the data alone. What looks like a gap, or
    /// like bytes after the last tensor, is the rest of its weights.
    ///
    /// Repair, exact if the keys call for that very shape, and otherwise a guess: the shape is changed and the bytes
    /// stay. It is declined where several shapes have that size and the keys do not choose.
    name: "wrong-shape-label",
    family: Container,
    messages: ["has offset *, expected", "tensor * has wrong shape; expected"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut evidence = Vec::new();
    let mut new_shapes = BTreeMap::new();
    let mut kind = RepairKind::Exact;
    for tensor in labels::find(cx)? {
        match &tensor.truth {
            Truth::Type(_) => {}
            Truth::ExpectedShape(dims) => {
                evidence.push(tensor.evidence(&format!("{}, which the keys call for", shape(dims))));
                new_shapes.insert(tensor.entry.name.clone(), dims.clone());
            }
            Truth::Shape(shapes) => {
                evidence.push(tensor.evidence(&list(shapes.iter().map(|dims| shape(dims)))));
                kind = RepairKind::Guess;
                if let [only] = &shapes[..] {
                    new_shapes.insert(tensor.entry.name.clone(), only.clone());
                }
            }
        }
    }
    if evidence.is_empty() {
        return NOTHING;
    }
    let is_ambiguous = new_shapes.len() < evidence.len();
    let message = format!("the shape of {} contradicts the offsets", count(evidence.len(), "tensor"));
    let finding = hiding_what_needs_data(Finding::error(message).evidence_of(evidence));
    if is_ambiguous {
        return Ok(vec![finding.advice("several shapes have that size; convert or download the model again")]);
    }
    Ok(vec![finding.repair(kind, "correct the shapes", [Edit::RelabelShapes(new_shapes)])])
}
