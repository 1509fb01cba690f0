use ggufix_format::{Key, Value};

use super::{different_template, for_llama};
use crate::model::keys::CHAT_TEMPLATE;
use crate::rules::{Context, Found, NOTHING};
use crate::source::template_key;
use crate::tokenizer::Loaded;
use crate::{Edit, Finding};

rule! {
    /// A chat template is no valid Jinja.
    ///
    /// It was cut short or edited by hand. The model itself loads, but `llama-server` and `llama-cli` do not start with
    /// it. A broken template other than the default one is ignored, which loses tool calls. A construct that ggufix's
    /// own engine lacks is never reported here.
    ///
    /// Repair, exact, with `--source`: the source's template is written.
    name: "broken-template",
    family: Tokenizer,
    messages: [
        "failed to initialize chat template",
        "chat template parsing error",
        "failed to parse chat template",
        "failed to parse tool use chat template",
        "Parser Error: ",
        "TemplateSyntaxError",
    ],
    check: check,
}

/// A file has a few; each takes time to try.
const MAX_TEMPLATES: usize = 8;

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let is_template = |key: &&Key| {
        key.name.strip_prefix(CHAT_TEMPLATE.as_bytes()).is_some_and(|rest| matches!(rest, [] | [b'.', ..]))
    };
    let templates = cx.model.keys().iter().filter(is_template).take(MAX_TEMPLATES);
    for_llama(templates.filter_map(|key| judge(cx, &loaded, key)))
}

fn judge(cx: &Context, loaded: &Loaded, key: &Key) -> Option<Finding> {
    let (template, is_default) = (key.value.as_text()?, key.name == CHAT_TEMPLATE);
    let trial = if is_default { loaded.trial()? } else { loaded.try_template(template).into() };
    let (line, what) = trial.syntax_error()?;
    let finding = match is_default {
        true => Finding::error(format!("the chat template has a syntax error on line {line}"))
            .llama_says("failed to initialize chat template"),
        false => Finding::warning(format!("the template {} has a syntax error on line {line}", key.name)),
    };
    let text = template.split(|&byte| byte == b'\n').nth(line.saturating_sub(1)).map(<[u8]>::trim_ascii);
    let finding = finding
        .evidence(what)
        .evidence_of(text.map(|text| format!("line {line} is {}", Value::String(text.into()))))
        .only_for(crate::Runtime::builds())
        .hides([different_template::RULE]);

    let mut templates = cx.original(loaded).into_iter().flat_map(|original| &original.templates);
    Some(match templates.find(|(name, _)| key.name == *template_key(name)) {
        Some((_, theirs)) if loaded.try_template(theirs).syntax_error().is_none() => {
            finding.exact("take the source's template", [Edit::set_key(&key.name, theirs.clone())])
        }
        Some(_) => finding.evidence("the source's template is broken too"),
        None => finding.advice("give --source the model's tokenizer_config.json or chat_template.jinja"),
    })
}
