use ggufix_format::Escaped;

use super::{only_needs_a_newer_build, symptom_of};
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::projector::ProjectorAssessment;
use crate::{Finding, Kind, Runtime};

rule! {
    /// A projector suits the newest llama.cpp, and not the older build that was asked about.
    ///
    /// New types of projector appear almost every week. Programs that embed llama.cpp are often months behind it, and
    /// report such a file as if it were broken.
    ///
    /// Repair: none. The file is sound; update llama.cpp, or the program that embeds it.
    name: "projector-too-new",
    family: Role,
    messages: ["unknown projector type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.kind != Kind::Projector {
        return NOTHING;
    }
    Ok(cx.runtimes.iter().filter_map(|&runtime| judge(cx, runtime)).collect())
}

fn judge(cx: &Context, runtime: Runtime) -> Option<Finding> {
    if !only_needs_a_newer_build(runtime, cx.model) {
        return None;
    }
    let assessment = ProjectorAssessment::of(runtime, cx.model)?;
    if !assessment.fails() {
        return None;
    }
    let unknown = assessment.encoders.iter().find(|encoder| !encoder.is_known);
    let first_fault = assessment.encoders.iter().flat_map(|encoder| &encoder.judgement.faults).next();
    let finding = Finding::error(format!("the projector needs a newer llama.cpp than {runtime}"));
    let finding = if let Some(name) = unknown.and_then(|encoder| encoder.projector_type.as_deref()) {
        let name = Escaped(name.as_bytes());
        finding
            .evidence(format!("the newest build knows the type \"{name}\", and this one does not"))
            .symptom(runtime, format!("\"unknown projector type: {name}\""))
    } else {
        let symptom = first_fault.map_or_else(|| "refuses the projector".to_owned(), symptom_of);
        finding.evidence("the newest build reads this type of projector differently").symptom(runtime, symptom)
    };
    Some(finding.advice("update llama.cpp, or the program that embeds it").only_for(&[runtime]))
}
