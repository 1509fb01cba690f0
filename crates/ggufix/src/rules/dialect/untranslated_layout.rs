use super::BEHIND;
use crate::rules::{Context, Found, NOTHING};
use crate::{Finding, Runtime};

rule! {
    /// The file is in one of Ollama's own layouts for which ggufix has no translation.
    ///
    /// It is an error if llama.cpp does not have the architecture at all. Otherwise it is a note, and the other rules
    /// tell what llama.cpp would refuse in the file. Ollama adapts such a file as it loads it, so for Ollama the keys,
    /// tensors and tokenizer are not judged.
    ///
    /// Repair: none. For llama.cpp, download a file that its own converter made.
    name: "untranslated-layout",
    family: Dialect,
    messages: [
        "unknown model architecture: 'deepseekocr'",
        "unknown model architecture: 'glmocr'",
        "unknown model architecture: 'mllama'",
        "unknown model architecture: 'nemotron_h_omni'",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(dialect) = cx.dialect() else { return NOTHING };
    if dialect.is_translated() {
        return NOTHING;
    }
    let message = format!("the file is {}, which ggufix cannot translate", dialect.description);
    let architecture = cx.model.architecture().unwrap_or_default();
    let for_llama_cpp = if Runtime::LLAMA_CPP.knows_architecture(architecture) {
        Finding::note(&message)
    } else {
        Finding::error(&message).llama_says(format!("unknown model architecture: '{architecture}'")).hides(BEHIND)
    };
    let for_llama_cpp = for_llama_cpp
        .advice("run it with Ollama; for llama.cpp, download a file that llama.cpp's converter made")
        .only_for(Runtime::plain_llama());
    let for_ollama = Finding::note(message)
        .advice("Ollama runs its own layouts, and ggufix cannot check this one")
        .only_for(Runtime::any_ollama())
        .hides(BEHIND);
    Ok(vec![for_llama_cpp, for_ollama])
}
