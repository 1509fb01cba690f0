use super::{for_llama, repairs};
use crate::model::keys::PRE_TOKENIZER;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::label;
use crate::{Finding, Runtime};

rule! {
    /// A BPE tokenizer does not say how to split text.
    ///
    /// Files from before May 2024, and those of some exporters, lack `tokenizer.ggml.pre`. llama.cpp then splits
    /// punctuation and numbers by rules that no model was trained with. The name `default` selects the same rules, and
    /// is reported where a better one is known.
    ///
    /// Repair, exact, with `--source`: a name with the splitting rules of its `tokenizer.json` is written. Otherwise a
    /// guess, if the vocabulary is that of a known family.
    name: "missing-pre-tokenizer",
    family: Tokenizer,
    messages: ["missing pre-tokenizer type, using: 'default'", "GENERATION QUALITY WILL BE DEGRADED"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer().filter(|it| it.label == label::BPE && !it.is_toy()) else {
        return NOTHING;
    };
    let finding = Finding::warning("the BPE tokenizer has no pre-tokenizer of its own");
    for_llama(match loaded.pre {
        "" => {
            let finding = finding.evidence(format!("{PRE_TOKENIZER} is missing"));
            Some(repairs::name_pre_tokenizer(
                cx,
                &loaded,
                finding.llama_says("missing pre-tokenizer type, using: 'default'"),
            ))
        }
        "default" => {
            let finding = finding
                .evidence(format!("{PRE_TOKENIZER} is \"default\""))
                .symptom(Runtime::LLAMA_CPP, "splits punctuation and numbers differently from the original");
            Some(repairs::name_pre_tokenizer(cx, &loaded, finding)).filter(|finding| finding.repair.is_some())
        }
        _ => None,
    })
}
