//! What the rules about chat templates share: who runs a template, how it fails, and which one may replace it.

use std::borrow::Cow;

use ggufix_chat::{Cause, Conversation, Engine, Failure, Feature, Outcomes};
use ggufix_format::{Key, Text, Value};

use super::repairs;
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::Context;
use crate::source::template_key;
use crate::tokenizer::{Loaded, TOOL_TEMPLATE, is_format_name, omits_question, printable};
use crate::{Edit, Editor, Finding, Kind, RepairKind, Runtime, Severity};

pub(super) const GIVE_SOURCE: &str = "give --source the model's tokenizer_config.json or chat_template.jinja";

/// One of the two templates that llama.cpp chats with.
pub(crate) struct UsedTemplate<'a> {
    pub(super) key: &'static str,
    pub(super) text: Cow<'a, str>,
    /// It is only used for requests with tools.
    pub(super) is_for_tools: bool,
}

/// How a template fails, and in which runtimes.
#[derive(PartialEq)]
pub(crate) struct TemplateFault {
    pub(super) conversation: Conversation,
    pub(crate) failure: Failure,
    /// The server does not start.
    pub(crate) is_fatal: bool,
    /// The engine is llama-cpp-python's Jinja2.
    pub(super) is_in_python: bool,
}

/// The file's own templates that llama.cpp uses.
pub(crate) fn used_templates<'a>(loaded: &Loaded<'a>) -> Vec<UsedTemplate<'a>> {
    let mut used = Vec::new();
    if let Some(text) = loaded.template_at(CHAT_TEMPLATE).filter(|text| text != "chatml") {
        used.push(UsedTemplate { key: CHAT_TEMPLATE, text, is_for_tools: false });
    }
    if let Some(text) = loaded.template_at(TOOL_TEMPLATE) {
        used.push(UsedTemplate { key: TOOL_TEMPLATE, text, is_for_tools: !used.is_empty() });
    }
    used
}

/// The runtimes that were asked about and run the file's own template.
pub(super) fn template_runtimes(cx: &Context) -> Vec<Runtime> {
    let mut runtimes = cx.runtimes.to_vec();
    runtimes.retain(|runtime| !runtime.template_engines().is_empty());
    if runtimes.iter().any(|runtime| runtime.is_ollama()) && cx.model.files.store.has_own_template(cx.model.path()) {
        runtimes.retain(|runtime| !runtime.is_ollama());
    }
    runtimes
}

/// The engines of those runtimes.
pub(super) fn engines(cx: &Context) -> Vec<&'static Engine> {
    let mut engines: Vec<_> = template_runtimes(cx).iter().flat_map(|it| it.template_engines()).collect();
    engines.sort_by_key(|engine| engine.name());
    engines.dedup_by_key(|engine| engine.name());
    engines
}

