use super::differences::Differences;
use super::{Facts, ReleaseFinding, nothing_alone};

rule! {
    /// The quantizations of a release differ in their architecture, its settings, or their tensors.
    ///
    /// Quantizing changes only the types of tensors. A file with another context length, RoPE base or number of
    /// weights was made from another conversion, or from another model. A key that llama.cpp works out by itself, such
    /// as `vocab_size`, may be absent from some files.
    ///
    /// Repair: none. Quantize all files from one conversion, or correct the key with `ggufix edit FOLDER --set`.
    name: "mixed-sizes",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(models: &[&Facts]) -> Option<ReleaseFinding> {
    let differences = Differences::find(models, |model| &model.sizes)?;
    Some(differences.finding(RULE, "sizes and settings", "quantize all from one conversion, or use ggufix edit --set"))
}
