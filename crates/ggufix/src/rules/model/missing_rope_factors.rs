use super::case::{Case, judge_running};
use crate::{Finding, Runtime};

rule! {
    /// `--source` scales RoPE by a table of factors, and the file has no such tensor.
    ///
    /// Llama 3.1 and later keep the table in `rope_freqs.weight`, and long-context Phi models in
    /// `rope_factors_long.weight`. Files that were converted before llama.cpp knew of them run, and fall apart past
    /// the original context.
    ///
    /// Repair: none. Convert the model again.
    name: "missing-rope-factors",
    family: Model,
    messages: [],
    check: |cx| judge_running(cx, find),
}

/// Each table, with the kinds of scaling in `config.json` that need it.
const TABLES: [(&str, &[&str]); 2] =
    [("rope_freqs.weight", &["llama3"]), ("rope_factors_long.weight", &["longrope", "su"])];

fn find(case: &Case) -> Option<Finding> {
    let original = case.original.as_ref()?;
    let kind = original.settings.and_then(|settings| settings.rope_type());
    let (table, _) = TABLES.iter().find(|(table, kinds)| {
        kind.is_some_and(|kind| kinds.contains(&kind)) || original.gguf.is_some_and(|gguf| gguf.tensor(table).is_some())
    })?;
    if case.model.tensor(table).is_some() || !case.assessment.architecture.knows_tensor(table) {
        return None;
    }
    Some(
        Finding::warning(format!("{table} is missing, and the source scales RoPE by it"))
            .symptom(Runtime::LLAMA_CPP, "runs it unscaled, and falls apart on long text")
            .advice("convert the model again, with a current converter"),
    )
}
