use ggufix_format::Escaped;
use ggufix_profile::{Encoder, ProjectorProfile};

use super::{Case, for_each_build};
use crate::Finding;
use crate::words::suggestion;

rule! {
    /// llama.cpp does not know the type of a projector.
    ///
    /// The projector was made for a newer llama.cpp or for a fork, or its type has since been renamed.
    ///
    /// Repair: none. Use the build that the projector was published for, or convert it again with yours.
    name: "unknown-projector-type",
    family: Role,
    messages: ["unknown projector type", "unknown vision projector type"],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let unknown = case.assessment.encoders.iter().filter(|encoder| !encoder.is_known);
    unknown.filter_map(|encoder| describe(case, encoder)).collect()
}

fn describe(case: &Case, encoder: &Encoder) -> Option<Finding> {
    let name = encoder.projector_type.as_deref()?;
    let shown = Escaped(name.as_bytes());
    if case.assessment.profile.knows_type(name) {
        let medium = encoder.medium.name();
        let finding = Finding::error(format!("llama.cpp has no {medium} projector of the type \"{shown}\""));
        return Some(finding.evidence("it knows this type for another medium").advice("convert the projector again"));
    }
    let finding = Finding::error(format!("llama.cpp does not know the projector type \"{shown}\""))
        .llama_says(format!("unknown projector type: {shown}"));
    Some(match ProjectorProfile::all().find(|profile| profile.knows_type(name)) {
        Some(other) => finding
            .evidence(format!("{} knows this type", other.runtime()))
            .advice("use that build, or convert the projector again with the llama.cpp that you run"),
        None => {
            let nearest = suggestion(name, case.assessment.profile.types(encoder.medium));
            finding
                .evidence(format!("no build that ggufix has measured knows it{nearest}"))
                .advice("it needs a newer llama.cpp or a fork; the page that it was published on should say which")
        }
    })
}
