use ggufix_format::Strings;

use crate::model::keys::{MERGES, PRE_TOKENIZER, TOKENIZER_MODEL};
use crate::rules::{Context, Found, NOTHING};
use crate::sources::Offer;
use crate::tokenizer::{Vocabulary, merges};
use crate::words::{count, number};
use crate::{Edit, Finding, Runtime};

rule! {
    /// A BPE tokenizer has no merges.
    ///
    /// The converter only warns when it finds none, and writes a file that llama.cpp refuses. A SentencePiece
    /// tokenizer (`llama`) needs none, and neither does Kimi-K2's.
    ///
    /// Repair, exact, with `--source`: the merges are taken from `tokenizer.json`, `merges.txt` or another GGUF
    /// file, unless its tokens are another model's. Without a source it is a guess: the merges are rebuilt from the
    /// order of the tokens, which gives GPT-2's and SmolLM2's exactly. That is declined where the order leaves more
    /// than one token in a thousand unexplained.
    name: "missing-merges",
    messages: ["cannot find tokenizer merges in model file"],
    check: check,
}

const ADVICE: &str = "give --source the model's tokenizer.json, its merges.txt, or another GGUF file of it";

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let is_bpe = matches!(model.get_str(TOKENIZER_MODEL), Some("gpt2" | "gemma4" | "hybriddna" | "whitespace"));
    if !is_bpe || model.get(MERGES).is_some() || model.get_str(PRE_TOKENIZER) == Some("kimi-k2") {
        return NOTHING;
    }
    let Some(vocabulary) = Vocabulary::of(model) else { return NOTHING };
    let mut finding = Finding::error("the BPE tokenizer has no merges")
        .evidence(format!("{MERGES} is missing, beside {}", count(vocabulary.tokens.len(), "token")))
        .llama_says("cannot find tokenizer merges in model file")
        .only_for(Runtime::LLAMA);

    match cx.source.map(|source| source.merges_for(&vocabulary)) {
        Some(Offer::Merges { merges, remarks }) => {
            let summary = format!("take {} from the source", count(merges.len(), "merge"));
            return Ok(vec![finding.evidence_of(remarks).exact(summary, [Edit::set_key(MERGES, merges)])]);
        }
        Some(Offer::Foreign(why)) => {
            return Ok(vec![finding.evidence(format!("the source is another model's: {why}")).advice(ADVICE)]);
        }
        Some(Offer::Nothing) => finding = finding.evidence("the source has no merges either"),
        None => {}
    }
    let rebuilt = merges::complete(&vocabulary, &Strings::default());
    let finding = if rebuilt.is_convincing() {
        finding.guess(
            format!("rebuild {} from the order of the tokens", count(rebuilt.added.len(), "merge")),
            [Edit::set_key(MERGES, rebuilt.added)],
        )
    } else {
        finding.evidence(format!(
            "they cannot be rebuilt: the order of the tokens leaves {} of {} unexplained",
            number(rebuilt.unexplained()),
            number(rebuilt.needed)
        ))
    };
    Ok(vec![finding.advice(ADVICE)])
}
