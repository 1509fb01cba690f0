use super::for_llama;
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::source::Identity;

rule! {
    /// The vocabulary is not the source's.
    ///
    /// Either the model was converted with another model's tokenizer and talks nonsense, or `--source` names the wrong
    /// model. So the verdict is `unknown`, and nothing is taken from such a source.
    ///
    /// Repair: if the source is the right one, `fix --replace-tokenizer` rebuilds the tokenizer from it.
    name: "foreign-tokenizer",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let (Some(source), Some(_)) = (cx.source, cx.loaded_tokenizer()) else { return NOTHING };
    let Identity::OtherVocabulary(difference) = source.identify(cx.model) else { return NOTHING };
    let finding = Finding::warning("the source's vocabulary is another model's, or the file's is")
        .evidence(difference)
        .advice("if the source is the right one, `ggufix fix` with --replace-tokenizer takes its tokenizer")
        .leaves_verdict_open();
    for_llama([finding])
}
