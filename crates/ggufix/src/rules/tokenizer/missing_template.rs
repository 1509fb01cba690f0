use super::{for_llama, repairs};
use crate::model::keys::{CHAT_TEMPLATE, CHAT_TEMPLATE_NAMES, NAME};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::Loaded;
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// The file has no chat template, and the model needs one.
    ///
    /// llama.cpp then uses ChatML, which most models were not trained on. Converters from before 2025 miss a template
    /// that is kept in `chat_template.jinja`. A base model has none, so without a source this is only a note, for a
    /// model whose name says that it chats.
    ///
    /// Repair, exact, with `--source`: the templates that the file lacks are taken from it.
    name: "missing-template",
    family: Tokenizer,
    messages: ["The chat template that comes with this model is not yet supported, falling back to chatml"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut theirs = cx.original(&loaded).map(|original| original.template_keys()).unwrap_or_default();
    if theirs.is_empty() {
        return for_llama(by_name(&loaded).filter(|_| cx.source.is_none()));
    }
    theirs.retain(|key| cx.model.get(&key.name).is_none_or(|own| own.as_text().is_some_and(|text| text.is_empty())));
    let names: Vec<_> = theirs.iter().map(|key| key.name.clone()).filter(|name| *name != CHAT_TEMPLATE_NAMES).collect();
    let finding = match names.iter().any(|name| *name == CHAT_TEMPLATE) {
        true => Finding::warning("the file has no chat template, and the source has one")
            .symptom(Runtime::LLAMA_CPP, "lays out conversations as ChatML"),
        false if names.iter().any(|name| name.ends_with(b".tool_use")) => {
            Finding::warning("the file lacks the source's template for tools")
        }
        false => return NOTHING,
    };
    let finding = finding.evidence(format!("missing: {}", list(&names))).only_for(crate::Runtime::builds());
    for_llama([finding.exact("take it from the source", repairs::set_keys(theirs))])
}

fn by_name(loaded: &Loaded) -> Option<Finding> {
    let names = [NAME, "general.finetune"].into_iter().filter_map(|key| loaded.model.get_str(key));
    let mut words = names.flat_map(|name| name.split(|c: char| !c.is_alphanumeric()));
    let chats = words.any(|word| ["instruct", "chat", "it"].iter().any(|sign| word.eq_ignore_ascii_case(sign)));
    let has_any = loaded.model.keys().iter().any(|key| key.name.starts_with(CHAT_TEMPLATE.as_bytes()));
    (chats && !has_any).then(|| {
        Finding::note("the file has no chat template, but its name says that it chats")
            .symptom(Runtime::LLAMA_CPP, "lays out conversations as ChatML")
            .advice("give --source the model's tokenizer_config.json or chat_template.jinja")
            .only_for(crate::Runtime::builds())
    })
}
