use ggufix_format::Text;

use super::case::{Case, explain_faults};
use crate::data::first_difference;
use crate::rules::Context;
use crate::words::count;
use crate::{Edit, Finding, Select};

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
    let finding = |names: &[&str], what: &str| {
        let first = Text::from(names.first()?);
        let subject = match names.len() {
            1 => format!("{first} is"),
            many => format!("{}, such as {first}, are", count(many, "tensor")),
        };
        let described = names
            .iter()
            .filter_map(|name| case.model.tensor(name))
            .map(|it| format!("{} is {}", it.name, it.describe()));
        let drop = [Edit::DropTensors(Select::names(names))];
        let finding =
            Finding::error(format!("{subject} {what}")).evidence_of(described).llama_says(case.wrong_number());
        Some((finding, format!("drop {}", count(names.len(), "tensor")), drop))
    };
    let leftovers = finding(&leftovers, "left over from the checkpoint, and never read");
    let others = finding(&others, &format!("never read by the loader of {} models", case.architecture()));
    let others = others.map(|(finding, summary, drop)| {
        let finding = finding
            .advice("the model may need these weights: try a newer llama.cpp, or the fork that its publisher names");
        if case.missing().next().is_none() { finding.guess(summary, drop) } else { finding }
    });
    leftovers.map(|(finding, summary, drop)| finding.exact(summary, drop)).into_iter().chain(others).collect()
}

fn is_leftover(cx: &Context, name: &str) -> bool {
    let model = cx.model;
    let repeats_embedding = || {
        let (head, embedding) = (model.tensor(name)?, model.tensor("token_embd.weight")?);
        let is_alike = (head.ty, &head.dims) == (embedding.ty, &embedding.dims);
        Some(
            is_alike
                && first_difference(&cx.readable_part(&head.data), &cx.readable_part(&embedding.data)).ok()?.is_none(),
        )
    };
    BUFFERS.iter().any(|ending| name.trim_end_matches(".weight").ends_with(ending))
        || (name == "output.weight" && repeats_embedding() == Some(true))
}
