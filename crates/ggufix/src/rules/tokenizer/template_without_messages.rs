use ggufix_chat::{Conversation, Engine};
use ggufix_format::Value;

use super::templates::{self, UsedTemplate};
use super::{different_template, missing_generation_prompt, missing_template};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Fallback, Loaded, is_format_name};
use crate::{Finding, RepairKind, Runtime};

rule! {
    /// A chat template leaves out what the user says.
    ///
    /// The model gets the same prompt whatever is asked. Often the template is not one at all: it is a saved error
    /// such as "Entry not found", a web page, or the name of a format. llama.cpp understands only the name `chatml`,
    /// and sends any other name to the model as the whole prompt. It does that too for a model with no template, 40
    /// blocks and the pre-tokenizer `tekken`, to which it gives the name `mistral-v7-tekken`. That is only a note, since
    /// a base model needs no template.
    ///
    /// Repair, exact, with `--source`: the source's template is written, if the runtimes can run it.
    name: "template-without-messages",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut used = templates::used_templates(&loaded);
    // With a source, `missing-template` tells whether the model should have one.
    if cx.source.is_none()
        && let (text, Some(Fallback::MistralName)) = loaded.template_in_use()
    {
        used.insert(0, UsedTemplate { key: CHAT_TEMPLATE, text, is_for_tools: false });
    }
    let mut findings: Vec<Finding> = used.iter().filter_map(|template| judge(cx, &loaded, template)).collect();
    findings.extend(taken_literally(cx, &loaded));
    Ok(findings)
}

/// llama.cpp takes `chatml` for a name and an empty template for none. llama-cpp-python renders both.
fn taken_literally(cx: &Context, loaded: &Loaded) -> Option<Finding> {
    let text = cx.model.get_str(CHAT_TEMPLATE).filter(|text| ["", "chatml"].contains(text))?;
    let message =
        format!("the chat template is only {}, which llama-cpp-python takes for the prompt", Value::from(text));
    let finding = Finding::error(message)
        .advice("give `Llama` a chat_format, or give --source the model's tokenizer_config.json")
        .only_for(&cx.builds_where(Runtime::is_llama_cpp_python));
    Some(templates::with_source_repair(cx, loaded, finding, CHAT_TEMPLATE, RepairKind::Exact))
}

fn judge(cx: &Context, loaded: &Loaded, template: &UsedTemplate) -> Option<Finding> {
    let loses_question = |engine: &&Engine| {
        template.is_used_by(engine) && templates::loses_question(cx, template, &loaded.outcomes(&template.text, engine))
    };
    let mut runtimes = templates::template_runtimes(cx);
    // Only llama.cpp's own server puts the name of a format in the place of a template.
    runtimes.retain(|runtime| loaded.template_at(template.key).is_some() || !runtime.is_llama_cpp_python());
    runtimes.retain(|runtime| runtime.template_engines().iter().all(loses_question));
    let outcomes = loaded.outcomes(&template.text, runtimes.first()?.template_engines().first()?);
    let prompt = Value::from(outcomes.prompt(Conversation::Plain)?);

    let title = template.title();
    let mut finding = if loaded.template_at(template.key).is_none() {
        Finding::note("the file has no chat template, and llama.cpp uses the name of a format in its place")
    } else if is_format_name(&template.text) {
        Finding::error(format!("{title} is only the name of a format"))
    } else {
        Finding::error(format!("{title} leaves out what the user says"))
    };
    if is_format_name(&template.text) {
        finding = finding.advice(format!("{}, or run llama.cpp with --no-jinja", templates::GIVE_SOURCE));
    }
    let finding = finding
        .evidence(format!("for a question, the whole prompt is {prompt}"))
        .symptom(Runtime::LLAMA_CPP, "gives the model that prompt, whatever the user asks")
        .only_for(&runtimes)
        .hides([missing_template::RULE, different_template::RULE, missing_generation_prompt::RULE]);
    Some(templates::with_source_repair(cx, loaded, finding, template.key, RepairKind::Exact))
}
