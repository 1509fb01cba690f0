use ggufix_profile::{Fault, Stage};

use super::case::{Case, explain_faults};
use super::requirements::in_words;
use super::values::WITHOUT_TENSORS;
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
    let mut findings = Vec::new();
    for fault in case.faults() {
        let Fault::Values { condition, keys, says, stage } = fault else { continue };
        let finding = describe(case, condition, keys);
        if *stage == Stage::Load {
            findings.push(finding.llama_says(says));
        } else if loads {
            findings.push(finding.symptom(Runtime::LLAMA_CPP, format!("loads it, then aborts: \"{says}\"")));
        }
    }
    findings
}

fn describe(case: &Case, condition: &str, keys: &[String]) -> Finding {
    let message = in_words(condition)
        .unwrap_or_else(|| format!("the keys are at odds: {} models require {condition}", case.architecture()));
    let mut finding = Finding::error(message);
    let stated = case.values_of(keys);
    if !stated.is_empty() {
        finding = finding.evidence(stated);
    }
    let absent: Vec<&String> = keys.iter().filter(|key| case.model.get(key).is_none()).collect();
    if !absent.is_empty() {
        finding = finding.evidence(format!("absent: {}", list(&absent)));
    }
    let tensors: Vec<&str> = absent.iter().flat_map(|key| case.absent_tensors_behind(key)).collect();
    if !tensors.is_empty() {
        return finding.evidence(format!("the file also lacks {}", list(tensors))).advice(WITHOUT_TENSORS);
    }
    finding.advice("give --source the model's config.json, or correct the key with `ggufix edit --set`")
}
