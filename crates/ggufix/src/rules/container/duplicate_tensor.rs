use std::collections::BTreeMap;
use std::io;

use ggufix_format::Text;

use super::{tensor_overlap, wrong_shape_label, wrong_type_label};
use crate::data::first_difference;
use crate::rules::{Context, Found};
use crate::words::{list, number};
use crate::{Edit, Family, Finding, Model, Tensor};

rule! {
    /// A tensor is listed more than once.
    ///
    /// Converters for models with tied embeddings, such as GPT-2, added `output.weight` although the checkpoint had
    /// one. A quantizer that meets such a file writes the new bytes for both entries and relabels only the first, so
    /// that the second seems to run past the end of the file. That is no cut download.
    ///
    /// Repair, exact if the bytes agree: one copy is kept, the one with the right label. Where the copies really
    /// differ, the finding says how, and nothing is chosen for you.
    name: "duplicate-tensor",
    family: Container,
    messages: ["duplicate tensor name", "tensor * is duplicated", "wrong number of tensors", "Found duplicated tensor"],
    check: check,
}

/// A tensor with its position in the table.
type Numbered<'a> = (usize, &'a Tensor);

fn check(cx: &Context) -> Found {
    let mut repeated: BTreeMap<&Text, Vec<Numbered>> = BTreeMap::new();
    for (index, tensor) in cx.model.tensors().iter().enumerate() {
        repeated.entry(&tensor.name).or_default().push((index, tensor));
    }
    let distinct = repeated.len();
    repeated.retain(|_, copies| copies.len() > 1);
    let Some((&first, copies)) = repeated.first_key_value() else { return Ok(Vec::new()) };
    let message = match (repeated.len(), copies.len()) {
        (1, 2) => format!("{first} is listed twice"),
        (1, times) => format!("{first} is listed {times} times"),
        _ => format!("{} are each listed more than once", list(repeated.keys())),
    };

    let mut kept = BTreeMap::new();
    let mut agreeing = Vec::new();
    let mut differing = Vec::new();
    for (&name, copies) in &repeated {
        let keep = copies.iter().position(|(_, copy)| is_labelled_right(cx.model, copy)).unwrap_or(0);
        kept.insert(name.clone(), keep);
        for &other in copies.iter().filter(|(index, _)| *index != copies[keep].0) {
            match cx.read(compare(cx, copies[keep], other))? {
                Ok(how) => agreeing.push(how),
                Err(how) => differing.push(how),
            }
        }
    }

    let all = cx.model.tensors().len();
    let says = format!(
        "\"duplicate tensor name '{first}'\"; older builds: \"wrong number of tensors; expected {all}, got {distinct}\""
    );
    let finding = Finding::error(message)
        .symptom(crate::Runtime::LLAMA_CPP, says)
        .hides([wrong_type_label::RULE, wrong_shape_label::RULE, tensor_overlap::RULE])
        .hides([Family::Model, Family::Weights]);
    Ok(vec![if differing.is_empty() {
        finding.evidence_of(agreeing).exact("keep one copy", [Edit::KeepTensors(kept)])
    } else {
        finding
            .evidence_of(differing)
            .advice("the copies differ, so only the original can say which is right: convert the model again")
    }])
}

/// Whether the bytes at its place are as many as its type and shape ask for.
fn is_labelled_right(model: &Model, tensor: &Tensor) -> bool {
    tensor.is_whole() && tensor.place.is_none_or(|place| place.is_filled_by(model, tensor.size))
}

/// How the two copies agree, or how they differ.
fn compare(cx: &Context, (a, kept): Numbered, (b, other): Numbered) -> io::Result<Result<String, String>> {
    let model = cx.model;
    let both = format!("tensors {} and {}", a.min(b) + 1, a.max(b) + 1);
    let bytes = match other.place {
        Some(place) if other.ty != kept.ty && place.is_filled_by(model, kept.size) => {
            model.files.parts[place.part].file.slice(place.start, kept.size)
        }
        _ if other.ty == kept.ty => other.data.clone(),
        _ => return Ok(Err(format!("{both} differ in type: {} and {}", kept.describe(), other.describe()))),
    };
    if kept.dims != other.dims {
        return Ok(Err(format!("{both} differ in shape: {} and {}", kept.describe(), other.describe())));
    }
    let compared = cx.readable_part(&kept.data);
    Ok(match first_difference(&compared, &cx.readable_part(&bytes))? {
        Some(at) if at == bytes.len().min(kept.data.len()) => {
            Err(format!("{both} cannot be compared: the file ends inside one"))
        }
        Some(at) => Err(format!("{both} differ in their data, from byte {} of {} on", number(at), number(kept.size))),
        None if compared.len() < kept.data.len() && (kept.ty == other.ty || kept.size != other.size) => {
            Ok(format!("{both} have the same shape and begin with the same bytes; fix and --deep compare them all"))
        }
        None if kept.ty == other.ty => Ok(format!("{both} have the same shape, type and bytes")),
        // Of two types of one size, nothing tells which label is the right one.
        None if kept.size == other.size => {
            Err(format!("{both} have the same bytes but differ in type: {} and {}", kept.ty, other.ty))
        }
        None => Ok(format!("{both} hold the same {} bytes, though tensor {} is labelled {}", kept.ty, b + 1, other.ty)),
    })
}
