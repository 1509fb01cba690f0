use ggufix_format::Escaped;
use ggufix_profile::Profile;

use super::architecture_of_keys;
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::{Family, Finding, Kind, Runtime};

rule! {
    /// No build of llama.cpp that ggufix knows has this architecture.
    ///
    /// The file may be sound, and meant for a newer llama.cpp, for a fork or for another program. Its container is
    /// checked, its keys, tensors and tokenizer are not, and the verdict is `unknown`.
    ///
    /// Repair: none. Another name would make llama.cpp compute another model with these weights.
    name: "unknown-architecture",
    family: Model,
    messages: ["unknown model architecture", "unknown architecture", "unsupported model architecture"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let Some(name) = model.get(ARCHITECTURE).and_then(|value| value.as_text()) else { return NOTHING };
    let is_model =
        matches!(model.kind(), Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft | Kind::Unknown);
    let is_known = name.as_str().is_some_and(|name| Runtime::LLAMA_CPP.knows_architecture(name));
    if !is_model || is_known || !cx.runtimes.iter().any(|runtime| runtime.is_llama()) {
        return NOTHING;
    }
    let plain = |text: &str| text.to_ascii_lowercase().replace(['-', '_', '.', ' '], "");
    let wanted = plain(&name.to_string_lossy());
    let twin = Profile::newest().architectures().iter().find(|known| plain(known) == wanted);
    let prefix = architecture_of_keys(model).filter(|prefix| name != prefix);
    let finding = Finding::note(format!("no llama.cpp that ggufix knows has the architecture \"{name}\""))
        .evidence_of(twin.map(|twin| format!("llama.cpp has {twin}, whose keys and tensors may differ")))
        .evidence_of(prefix.map(|prefix| format!("the keys begin with {}.", Escaped(prefix.as_bytes()))))
        .llama_says(format!("unknown model architecture: '{name}'"))
        .advice("the file may be sound: update llama.cpp, or use the program that its publisher names");
    Ok(vec![finding.only_for(Runtime::llama_based()).hides([Family::Model, Family::Tokenizer])])
}
