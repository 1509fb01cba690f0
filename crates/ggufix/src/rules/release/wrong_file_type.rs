use super::{Facts, ReleaseFinding, names, nothing_alone};
use crate::Finding;
use crate::words::quote_path;

rule! {
    /// `general.file_type` of a file in a release names a quantization that its tensors do not have.
    ///
    /// The model runs, because each tensor states its own type. But llama.cpp, Ollama and the Hub show this key as the
    /// quantization. It goes stale when a script changes the types of tensors and copies the keys.
    ///
    /// Repair: none, since several mixes have the same types. If the name of the file agrees with the tensors, the
    /// advice gives the value for `ggufix edit --set`.
    name: "wrong-file-type",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(model: &Facts) -> Option<ReleaseFinding> {
    let Some((stated, false)) = model.file_type else { return None };
    let mut honest_labels = model.labels.iter().filter(|(label, fits)| *fits && label.is_exact());
    let change = match honest_labels.next_back().and_then(|(label, _)| label.quantization) {
        Some(named) => format!("--set general.file_type={}", named.id),
        None => "--remove general.file_type".into(),
    };
    let message =
        format!("general.file_type of {} says {}, but the tensors do not agree", names(&[model]), stated.name);
    let finding = Finding::warning(message)
        .evidence(format!("the matrices in its blocks are {}", model.matrix_types))
        .advice(format!("ggufix edit {} --in-place {change}", quote_path(&model.path)));
    Some(ReleaseFinding::new(RULE, finding, &[model]))
}
