use ggufix_chat::Cause;

use super::templates::{self, TemplateFault, UsedTemplate};
use super::{different_template, missing_generation_prompt};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::Loaded;
use crate::{Finding, RepairKind};

rule! {
    /// A chat template fails in llama.cpp, and in Jinja2 too.
    ///
    /// It was cut short or edited by hand, or it refuses even a plain question. The model itself loads. If the fault
    /// stops every chat, `llama-server` and `llama-cli` do not start, and this is an error. If it only stops tool calls
    /// or some other conversations, it is a warning.
    ///
    /// Repair, exact, with `--source`: the source's template is written, if the runtimes can run it.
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

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut findings = Vec::new();
    for template in templates::used_templates(&loaded) {
        for (fault, runtimes) in template.faults(cx, &loaded) {
            if !template.works_in_jinja(&loaded, &fault) {
                findings.push(judge(cx, &loaded, &template, &fault).only_for(&runtimes));
            }
        }
    }
    Ok(findings)
}

fn judge(cx: &Context, loaded: &Loaded, template: &UsedTemplate, fault: &TemplateFault) -> Finding {
    let cause = match fault.failure.cause {
        Cause::Syntax => "has a syntax error".into(),
        Cause::Refused => format!("refuses {}", fault.conversation),
        _ => "has an error".into(),
    };
    let finding = template.finding(fault, &cause).hides([different_template::RULE, missing_generation_prompt::RULE]);
    // A template that fails only at times may be one that the publisher changed on purpose.
    let kind =
        if fault.is_fatal || fault.failure.cause == Cause::Syntax { RepairKind::Exact } else { RepairKind::Guess };
    templates::with_source_repair(cx, loaded, finding, template.key, kind)
}
