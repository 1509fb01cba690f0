use ggufix_chat::{Cause, Engine, Failure, Template};

use super::{broken_template, different_template, missing_generation_prompt, templates, training_tags};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, printable};
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// llama-cpp-python cannot compile one of the chat templates, and so does not load the model at all.
    ///
    /// `Llama(…)` compiles the default template and every named one, even if it is given another `chat_format` or is
    /// only used for embeddings. A syntax error in any of them stops it, and so does an unknown filter or test
    /// that is not directly inside an `if`. Before 0.3.24, so do `{% break %}`, `{% continue %}` and `{% generation %}`.
    ///
    /// Repair, exact: `{% generation %}` tags become comments. With `--source`, the source's template is written, if
    /// the runtimes can run it.
    name: "unloadable-template",
    family: Tokenizer,
    messages: ["TemplateSyntaxError", "TemplateAssertionError"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    let mut findings = Vec::new();
    for runtime in cx.builds_where(Runtime::is_llama_cpp_python) {
        for engine in runtime.template_engines() {
            for (key, text) in all_templates(cx) {
                if let Some(failure) = obstacle(text, engine) {
                    findings.push(judge(cx, &loaded, key, engine, &failure).only_for(&[runtime]));
                }
            }
        }
    }
    Ok(findings)
}

/// The default template and the named ones, with their keys.
fn all_templates<'a>(cx: &Context<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_template =
        |name: &&str| name.strip_prefix(CHAT_TEMPLATE).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    cx.model.keys().iter().filter_map(move |key| Some((key.name.as_str().filter(is_template)?, key.value.as_str()?)))
}

fn obstacle(text: &str, engine: &Engine) -> Option<Failure> {
    match Template::parse(text, engine) {
        Ok(template) => template.compile_failure(),
        Err(failure) if failure.cause == Cause::Syntax => Some(failure),
        Err(_) => None,
    }
}

fn judge(cx: &Context, loaded: &Loaded, key: &str, engine: &Engine, failure: &Failure) -> Finding {
    let shown = ggufix_format::Escaped(key.as_bytes());
    let finding = Finding::error(format!("llama-cpp-python cannot compile {shown}, so the model does not load"))
        .evidence(printable(failure))
        .symptom(Runtime::LLAMA_CPP_PYTHON, "`Llama(…)` raises \"jinja2.exceptions.TemplateSyntaxError\"");
    let text = cx.model.get_str(key).unwrap_or_default();
    let plain = ggufix_chat::without_training_tags(text).filter(|plain| obstacle(plain, engine).is_none());
    let finding = if let Some(plain) = plain {
        finding.exact("turn the {% generation %} tags into comments", [Edit::set_key(key, plain)])
    } else if obstacle(text, Engine::reference()).is_none() {
        finding.advice("update llama-cpp-python to 0.3.24 or newer")
    } else {
        templates::with_source_repair(cx, loaded, finding, key, RepairKind::Exact)
    };
    if key != CHAT_TEMPLATE {
        return finding;
    }
    finding.hides([
        broken_template::RULE,
        super::unsupported_template::RULE,
        different_template::RULE,
        missing_generation_prompt::RULE,
        training_tags::RULE,
    ])
}
