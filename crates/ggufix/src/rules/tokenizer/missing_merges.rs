use super::{for_llama, foreign_tokenizer, repairs};
use crate::model::keys::MERGES;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Offer;
use crate::tokenizer::merges::Completion;
use crate::tokenizer::{Loaded, label};
use crate::words::{count, number};
use crate::{Edit, Finding};

rule! {
    /// A BPE tokenizer has no merges.
    ///
    /// The converter only warns when it finds none, and writes a file that llama.cpp refuses. A SentencePiece
    /// tokenizer (`llama`) needs none, and neither does Kimi-K2's.
    ///
    /// Repair, exact, with `--source`: the merges are taken from `tokenizer.json`, `merges.txt`, a tiktoken file
    /// or another GGUF file, unless its tokens are another model's. Without a source it is a guess: the merges are
    /// rebuilt from the order of the tokens, which gives GPT-2's and SmolLM2's exactly. That is declined where the
    /// order leaves more than one token in a thousand unexplained.
    name: "missing-merges",
    family: Tokenizer,
    messages: ["cannot find tokenizer merges in model file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let needs_merges = |loaded: &Loaded| label::has_merges(loaded.label) && loaded.pre != "kimi-k2";
    let Some(loaded) = cx.loaded_tokenizer().filter(|it| needs_merges(it) && cx.model.get(MERGES).is_none()) else {
        return NOTHING;
    };
    let mut finding = Finding::error("the BPE tokenizer has no merges")
        .evidence(format!("{MERGES} is missing, beside {}", count(loaded.vocabulary.len(), "token")))
        .llama_says("cannot find tokenizer merges in model file");

    match cx.source.map(|source| source.merges_for(cx.model, &loaded.vocabulary)) {
        Some(Offer::Merges { merges, remarks, .. }) => {
            return for_llama([repairs::take_merges(finding, merges, remarks)]);
        }
        Some(Offer::Foreign(why)) => {
            let finding = finding.evidence(format!("the source is another model's: {why}"));
            return for_llama([finding.advice(repairs::GIVE_MERGES).hides([foreign_tokenizer::RULE])]);
        }
        Some(Offer::Nothing) => finding = finding.evidence("the source has no merges either"),
        None => {}
    }
    let rebuilt = Completion::from_order(&loaded.vocabulary);
    let finding = if rebuilt.is_convincing() {
        let summary = format!("rebuild {} from the order of the tokens", count(rebuilt.added, "merge"));
        finding.guess(summary, [Edit::set_key(MERGES, rebuilt.merges)])
    } else {
        finding.evidence(format!(
            "they cannot be rebuilt: the order of the tokens leaves {} of {} unexplained",
            number(rebuilt.unexplained),
            number(rebuilt.needed)
        ))
    };
    for_llama([finding.advice(repairs::GIVE_MERGES)])
}