impl UsedTemplate<'_> {
    /// Its name at the start of a sentence.
    pub(crate) fn title(&self) -> &'static str {
        if self.key == CHAT_TEMPLATE { "the chat template" } else { "the template for tools" }
    }

    /// llama-cpp-python takes a named template only if its user asks for that.
    pub(super) fn is_used_by(&self, engine: &Engine) -> bool {
        self.key == CHAT_TEMPLATE || !is_python(engine)
    }

    /// How it fails in one engine.
    pub(crate) fn fault_in(&self, loaded: &Loaded, engine: &Engine) -> Option<TemplateFault> {
        let is_in_python = is_python(engine);
        if !self.is_used_by(engine) {
            return None;
        }
        let outcomes = loaded.outcomes(&self.text, engine);
        if self.is_for_tools {
            return [Conversation::ToolOffer, Conversation::ToolCall].into_iter().find_map(|conversation| {
                let failure = outcomes.failure(conversation)?.clone();
                let is_fault = matches!(failure.cause, Cause::Syntax | Cause::Error);
                is_fault.then_some(TemplateFault { conversation, failure, is_fatal: false, is_in_python })
            });
        }
        let fault = outcomes.fault()?;
        if fault.conversation.has_tool() && self.key == CHAT_TEMPLATE && has_tool_template(loaded, engine) {
            return None;
        }
        Some(TemplateFault {
            conversation: fault.conversation,
            failure: fault.failure.clone(),
            is_fatal: fault.is_fatal,
            is_in_python,
        })
    }

    /// Each way in which it fails, with the runtimes in which it does.
    pub(super) fn faults(&self, cx: &Context, loaded: &Loaded) -> Vec<(TemplateFault, Vec<Runtime>)> {
        let mut faults: Vec<(TemplateFault, Vec<Runtime>)> = Vec::new();
        for runtime in template_runtimes(cx) {
            // Where several engines stand for a runtime, only what holds in all of them is known.
            let in_each: Option<Vec<TemplateFault>> =
                runtime.template_engines().iter().map(|engine| self.fault_in(loaded, engine)).collect();
            let Some(fault) = in_each.into_iter().flatten().min_by_key(|fault| fault.is_fatal) else { continue };
            match faults.iter_mut().find(|(known, _)| *known == fault) {
                Some((_, runtimes)) => runtimes.push(runtime),
                None => faults.push((fault, vec![runtime])),
            }
        }
        faults
    }

    /// Whether the fault is the engine's: Jinja2 gets past it.
    pub(super) fn works_in_jinja(&self, loaded: &Loaded, fault: &TemplateFault) -> bool {
        let in_jinja = loaded.outcomes(&self.text, Engine::reference());
        in_jinja.failure(fault.conversation).is_none_or(|failure| failure.cause == Cause::Unchecked)
    }

    /// The evidence for a failure: what happens, and the text of the line.
    pub(crate) fn evidence(&self, failure: &Failure) -> Vec<String> {
        let mut evidence = vec![printable(failure)];
        if let Some(line) = self.text.lines().nth(failure.line - 1) {
            evidence.push(format!("line {} is {}", failure.line, Value::from(line.trim())));
        }
        evidence
    }

    /// A finding that says what the fault stops. `cause` follows the template's name.
    pub(super) fn finding(&self, fault: &TemplateFault, cause: &str) -> Finding {
        let (title, line) = (self.title(), fault.failure.line);
        let (runtime, at_start, with_request) = if fault.is_in_python {
            (Runtime::LLAMA_CPP_PYTHON, "create_chat_completion raises an exception", "raises an exception for")
        } else {
            let at_start = "llama-server does not start: \"chat template parsing error\"";
            (Runtime::LLAMA_CPP, at_start, "answers with an error to")
        };
        let finding = if fault.is_fatal {
            Finding::error(format!("{title} {cause} on line {line}, which stops every chat")).symptom(runtime, at_start)
        } else if self.is_for_tools && fault.failure.cause == Cause::Syntax {
            Finding::warning(format!("{title} {cause} on line {line}, so it is ignored"))
                .llama_says("failed to parse tool use chat template (ignoring it)")
        } else {
            let stopped = match fault.conversation {
                sample if sample.has_tool() => "tool calls".into(),
                sample => format!("chats with {sample}"),
            };
            Finding::warning(format!("{title} {cause} on line {line}, which stops {stopped}"))
                .symptom(runtime, format!("{with_request} a request that has {}", fault.conversation))
        };
        finding.evidence_of(self.evidence(&fault.failure))
    }
}

/// Whether it is Jinja2, which among the runtimes with llama.cpp inside only llama-cpp-python has.
pub(super) fn is_python(engine: &Engine) -> bool {
    !engine.has(Feature::AdaptsMessages)
}

fn has_tool_template(loaded: &Loaded, engine: &Engine) -> bool {
    if is_python(engine) {
        return false;
    }
    let Some(text) = loaded.template_at(TOOL_TEMPLATE) else { return false };
    loaded.outcomes(&text, engine).failure(Conversation::Plain).is_none_or(|failure| failure.cause != Cause::Syntax)
}

/// The source's template for `key`.
pub(super) fn source_template<'a>(cx: &Context<'a>, loaded: &Loaded, key: &str) -> Option<&'a Text> {
    let mut templates = cx.original(loaded)?.templates.iter();
    templates.find(|(name, _)| template_key(name) == key).map(|(_, text)| text)
}

