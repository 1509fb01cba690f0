use super::{repairs, templates};
use crate::model::keys::{CHAT_TEMPLATE, CHAT_TEMPLATE_NAMES, NAME};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Fallback, Loaded, TOOL_TEMPLATE};
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// The file has no chat template, and the model needs one.
    ///
    /// llama.cpp then uses ChatML, and llama-cpp-python the layout of Llama 2, which most models were not trained on.
    /// Converters from before 2025 miss a template that is kept in `chat_template.jinja`. A base model has none, so
    /// without a source this is only a note, for a model whose name says that it chats.
    ///
    /// Repair, exact, with `--source`: the templates that the file lacks are taken from it, if the runtimes can run
    /// them.
    name: "missing-template",
    family: Tokenizer,
    messages: ["The chat template that comes with this model is not yet supported, falling back to chatml"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let finding = if cx.source.is_some() { by_source(cx, &loaded) } else { by_name(&loaded) };
    let Some(mut finding) = finding else { return NOTHING };
    let mut runtimes = templates::template_runtimes(cx);
    if loaded.template_at(CHAT_TEMPLATE).is_some() {
        // What is missing is the template for tools.
        runtimes.retain(|runtime| !runtime.is_llama_cpp_python());
    }
    if runtimes.iter().all(|runtime| runtime.is_llama_cpp_python()) {
        finding.symptoms.clear();
    }
    let finding = finding.symptom(Runtime::LLAMA_CPP_PYTHON, "lays out conversations as Llama 2 does");
    Ok(vec![finding.only_for(&runtimes)])
}

fn by_source(cx: &Context, loaded: &Loaded) -> Option<Finding> {
    let mut missing = cx.original(loaded)?.template_keys();
    missing.retain(|key| cx.model.get(&key.name).is_none_or(|own| own.as_text().is_some_and(|text| text.is_empty())));
    let lacks = |name: &str| missing.iter().any(|key| key.name == name);
    // A file may have the source's template for tools as its only one.
    let has_it_as_default =
        templates::source_template(cx, loaded, TOOL_TEMPLATE).map(|text| text.as_bytes()) == loaded.template();
    let finding = if lacks(CHAT_TEMPLATE) {
        let layout = match loaded.template_in_use().1 {
            Some(Fallback::ToolTemplate) => "with the template for tools",
            Some(Fallback::MistralName) => "as the word mistral-v7-tekken alone",
            _ => "as ChatML",
        };
        Finding::warning("the file has no chat template, and the source has one")
            .symptom(Runtime::LLAMA_CPP, format!("lays out conversations {layout}"))
    } else if lacks(TOOL_TEMPLATE) && !has_it_as_default {
        Finding::warning("the file lacks the source's template for tools")
    } else {
        return None;
    };
    let names = missing.iter().map(|key| &key.name).filter(|name| **name != CHAT_TEMPLATE_NAMES);
    let finding = finding.evidence(format!("missing: {}", list(names)));
    Some(match templates::make_installable(cx, &mut missing) {
        Ok(()) => finding.exact("take it from the source", repairs::set_keys(missing)),
        Err(obstacle) => finding.evidence(obstacle),
    })
}

fn by_name(loaded: &Loaded) -> Option<Finding> {
    let names = [NAME, "general.finetune"].into_iter().filter_map(|key| loaded.model.get_str(key));
    let mut words = names.flat_map(|name| name.split(|c: char| !c.is_alphanumeric()));
    let chats = words.any(|word| ["instruct", "chat", "it"].iter().any(|sign| word.eq_ignore_ascii_case(sign)));
    let has_any = loaded.model.keys().iter().any(|key| key.name.starts_with(CHAT_TEMPLATE.as_bytes()));
    if !chats || has_any {
        return None;
    }
    let finding = Finding::note("the file has no chat template, but its name says that it chats")
        .symptom(Runtime::LLAMA_CPP, "lays out conversations as ChatML");
    Some(finding.advice(templates::GIVE_SOURCE))
}
