use ggufix_chat::Engine;
use ggufix_format::Text;

use super::different_template;
use super::templates::{self, TemplateFault, UsedTemplate};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::Loaded;
use crate::words::list;
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// A chat template uses a part of Jinja or Python that llama.cpp's own engine lacks.
    ///
    /// Templates are written for Jinja2. llama.cpp has less, and each build differs: `{% raw %}`, `('user',)` and
    /// `.find()` are examples. If that stops every chat, `llama-server` does not start, and this is an error. If it
    /// only stops tool calls or some other conversations, it is a warning. A missing filter, method or test that no
    /// sample conversation reaches is a note. llama-cpp-python has Jinja2, but before 0.3.24 not all that transformers
    /// adds to it.
    ///
    /// Repair, exact: the construct is replaced with an equivalent one, where there is one. The new template must give
    /// the same prompts as the old one in Jinja2, and those prompts in every runtime that was asked about. Otherwise,
    /// with `--source`, the source's template is a guess.
    name: "unsupported-template",
    family: Tokenizer,
    messages: [
        "Unknown statement: ",
        "Unknown (built-in) filter '*' for type",
        "Callee is not a function: got Undefined",
        "unknown escape character",
        "NotImplemented: ",
        "Unable to generate parser for this template",
    ],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut findings = Vec::new();
    for template in templates::used_templates(&loaded) {
        let faults = template.faults(cx, &loaded);
        if faults.is_empty() {
            findings.extend(unreached(cx, &loaded, &template));
        }
        for (fault, runtimes) in faults {
            if template.works_in_jinja(&loaded, &fault) {
                findings.push(judge(cx, &loaded, &template, &fault).only_for(&runtimes));
            }
        }
    }
    Ok(findings)
}

fn judge(cx: &Context, loaded: &Loaded, template: &UsedTemplate, fault: &TemplateFault) -> Finding {
    let engine = if fault.is_in_python { "llama-cpp-python's Jinja2" } else { "llama.cpp's engine" };
    let finding = template.finding(fault, &format!("uses what {engine} lacks")).hides([different_template::RULE]);
    if let Some(rewrite) = ggufix_chat::rewrite(&template.text, &templates::engines(cx), loaded.template_tokens()) {
        // The file's own template is better than the source's, as long as it can be made to run.
        if let Ok(text) = templates::installable(cx, loaded, template.key, &Text::from(rewrite.source)) {
            let noun = if rewrite.lines.len() == 1 { "line" } else { "lines" };
            let summary = format!("rewrite {noun} {}, which keeps every sample prompt", list(&rewrite.lines));
            return finding.exact(summary, [Edit::set_key(template.key, text)]);
        }
    }
    let runs_in =
        |runtime: Runtime| runtime.template_engines().iter().all(|it| template.fault_in(loaded, it).is_none());
    let advice = if fault.is_in_python && runs_in(Runtime::LLAMA_CPP_PYTHON) {
        "update llama-cpp-python: the newest release runs this template"
    } else if !fault.is_in_python && runs_in(Runtime::LLAMA_CPP) {
        "update llama.cpp: the newest build runs this template"
    } else {
        "change that line, and write the template back with `ggufix edit --set-file`"
    };
    templates::with_source_repair(cx, loaded, finding.advice(advice), template.key, RepairKind::Guess)
}

/// The note on something that the engines lack, in a branch that the common conversations do not take.
fn unreached(cx: &Context, loaded: &Loaded, template: &UsedTemplate) -> Option<Finding> {
    let missing_in = |engine: &&Engine| loaded.outcomes(&template.text, engine).missing_builtin().cloned();
    let mut runtimes = templates::template_runtimes(cx);
    runtimes.retain(|runtime| !runtime.is_llama_cpp_python());
    runtimes.retain(|runtime| runtime.template_engines().iter().all(|engine| missing_in(engine).is_some()));
    let failure = runtimes.first()?.template_engines().first().and_then(missing_in)?;
    let (title, line) = (template.title(), failure.line);
    let message = format!("{title} uses what llama.cpp's engine lacks on line {line}, which common chats do not reach");
    Some(Finding::note(message).evidence_of(template.evidence(&failure)).only_for(&runtimes))
}
