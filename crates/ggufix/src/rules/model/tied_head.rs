use super::case::{Case, explain_faults, judge_running};
use super::original::Original;
use super::{misnamed_tensor, missing_tensor, unread_tensor};
use crate::rules::{Context, Found};
use crate::{Edit, Finding, RepairKind, Runtime};

rule! {
    /// Of the embedding and the output layer, the file has only one, and it is the wrong one or not enough.
    ///
    /// Many models use one matrix for both. llama.cpp wants it as `token_embd.weight`, and some exporters keep only
    /// `output.weight`. The other way round nothing fails: where `output.weight` is absent llama.cpp takes the
    /// embedding, and if the model was not trained so it writes nonsense. That shows only with `--source`.
    ///
    /// Repair, a guess: `output.weight` is renamed. It is exact if `--source` says that the two are tied, and
    /// declined if it says that they are not.
    name: "tied-head",
    family: Model,
    messages: ["missing tensor 'token_embd.weight'", "tensor 'token_embd.weight' not found"],
    check: check,
}

const EMBEDDING: &str = "token_embd.weight";
const HEAD: &str = "output.weight";

fn check(cx: &Context) -> Found {
    Ok([explain_faults(cx, without_embedding)?, judge_running(cx, without_head)?].concat())
}

fn without_embedding(case: &Case) -> Option<Finding> {
    case.missing().find(|(name, _)| *name == EMBEDDING)?;
    let edits = [Edit::RenameTensors([(HEAD.into(), EMBEDDING.into())].into())];
    if !case.improves(&edits) {
        return None;
    }
    let (kind, evidence) = match case.original.as_ref().and_then(Original::is_tied) {
        Some(false) => return None,
        Some(true) => (RepairKind::Exact, "the source says that the two are one matrix"),
        None => (RepairKind::Guess, "the two are one matrix in many models; --source would tell"),
    };
    let finding = Finding::error(format!("{EMBEDDING} is missing, and {HEAD} has its shape"))
        .evidence(evidence)
        .llama_says(format!("missing tensor '{EMBEDDING}'"))
        .hides([misnamed_tensor::RULE, missing_tensor::RULE, unread_tensor::RULE]);
    Some(finding.repair(kind, format!("rename {HEAD} to {EMBEDDING}"), edits))
}

fn without_head(case: &Case) -> Option<Finding> {
    let original = case.original.as_ref()?;
    // An embedding model or a reranker has no use for the head of the model that it was made from.
    let writes_text = case.model.get_own("pooling_type").is_none()
        && original
            .settings
            .is_none_or(|it| it.get("architectures").is_some_and(|it| it.to_string().contains("ForCausalLM")));
    let is_lost = original.is_tied() == Some(false) && case.assessment.architecture.knows_tensor(HEAD);
    (is_lost && writes_text && case.model.tensor(HEAD).is_none()).then(|| {
        Finding::warning(format!("{HEAD} is missing, and the source says that it is not the embedding"))
            .symptom(Runtime::LLAMA_CPP, "takes the embedding for the output layer, and writes nonsense")
            .advice("convert the model again, from a checkpoint with lm_head.weight")
    })
}
