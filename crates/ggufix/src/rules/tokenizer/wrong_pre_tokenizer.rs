use super::{for_llama, repairs};
use crate::model::keys::PRE_TOKENIZER;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::label;
use crate::tokenizer::splitting::{Fingerprint, SplittingFamily};
use crate::{Finding, Runtime};

rule! {
    /// The pre-tokenizer splits text by other rules than the model was trained with.
    ///
    /// A converter that does not recognise a tokenizer is often patched to name the nearest one. The model runs, but
    /// sees numbers, contractions and indentation in unfamiliar pieces. Without a source this is only a note, for a
    /// vocabulary that was published with other rules.
    ///
    /// Repair, exact, with `--source`: a name with the splitting rules of its `tokenizer.json` is written.
    name: "wrong-pre-tokenizer",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|loaded| loaded.label == label::BPE) else { return NOTHING };
    let Some(own) = SplittingFamily::named(loaded.pre) else { return NOTHING };
    let tokens = loaded.vocabulary.tokens;
    let evidence = format!("{PRE_TOKENIZER} is \"{}\", which has the rules of {}", loaded.pre, own.title);
    if let Some(name) = cx.original(&loaded).and_then(|original| original.pre_tokenizer(tokens)) {
        return for_llama(SplittingFamily::named(name).filter(|theirs| *theirs != own).map(|theirs| {
            let finding = Finding::warning("the pre-tokenizer contradicts the source")
                .evidence_of([evidence, format!("the source has the rules of {}", theirs.title)])
                .symptom(Runtime::LLAMA_CPP, "gives the model other tokens than it was trained on");
            repairs::name_pre_tokenizer(cx, &loaded, finding)
        }));
    }
    let published = Fingerprint::of(tokens).filter(|known| SplittingFamily::named(&known.name) != Some(own));
    for_llama(published.map(|Fingerprint { title, name, .. }| {
        Finding::note("the pre-tokenizer is not the usual one for this vocabulary")
            .evidence_of([evidence, format!("the vocabulary is that of {title}, whose pre-tokenizer is \"{name}\"")])
            .advice("--source with the model's tokenizer.json tells which is right")
    }))
}
