use ggufix_format::TensorType;

use super::{Facts, ReleaseFinding, names, nothing_alone};
use crate::Finding;

rule! {
    /// The name of a file in a release says another quantization than the file holds.
    ///
    /// People choose a file by its name, and so do `llama-server -hf` and Ollama. The name is held against the types of
    /// the matrices in the blocks, and against `general.file_type`. It is not wrong for the embedding or some matrices
    /// to have another type, nor for rows that are too short for a type to get the one that `llama-quantize` falls back
    /// on. A publisher's own mix of many types only has to be about as large as its name says.
    ///
    /// Repair: none. Rename the file, or quantize it again.
    name: "wrong-quantization-name",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(model: &Facts) -> Option<ReleaseFinding> {
    let (label, _) = model.labels.last()?;
    let mut honest_file_type = None;
    if let Some((stated, true)) = model.file_type {
        honest_file_type = Some(stated);
    }
    // Mixes such as Q4_K_S and Q4_K_M have the same types, so only the key can tell them apart.
    let is_another_mix = honest_file_type.is_some_and(|stated| {
        let is_named = model.labels.iter().any(|(label, _)| label.quantization == Some(stated));
        label.is_exact() && !is_named && !model.is_custom_mix && stated.main_type != TensorType::MXFP4
    });
    let fits_tensors = model.labels.iter().any(|(_, fits)| *fits);
    if fits_tensors && !is_another_mix {
        return None;
    }
    let holds = honest_file_type.map_or("another quantization", |stated| stated.name);
    let mut finding = Finding::warning(format!("{} is named {}, but holds {holds}", names(&[model]), label.text))
        .evidence(format!("the matrices in its blocks are {}", model.matrix_types))
        .advice("rename the file, or quantize it again");
    if let Some((stated, _)) = model.file_type {
        finding = finding.evidence(format!("general.file_type is {}, which means {}", stated.id, stated.name));
    }
    Some(ReleaseFinding::new(RULE, finding, &[model]))
}