/// What a repair may write under `key`: `template` or a proven rewrite of it, if every runtime asked about runs that.
///
/// The error continues a sentence about the template.
pub(super) fn installable(cx: &Context, loaded: &Loaded, key: &str, template: &Text) -> Result<Text, String> {
    let text = String::from_utf8_lossy(template.as_bytes());
    let is_used = key == CHAT_TEMPLATE || key == TOOL_TEMPLATE;
    if !is_used || text == "chatml" {
        return Ok(template.clone());
    }
    let engines = engines(cx);
    let Err(obstacle) = check_runs(cx, loaded, &engines, key, &text) else { return Ok(template.clone()) };
    match ggufix_chat::rewrite(&text, &engines, loaded.template_tokens()) {
        Some(rewrite) if check_runs(cx, loaded, &engines, key, &rewrite.source).is_ok() => Ok(rewrite.source.into()),
        _ => Err(obstacle),
    }
}

fn check_runs(cx: &Context, loaded: &Loaded, engines: &[&Engine], key: &str, text: &str) -> Result<(), String> {
    let key = if key == CHAT_TEMPLATE { CHAT_TEMPLATE } else { TOOL_TEMPLATE };
    let template = UsedTemplate { key, text: text.into(), is_for_tools: key == TOOL_TEMPLATE };
    if loses_question(cx, &template, &loaded.outcomes(text, Engine::newest())) {
        return Err("leaves out what the user says".into());
    }
    for engine in engines {
        if let Some(fault) = template.fault_in(loaded, engine) {
            return Err(format!("does not run in {}: {}", engine.name(), printable(&fault.failure)));
        }
        if let Some((_, failure)) = loaded.outcomes(text, engine).unchecked() {
            return Err(format!("cannot be checked: {}", printable(failure)));
        }
    }
    Ok(())
}

/// Whether a model that chats would not get the user's question from this template.
pub(super) fn loses_question(cx: &Context, template: &UsedTemplate, outcomes: &Outcomes) -> bool {
    // OuteTTS keeps its version in the place of a template, and other models than language models do not chat.
    let is_version = is_format_name(&template.text) && template.text.starts_with("outetts-");
    matches!(cx.kind, Kind::LanguageModel | Kind::Vocabulary) && !is_version && omits_question(outcomes)
}

/// Gives `finding` the repair that takes the source's template for `key`, or says why there is none.
pub(super) fn with_source_repair(
    cx: &Context,
    loaded: &Loaded,
    finding: Finding,
    key: &str,
    kind: RepairKind,
) -> Finding {
    let Some(theirs) = source_template(cx, loaded, key) else {
        let has_advice = finding.advice.is_some() || finding.severity == Severity::Note;
        return if has_advice { finding } else { finding.advice(GIVE_SOURCE) };
    };
    match installable(cx, loaded, key, theirs) {
        Ok(text) => {
            let how = if text == *theirs { "" } else { ", rewritten so that it runs" };
            finding.repair(kind, format!("take the source's template{how}"), [Edit::set_key(key, text)])
        }
        Err(obstacle) => finding.evidence(format!("the source's template is not taken, since it {obstacle}")),
    }
}

/// Makes the templates among `keys` fit to be written, or says which one is not.
pub(super) fn make_installable(cx: &Context, keys: &mut [Key]) -> Result<(), String> {
    // The templates are tried with the special tokens that the model is going to have.
    let mut editor = Editor::new(cx.model.clone());
    editor.apply_all(&Vec::from_iter(repairs::set_keys(keys.to_vec()))).map_err(|error| error.to_string())?;
    let Some(loaded) = &Loaded::of(editor.model(), cx.cache) else { return Ok(()) };
    for key in keys {
        let (Some(name), Some(template)) = (key.name.as_str(), key.value.as_text()) else { continue };
        let text = installable(cx, loaded, name, template);
        key.value = text.map_err(|obstacle| format!("the source's template is not taken, since it {obstacle}"))?.into();
    }
    Ok(())
}
