use ggufix_format::Text;

use super::case::{Case, explain_faults};
use crate::data::first_difference;
use crate::rules::Context;
use crate::words::count;
use crate::{Edit, Finding, RepairKind, Select};

rule! {
    /// The file has tensors that llama.cpp never asks for, and so it refuses the file.
    ///
    /// llama.cpp only says that the number of tensors is wrong. Old converters exported buffers that are no weights:
    /// rotary tables, attention masks and position ids. Anything else may be a weight that a newer llama.cpp or a
    /// fork would use, as `rope_freqs.weight` once was.
    ///
    /// Repair, exact for such buffers and for an `output.weight` that repeats the embedding: they are dropped.
    /// Dropping any other tensor is a guess, and is declined while the file lacks one.
    name: "unread-tensor",
    family: Model,
    messages: ["wrong number of tensors"],
    check: |cx| explain_faults(cx, |case| find(cx, case)),
}

const HEAD: &str = "output.weight";

/// The endings of PyTorch buffers, which llama.cpp computes for itself.
const BUFFERS: [&str; 9] = [
    ".attn_rot_embd",
    ".inv_freq",
    ".cos_cached",
    ".sin_cached",
    ".masked_bias",
    ".attn.bias",
    ".attention.bias",
    ".causal_mask",
    "position_ids",
];

fn find(cx: &Context, case: &Case) -> Vec<Finding> {
    let (leftovers, others): (Vec<&str>, Vec<&str>) = case.unread().partition(|name| is_leftover(cx, name));
    let mut findings = Vec::new();
    if let Some(finding) = describe(case, &leftovers, "left over from the checkpoint, and never read") {
        findings.push(with_dropping(finding, RepairKind::Exact, &leftovers));
    }
    let never_read = format!("never read by the loader of {} models", case.architecture());
    if let Some(mut finding) = describe(case, &others, &never_read) {
        if case.missing().next().is_none() {
            finding = with_dropping(finding, RepairKind::Guess, &others);
        }
        let advice = "the model may need these weights: try a newer llama.cpp, or the fork that its publisher names";
        findings.push(finding.advice(advice));
    }
    findings
}

/// The finding that the tensors with these names are `what`, if there are any.
fn describe(case: &Case, names: &[&str], what: &str) -> Option<Finding> {
    let first = Text::from(names.first()?);
    let subject = match names.len() {
        1 => format!("{first} is"),
        many => format!("{}, such as {first}, are", count(many, "tensor")),
    };
    let tensors = names.iter().filter_map(|name| case.model.tensor(name));
    let evidence = tensors.map(|tensor| format!("{} is {}", tensor.name, tensor.describe()));
    Some(Finding::error(format!("{subject} {what}")).evidence_of(evidence).llama_says(case.wrong_number()))
}

fn with_dropping(finding: Finding, kind: RepairKind, names: &[&str]) -> Finding {
    finding.repair(kind, format!("drop {}", count(names.len(), "tensor")), [Edit::DropTensors(Select::names(names))])
}

fn is_leftover(cx: &Context, name: &str) -> bool {
    let is_buffer = BUFFERS.iter().any(|ending| name.trim_end_matches(".weight").ends_with(ending));
    is_buffer || (name == HEAD && head_repeats_embedding(cx))
}

fn head_repeats_embedding(cx: &Context) -> bool {
    let (Some(head), Some(embedding)) = (cx.model.tensor(HEAD), cx.model.tensor("token_embd.weight")) else {
        return false;
    };
    if head.ty != embedding.ty || head.dims != embedding.dims {
        return false;
    }
    matches!(first_difference(&cx.readable_part(&head.data), &cx.readable_part(&embedding.data)), Ok(None))
}
