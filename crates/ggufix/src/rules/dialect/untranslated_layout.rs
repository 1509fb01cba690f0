use crate::rules::{Context, Found, NOTHING};
use crate::{Finding, Runtime};

rule! {
    /// The file is in one of Ollama's own layouts for which ggufix has no translation.
    ///
    /// Ollama adapts such a file as it loads it, so what llama.cpp would refuse in it is no fault there. If Ollama is
    /// among the runtimes, keys, tensors and tokenizer are therefore not judged. `--for llama.cpp` alone shows them.
    ///
    /// Repair: none. For llama.cpp, download a file that its own converter made.
    name: "untranslated-layout",
    family: Dialect,
    messages: [
        "unknown model architecture: 'deepseekocr'",
        "unknown model architecture: 'glm4moelite'",
        "unknown model architecture: 'glmocr'",
        "unknown model architecture: 'olmo3'",
        "unknown model architecture: 'qwen25vl'",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(dialect) = cx.dialect().filter(|dialect| !dialect.is_translated()) else { return NOTHING };
    let note = Finding::note(format!("the file is {}, which ggufix cannot translate", dialect.description))
        .advice("Ollama runs its own layouts; for llama.cpp, download a file that llama.cpp's converter made")
        .only_for(Runtime::llama_based());
    Ok(vec![if cx.runtimes.contains(&Runtime::OLLAMA) { note.hides(super::BEHIND) } else { note }])
}
