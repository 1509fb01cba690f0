use ggufix_format::{Strings, Value};

use super::{for_llama, repairs};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Offer;
use crate::{Finding, Runtime};

rule! {
    /// The merges are not the source's, or not in its order.
    ///
    /// The order of the merges decides how a word is split, so an exporter that sorts them gives the model other tokens
    /// than it was trained on. A list that only leaves out some of the other's merges is no fault.
    ///
    /// Repair, exact: the merges are taken from `--source`.
    name: "different-merges",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let source = cx.source.filter(|source| !source.tokenizer.merges_are_derived);
    let (Some(source), Some(loaded)) = (source, cx.working_tokenizer()) else { return NOTHING };
    let Some((own, analysis)) = loaded.merges().filter(|(own, _)| **own != source.tokenizer.merges) else {
        return NOTHING;
    };
    let Offer::Merges { merges, analysis: theirs, remarks } = source.merges_for(cx.model, &loaded.vocabulary) else {
        return NOTHING;
    };
    if theirs.unreachable.len() > analysis.unreachable.len() || is_within(own, &merges) || is_within(&merges, own) {
        return NOTHING;
    }
    let first = own.iter().zip(merges.iter()).enumerate().find(|(_, (own, theirs))| own != theirs);
    let evidence = first.map(|(at, (own, theirs))| {
        format!("merge {at} is {} in the source and {} here", Value::String(theirs.into()), Value::String(own.into()))
    });
    let finding = Finding::warning("the merges differ from the source's")
        .evidence_of(evidence)
        .symptom(Runtime::LLAMA_CPP, "splits some words differently");
    for_llama([repairs::take_merges(finding, merges, remarks)])
}

/// Whether `all` has each of `some`, in the same order.
fn is_within(some: &Strings, all: &Strings) -> bool {
    let mut rest = all.iter();
    some.iter().all(|merge| rest.any(|other| other == merge))
}
