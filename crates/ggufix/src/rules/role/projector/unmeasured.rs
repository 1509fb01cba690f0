use super::{Case, for_each_build};
use crate::rules::{Context, Found};
use crate::runtime::projector::ProjectorAssessment;
use crate::{Finding, Kind, Runtime};

rule! {
    /// A projector uses something that ggufix has not measured, so the verdict is `unknown`.
    ///
    /// The profiles of projectors are measured on small made-up files. Where none of those had a type or a tensor,
    /// ggufix says so and does not guess. Ollama mends some old projectors as it loads them, so a projector that
    /// llama.cpp refuses is also `unknown` for Ollama.
    ///
    /// Repair: none is needed.
    name: "unmeasured-projector",
    family: Role,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let mut findings = for_each_build(cx, find)?;
    let asks_for_ollama = cx.kind == Kind::Projector && cx.runtimes.contains(&Runtime::OLLAMA);
    if asks_for_ollama && ProjectorAssessment::of(Runtime::OLLAMA, cx.model).is_some_and(|found| found.fails()) {
        let finding = Finding::note("ggufix cannot tell whether Ollama runs this projector")
            .evidence("llama.cpp does not run it, but Ollama mends some old projectors as it loads them")
            .advice("check it with `--for llama.cpp` to see what is wrong");
        findings.push(finding.only_for(&[Runtime::OLLAMA]));
    }
    Ok(findings)
}

fn find(case: &Case) -> Vec<Finding> {
    if case.assessment.fails() || case.assessment.doubts().next().is_none() {
        return Vec::new();
    }
    let evidence = case.assessment.doubts().map(|doubt| format!("the profile does not cover {doubt}"));
    vec![Finding::note("ggufix cannot tell whether llama.cpp runs this projector").evidence_of(evidence)]
}
