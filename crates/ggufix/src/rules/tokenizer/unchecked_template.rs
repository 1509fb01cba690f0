use super::templates::{self, UsedTemplate};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, printable};
use crate::{Finding, Runtime};

rule! {
    /// ggufix cannot tell whether the runtime runs the chat template.
    ///
    /// The template takes more time, memory or depth than ggufix allows. Or the runtime's own build of llama.cpp was
    /// not measured, and the builds before and after it disagree. That says nothing against the template, but the
    /// verdict is `unknown`.
    ///
    /// Repair: none is needed.
    name: "unchecked-template",
    family: Tokenizer,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.working_tokenizer() else { return NOTHING };
    let mut findings: Vec<Finding> = Vec::new();
    for template in templates::used_templates(&loaded) {
        for runtime in templates::template_runtimes(cx) {
            let Some(reason) = why_unchecked(&loaded, &template, runtime) else { continue };
            cx.skip(template.title());
            let finding = Finding::note(format!("{} is not checked", template.title())).evidence(reason);
            match findings
                .iter_mut()
                .find(|known| known.message == finding.message && known.evidence == finding.evidence)
            {
                Some(known) => known.runtimes.push(runtime),
                None => findings.push(finding.only_for(&[runtime]).leaves_verdict_open()),
            }
        }
    }
    Ok(findings)
}

fn why_unchecked(loaded: &Loaded, template: &UsedTemplate, runtime: Runtime) -> Option<String> {
    let engines = runtime.template_engines();
    for engine in engines.iter().filter(|engine| template.is_used_by(engine)) {
        if let Some((conversation, failure)) = loaded.outcomes(&template.text, engine).unchecked() {
            return Some(format!("with {conversation}, {}", printable(failure)));
        }
    }
    let running = engines.iter().find(|engine| template.fault_in(loaded, engine).is_none())?;
    let (failing, fault) = engines.iter().find_map(|engine| Some((engine, template.fault_in(loaded, engine)?)))?;
    let (running, failing) = (running.name(), failing.name());
    Some(format!("{runtime} lies between {running}, which runs it, and {failing}: {}", printable(&fault.failure)))
}
