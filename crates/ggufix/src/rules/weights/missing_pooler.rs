use super::repairs::with_restoration;
use crate::rules::{Context, Found, NOTHING};
use crate::weights::POOLER;
use crate::{Finding, Runtime};

rule! {
    /// A BERT reranker lacks its pooler, the dense layer that its classifier was trained on.
    ///
    /// The official converter drops `pooler.dense`, which embedders do not need. A cross-encoder such as
    /// `cross-encoder/ms-marco-MiniLM-L6-v2` then gives nearly the same small score to every passage. llama.cpp does use
    /// the layer if the file has it as `cls.weight` and `cls.bias`.
    ///
    /// Repair, exact with `--source`: the pooler is taken from the original. Scores still differ from those of
    /// transformers, because llama.cpp gives every token the type 0, where transformers gives the passage the type 1.
    /// Passages with similar scores may therefore change places.
    name: "missing-pooler",
    family: Weights,
    messages: [],
    check: check,
}

fn check(cx: &Context) -> Found {
    let has = |name: &str| cx.model.tensor(name).is_some();
    let [weight, _] = POOLER.map(|(name, _)| name);
    let absent: Vec<String> = POOLER.iter().filter(|(name, _)| !has(name)).map(|(name, _)| (*name).into()).collect();
    if cx.model.architecture() != Some("bert") || !has("cls.output.weight") || absent.is_empty() {
        return NOTHING;
    }
    let inspection = cx.comparison()?;
    let is_in_source = match inspection.usable_original() {
        // Another GGUF file may have lost it in the same way.
        Some(original) if original.gguf.is_none() && !inspection.is_of_other_weights() => {
            if absent.iter().any(|name| original.weights(name).is_none()) {
                return NOTHING;
            }
            true
        }
        Some(original) => absent.iter().all(|name| original.weights(name).is_some()),
        None => false,
    };
    if has(weight) && !is_in_source {
        return NOTHING;
    }
    let finding = Finding::warning("the reranker has lost its pooler")
        .evidence(format!("it has cls.output.weight, and lacks {}", absent.join(" and ")))
        .symptom(Runtime::LLAMA_CPP, "runs the classifier on the wrong input, so its scores mean little");
    if !is_in_source {
        return Ok(vec![finding.advice("give the original checkpoint with --source, to take pooler.dense from it")]);
    }
    let remark =
        "even with the pooler, scores differ from those of transformers, since llama.cpp gives all tokens type 0";
    Ok(vec![with_restoration(cx, &inspection, finding.advice(remark), &absent)])
}
