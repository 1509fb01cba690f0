use ggufix_format::Value;

use super::{for_llama, repairs};
use crate::model::keys::PRE_TOKENIZER;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{label, splitting};
use crate::{Edit, Finding, Runtime};

rule! {
    /// The runtime does not know the pre-tokenizer that `tokenizer.ggml.pre` names.
    ///
    /// The name selects rules for splitting text that are compiled into llama.cpp. Either the build is older than the
    /// model, or the name comes from a fork or a patched converter.
    ///
    /// Repair, exact: an older name for which llama.cpp does all the same is written, where there is one. With
    /// `--source`, so is a name with the splitting rules of its `tokenizer.json`. Otherwise a guess, if the
    /// vocabulary is that of a known family.
    name: "unknown-pre-tokenizer",
    family: Tokenizer,
    messages: ["unknown pre-tokenizer type: '"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer().filter(|it| !it.pre.is_empty() && it.label != label::GEMMA4) else {
        return NOTHING;
    };
    let builds = cx.builds_where(|build| !build.knows_pre_tokenizer(loaded.pre));
    if builds.is_empty() {
        return NOTHING;
    }
    let name = Value::from(loaded.pre);
    let finding = Finding::error(format!("the pre-tokenizer {name} is unknown to the runtime"))
        .evidence(format!("{PRE_TOKENIZER} names it"))
        .llama_says(format!("unknown pre-tokenizer type: '{}'", name.to_string().trim_matches('"')))
        .too_new(format!("the pre-tokenizer {name}"))
        .only_for(&builds);
    let is_known = |other: &&str| cx.builds_where(|build| !build.knows_pre_tokenizer(other)).is_empty();
    let finding = match splitting::synonyms(loaded.pre).find(is_known) {
        Some(older) => {
            let summary = format!("set it to \"{older}\", which llama.cpp treats in the same way");
            finding.exact(summary, [Edit::set_key(PRE_TOKENIZER, older)])
        }
        None => repairs::name_pre_tokenizer(cx, &loaded, finding),
    };
    let is_newer = Runtime::LLAMA_CPP.knows_pre_tokenizer(loaded.pre);
    for_llama([if is_newer { finding.advice("update llama.cpp: newer builds know it") } else { finding }])
}
