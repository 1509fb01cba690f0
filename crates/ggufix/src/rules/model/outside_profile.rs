use super::case::{Case, judge_running};
use crate::Finding;

rule! {
    /// The model uses something that the profile of llama.cpp does not cover, so the verdict is `unknown`.
    ///
    /// Profiles are measured on small made-up models. Where none of those had a feature, or they ran only now and
    /// then, ggufix says so and does not guess. It found no fault in the file.
    ///
    /// Repair: none is needed.
    name: "outside-profile",
    family: Model,
    messages: [],
    check: |cx| judge_running(cx, find),
}

/// The profiles' term for a draft that was split off its model.
const ONLY_MTP: &str = "only_mtp_blocks";

fn find(case: &Case) -> Option<Finding> {
    let doubts = &case.assessment.doubts;
    if doubts.is_empty() {
        return None;
    }
    let architecture = case.architecture();
    if doubts.iter().any(|doubt| doubt.ends_with(ONLY_MTP)) {
        let finding =
            Finding::note("the file has only the blocks for multi-token prediction, and is not a whole model")
                .evidence(format!("llama.cpp was not seen to load such a draft of a {architecture} model"))
                .advice("try it as --model-draft of llama-server, beside the model that it was made with");
        return Some(finding);
    }
    let finding = Finding::note(format!("ggufix cannot tell whether llama.cpp runs this {architecture} model"))
        .evidence_of(doubts.iter().map(|doubt| format!("the profile does not cover {doubt}")));
    Some(finding)
}
