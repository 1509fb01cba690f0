use ggufix_profile::Build;

use crate::rules::tokenizer::templates;
use crate::rules::{Context, Found};
use crate::runtime::projector::ProjectorAssessment;
use crate::runtime::{Engine, Place};
use crate::{Finding, Kind, Runtime};

rule! {
    /// The build that was asked about was not measured for what this file needs, so the verdict is `unknown`.
    ///
    /// A build that was not measured is judged by the measured ones on each side of it. They may disagree, or the build
    /// may be older than all of them. Projectors and template engines were measured in fewer builds than models were.
    ///
    /// Repair: none is needed. Use a build that is known to run the file, or try it.
    name: "unmeasured-build",
    family: Model,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut findings = Vec::new();
    let mut without_engine = Vec::new();
    for &runtime in cx.runtimes {
        let Some(span) = runtime.span() else { continue };
        match span.place {
            Place::BeforeAll => findings.push(older_than_all(runtime)),
            Place::AfterAll => cx.skip(format!("what has changed since llama.cpp {}", Build::NEWEST)),
            Place::Within => {}
        }
        if cx.kind == Kind::Projector && ProjectorAssessment::of(runtime, cx.model).is_none() {
            let measured = crate::words::list(Runtime::with_whole_profile());
            let finding = Finding::note(format!("ggufix cannot tell whether {runtime} runs this projector"))
                .evidence(format!("projectors were measured only in {measured}"));
            findings.push(finding.only_for(&[runtime]).leaves_verdict_open());
        }
        if runtime.engine == Engine::LlamaCpp && runtime.template_engines().is_empty() {
            without_engine.push(runtime);
        }
    }
    findings.extend(unmeasured_template_engine(cx, &without_engine));
    Ok(findings)
}

fn older_than_all(runtime: Runtime) -> Finding {
    let oldest = Build::oldest();
    Finding::note(format!("{runtime} is older than every measured build"))
        .evidence(format!("it is judged by the oldest, {oldest} of {}, and may lack more", oldest.month()))
        .only_for(&[runtime])
        .leaves_verdict_open()
}

/// A template that stops the oldest measured engine is likely to trouble the older ones too.
fn unmeasured_template_engine(cx: &Context, runtimes: &[Runtime]) -> Option<Finding> {
    let reference = Runtime::of_build(runtimes.first()?.measured_build()?.reference());
    let loaded = cx.working_tokenizer()?;
    let template = templates::used_templates(&loaded).into_iter().next()?;
    cx.skip(template.title());
    let mut faults = reference.template_engines().into_iter().filter_map(|engine| template.fault_in(&loaded, engine));
    let fault = faults.find(|fault| fault.is_fatal)?;
    let finding = Finding::note(format!("{} stops {reference}, and older engines were not measured", template.title()))
        .evidence_of(template.evidence(&fault.failure));
    Some(finding.only_for(runtimes).leaves_verdict_open())
}
