use super::architecture_of_keys;
use crate::model::keys::ARCHITECTURE;
use crate::rules::{Context, Found, NOTHING};
use crate::{Edit, Family, Finding, Kind, Runtime};

rule! {
    /// The file does not say which architecture it has.
    ///
    /// llama.cpp chooses its loader by `general.architecture`, which must be a string. The model's other keys begin
    /// with the same name.
    ///
    /// Repair, exact if the keys all begin with one name that llama.cpp knows: the key is set to it.
    name: "missing-architecture",
    family: Model,
    messages: ["unknown model architecture: ''", "key not found in model: general.architecture", "key general.architecture has wrong type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let is_named = model.get(ARCHITECTURE).and_then(|value| value.as_text()).is_some_and(|name| !name.is_empty());
    let is_model = matches!(
        model.kind(),
        Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Vocabulary | Kind::Unknown
    );
    if is_named || !is_model || !cx.runtimes.iter().any(|runtime| runtime.is_llama()) {
        return NOTHING;
    }
    let finding = match model.get(ARCHITECTURE).filter(|value| value.as_text().is_none()) {
        Some(value) => Finding::error(format!("{ARCHITECTURE} is {}, not a string", value.type_name()))
            .llama_says(format!("key {ARCHITECTURE} has wrong type {} but expected type str", value.ty())),
        None => {
            Finding::error(format!("{ARCHITECTURE} is missing or empty")).llama_says("unknown model architecture: ''")
        }
    };
    let finding = finding.only_for(Runtime::llama_based()).hides([Family::Model]);
    Ok(vec![match architecture_of_keys(model).filter(|name| Runtime::LLAMA_CPP.knows_architecture(name)) {
        Some(name) => finding
            .evidence(format!("the keys begin with {name}."))
            .exact(format!("set it to {name}"), [Edit::set_key(ARCHITECTURE, name)]),
        None => finding.advice("the file may be for another program; if it is for llama.cpp, convert the model again"),
    }])
}
