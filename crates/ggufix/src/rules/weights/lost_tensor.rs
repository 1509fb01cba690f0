use std::collections::BTreeSet;

use ggufix_convert::Pattern;
use ggufix_format::Escaped;
use ggufix_profile::Fault;

use super::repairs::with_restoration;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::{EMBEDDING, HEAD, Likeness, Original, POOLER, is_all_zero};
use crate::words::{count, list};
use crate::{Finding, Kind, Result, Runtime};

rule! {
    /// The original has a tensor that the file lacks, and the other weights agree. Found with `--source`.
    ///
    /// A converter or an editor dropped it. llama.cpp refuses the file if it needs the tensor. Worse are the tensors
    /// that it can do without, such as biases and the output layer: it then runs, and computes something else. Blocks
    /// past `block_count`, an output layer that is the embedding, and biases of zeros do not count as lost.
    ///
    /// Repair, exact: the tensor is made from the source. A vector becomes F32. A matrix gets the type that it has in
    /// other blocks, or Q8_0 if ggufix cannot encode that type.
    name: "lost-tensor",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let inspection = cx.comparison()?;
    let Some(original) = inspection.usable_original() else { return NOTHING };
    if !cx.kind.reads_text() || inspection.likeness == Likeness::Different || !cx.model.files.is_whole() {
        return NOTHING;
    }
    let needed = needed_by_llama_cpp(cx);
    let mut lost = Vec::new();
    for name in absent(cx, original, &needed) {
        if needed.contains(name.as_str()) || !is_needless(cx, original, &name)? {
            lost.push(name);
        }
    }
    let shown = || lost.iter().map(|name| Escaped(name.as_bytes()));
    let message = match lost.len() {
        0 => return NOTHING,
        1 => format!("{} is missing, and the original has it", list(shown())),
        many => format!("{} of the original are missing: {}", count(many, "tensor"), list(shown())),
    };
    let finding = match lost.iter().find(|name| needed.contains(name.as_str())) {
        Some(name) => Finding::error(message).llama_says(format!("missing tensor '{name}'")),
        None => Finding::error(message).symptom(Runtime::LLAMA_CPP, "runs without it, and computes something else"),
    };
    Ok(vec![with_restoration(cx, &inspection, finding, &lost)])
}

fn faults<'a>(cx: &Context<'a>) -> &'a [Fault] {
    cx.assessments.get(Runtime::LLAMA_CPP, cx.model).map_or(&[], |assessment| &assessment.faults)
}

/// The tensors that the file lacks and that the newest llama.cpp cannot do without.
pub(super) fn needed_by_llama_cpp<'a>(cx: &Context<'a>) -> BTreeSet<&'a str> {
    let mut needed = BTreeSet::new();
    for fault in faults(cx) {
        if let Fault::MissingTensor { tensor, .. } = fault {
            needed.insert(tensor.as_str());
        }
    }
    needed
}

fn block_of(name: &str) -> Option<u64> {
    Pattern::of(name).numbers.first().copied()
}

/// The original's tensors that no tensor of the model holds, as far as that can be told.
fn absent(cx: &Context, original: &Original, needed: &BTreeSet<&str>) -> Vec<String> {
    // Another converter may have arranged the same weights under names that the official one does not use.
    let mut held = BTreeSet::new();
    let mut blocks_with_other_names = BTreeSet::new();
    for name in cx.model.tensors().iter().filter_map(|tensor| tensor.name.as_str()) {
        let parts = original.converted.parts_of(name);
        if parts.is_empty() && name != HEAD && !name.starts_with("rope_") {
            blocks_with_other_names.insert(block_of(name));
        }
        held.extend(parts);
    }
    // Where llama.cpp does not know such a name either, the rules about names have the better repair.
    let mut blocks_with_unread_names = BTreeSet::new();
    for fault in faults(cx) {
        if let Fault::Unread { tensor } = fault
            && original.converted.parts_of(tensor).is_empty()
        {
            blocks_with_unread_names.insert(block_of(tensor));
        }
    }

    let blocks = cx.model.get_own("block_count").and_then(|value| value.as_u64()).unwrap_or(0);
    let has_tied_head = cx.model.tensor(HEAD).is_some() && !original.converted.tensors.contains_key(HEAD);
    let is_absent = |name: &String| {
        let block = block_of(name);
        let is_certain = needed.contains(name.as_str()) || !blocks_with_other_names.contains(&block);
        let is_past_the_blocks = block.is_some_and(|block| block >= blocks);
        let has_another_rule = blocks_with_unread_names.contains(&block)
            || (name == EMBEDDING && has_tied_head)
            || name.starts_with("rope_");
        is_certain && !held.contains(name) && !is_past_the_blocks && !has_another_rule
    };
    let readable = original.converted.tensors.iter().filter(|(_, weights)| weights.is_some());
    let mut absent: BTreeSet<String> = readable.map(|(name, _)| name.clone()).filter(is_absent).collect();
    // llama.cpp may ask for a fused tensor of which the original has the parts.
    for &name in needed {
        let parts = original.converted.parts_of(name);
        if parts.len() > 1 && parts.iter().all(|part| absent.contains(part)) {
            absent.retain(|other| !parts.contains(other));
            absent.insert(name.into());
        }
    }
    absent.into_iter().collect()
}

/// Whether the model computes the same without this tensor, or another rule tells of its loss.
fn is_needless(cx: &Context, original: &Original, name: &str) -> Result<bool> {
    let assessment = cx.assessments.get(Runtime::LLAMA_CPP, cx.model);
    let is_unknown = assessment.is_some_and(|assessment| !assessment.architecture.knows_tensor(name));
    if is_unknown || POOLER.iter().any(|(pooler, _)| *pooler == name) {
        return Ok(true);
    }
    if name == HEAD {
        return Ok(cx.kind != Kind::LanguageModel || original.is_tied || original.head_is_embedding_of(cx.model)?);
    }
    match original.weights(name) {
        Some(weights) if name.ends_with(".bias") => is_all_zero(&weights, &original.path),
        _ => Ok(false),
    }
}
