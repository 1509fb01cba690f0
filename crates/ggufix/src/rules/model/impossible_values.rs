use ggufix_profile::{Fault, Stage};

use super::case::{Case, explain_faults};
use super::requirements::in_words;
use crate::words::list;
use crate::{Finding, Runtime};

rule! {
    /// Keys have values that llama.cpp cannot work with.
    ///
    /// A model may use more experts than it has, or have a number of heads that is no multiple of its KV heads. Some
    /// of these load, and abort at the first token. The finding says what is at odds, and gives the keys.
    ///
    /// Repair: none, since the tensors do not tell which key is wrong. With `--source`, `contradicted-key` takes the
    /// values from there.
    name: "impossible-values",
    family: Model,
    messages: [
        "GGML_ASSERT(hparams.n_expert",
        "GGML_ASSERT(n_expert_used",
        "GGML_ASSERT(hparams.rope_scaling_type_train",
        "cannot have zero experts",
        "n_expert* must be > 0",
        "invalid n_rot",
        "needs to define token type count",
        "GGML_ASSERT(ggml_can_mul_mat",
        "GGML_ASSERT(n_embd_head ==",
        "Floating point exception",
    ],
    check: |cx| explain_faults(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    let loads = !case.faults().iter().any(|fault| matches!(fault, Fault::Values { stage: Stage::Load, .. }));
    let judge = |fault: &Fault| {
        let Fault::Values { condition, keys, says, stage } = fault else { return None };
        let absent: Vec<&String> = keys.iter().filter(|key| case.model.get(key).is_none()).collect();
        let requirement = format!("{} models require {condition}", case.architecture());
        let finding =
            Finding::error(in_words(condition).unwrap_or_else(|| format!("the keys are at odds: {requirement}")))
                .evidence_of(Some(case.values_of(keys)).filter(|values| !values.is_empty()))
                .evidence_of((!absent.is_empty()).then(|| format!("absent: {}", list(absent))))
                .advice("give --source the model's config.json, or correct the key with `ggufix edit --set`");
        match stage {
            Stage::Load => Some(finding.llama_says(says)),
            Stage::Compute => {
                loads.then(|| finding.symptom(Runtime::LLAMA_CPP, format!("loads it, then aborts: \"{says}\"")))
            }
        }
    };
    case.faults().iter().filter_map(judge).collect()
}
