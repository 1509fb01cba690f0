use ggufix_format::Value;

use super::{different_merges, for_llama, repairs, unreachable_tokens};
use crate::model::keys::MERGES;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Offer;
use crate::tokenizer::Vocabulary;
use crate::tokenizer::merges::{self, Completion};
use crate::words::count;
use crate::{Edit, Finding, Runtime};

rule! {
    /// Merges are not pairs of tokens, or name tokens that the vocabulary lacks.
    ///
    /// llama.cpp says nothing. It ignores a merge that is not a pair, and where a merge makes a token that does not exist
    /// it spells the text byte by byte, or drops it. A merge that can never apply, such as the `#version` line of
    /// `merges.txt`, is only a note.
    ///
    /// Repair, exact: the merges are taken from `--source`, or the broken ones are removed if no token needs them.
    /// Otherwise a guess: they are replaced by those that the order of the tokens implies.
    name: "broken-merges",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| !loaded.is_toy()) else { return NOTHING };
    let Some((all, analysis)) = loaded.merges().filter(|(_, analysis)| !analysis.broken.is_empty()) else {
        return NOTHING;
    };
    let vocabulary = &loaded.vocabulary;
    let broken = || analysis.broken.iter().filter_map(|&at| Some((at, all.get(at)?)));
    let can_apply = |merge| {
        merges::halves(merge).is_some_and(|(left, right)| vocabulary.id(left).and(vocabulary.id(right)).is_some())
    };
    let message = format!("the tokenizer has {}", count(analysis.broken.len(), "broken merge"));
    let evidence =
        broken().map(|(at, merge)| format!("merge {at}, {}, {}", Value::String(merge.into()), flaw(vocabulary, merge)));
    if analysis.unreachable.is_empty() && !broken().any(|(_, merge)| can_apply(merge)) {
        return for_llama([Finding::note(message).evidence_of(evidence).evidence("none of them can ever apply")]);
    }
    let finding = Finding::warning(message)
        .evidence_of(evidence)
        .symptom(Runtime::LLAMA_CPP, "gives the model other tokens than it was trained on")
        .hides([unreachable_tokens::RULE, different_merges::RULE]);

    if let Some(Offer::Merges { merges, analysis: theirs, remarks }) =
        cx.source.map(|source| source.merges_for(cx.model, vocabulary))
        && theirs.broken.len() < analysis.broken.len()
        && theirs.unreachable.len() <= analysis.unreachable.len()
    {
        return for_llama([repairs::take_merges(finding, merges, remarks)]);
    }
    if analysis.unreachable.is_empty() {
        return for_llama([finding.exact("remove them", [Edit::set_key(MERGES, analysis.sound(all))])]);
    }
    let finding = finding.advice(repairs::GIVE_MERGES);
    let completion = Completion::new(vocabulary, all, &analysis);
    if completion.is_convincing() {
        let summary = format!("replace them by {} from the order of the tokens", count(completion.added, "merge"));
        return for_llama([finding.guess(summary, [Edit::set_key(MERGES, completion.merges)])]);
    }
    let are_few = analysis.broken.len() * 20 <= all.len();
    for_llama([if are_few {
        finding.guess("remove them", [Edit::set_key(MERGES, analysis.sound(all))])
    } else {
        finding
    }])
}

fn flaw(vocabulary: &Vocabulary, merge: &[u8]) -> String {
    let Some((left, right)) = merges::halves(merge) else { return "is not a pair".into() };
    match [left, right].into_iter().find(|half| vocabulary.id(half).is_none()) {
        Some(half) => format!("names {}, which is not a token", Value::String(half.into())),
        None => "makes no token".into(),
    }
}
