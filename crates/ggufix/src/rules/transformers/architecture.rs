use ggufix_format::Escaped;

use super::{USE_ANOTHER_WAY, finding_for, for_transformers};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::transformers::{Effect, profile};
use crate::{Finding, Runtime};

rule! {
    /// transformers cannot load GGUF files of this architecture, or computes wrongly with them.
    ///
    /// It reads GGUF with its own code, which knows about two dozen of llama.cpp's architectures. For a few of those,
    /// even a sound file fails or gives other output than its original. For the rest of them no tiny model can be made,
    /// so the verdict is `unknown`.
    ///
    /// Repair: none. Another name for the architecture would load the weights into the wrong model.
    name: "transformers-architecture",
    family: Model,
    messages: ["GGUF model with architecture * is not supported yet", "has no `general.architecture` in its metadata"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if !cx.runtimes.contains(&Runtime::TRANSFORMERS) {
        return NOTHING;
    }
    let version = &profile().version;
    let Some(name) = cx.model.architecture() else {
        let finding = Finding::error(format!("the file does not name its architecture, which {version} needs"))
            .symptom(Runtime::TRANSFORMERS, "\"has no `general.architecture` in its metadata\"");
        return for_transformers([finding.advice("`ggufix fix` without --for can often restore it")]);
    };
    let shown = Escaped(name.as_bytes());
    let finding = match profile().architectures.get(name) {
        Some(known) if known.verdict == Effect::Runs => return NOTHING,
        Some(known) if known.verdict == Effect::Misbehaves => {
            Finding::warning(format!("{version} computes wrongly with {shown} models from GGUF files"))
                .symptom(Runtime::TRANSFORMERS, &known.says)
        }
        Some(known) => Finding::error(format!("{version} fails on {shown} models from GGUF files"))
            .symptom(Runtime::TRANSFORMERS, format!("\"{}\"", known.says)),
        None if profile().unmeasured.iter().any(|other| other == name) => {
            cx.skip(format!("{shown} models in transformers"));
            return for_transformers([finding_for(
                None,
                format!("{version} knows {shown}, but that was not measured"),
            )]);
        }
        None => Finding::error(format!("{version} cannot load the architecture {shown} from a GGUF file"))
            .symptom(Runtime::TRANSFORMERS, format!("\"GGUF model with architecture {shown} is not supported yet\"")),
    };
    for_transformers([finding.advice(USE_ANOTHER_WAY)])
}
