use super::differences::Differences;
use super::{Facts, ReleaseFinding, nothing_alone};

rule! {
    /// The quantizations of a release do not all have the same tokenizer.
    ///
    /// This happens when a correction, such as another end token, reached only some of the files. Every `tokenizer.*`
    /// key except the templates is compared. Files count as quantizations of one model if they lie in one folder, and
    /// their names differ only in a word such as `Q4_K_M`.
    ///
    /// Repair: none, since the newer file may be the right one or the wrong one. `ggufix edit FOLDER --copy-keys`
    /// gives all files the keys of the one that you choose.
    name: "mixed-tokenizers",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(models: &[&Facts]) -> Option<ReleaseFinding> {
    let differences = Differences::find(models, |model| &model.tokenizer)?;
    Some(differences.finding(RULE, "tokenizer", "use ggufix edit --copy-keys 'tokenizer.*' --source RIGHT.gguf"))
}
