use super::{Facts, ReleaseFinding, names, nothing_alone};
use crate::Finding;
use crate::words::count;

rule! {
    /// Models of a release do not say which model they were made from.
    ///
    /// With `general.base_model.*` or `general.source.*`, a user can find the original, for its licence or for
    /// `--source`. No runtime needs these keys, so this is reported only for a folder, a repository or several
    /// quantizations.
    ///
    /// Repair: none. Set the keys with `ggufix edit FOLDER --set`.
    name: "missing-base-model",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(models: &[&Facts]) -> Option<ReleaseFinding> {
    let lacking: Vec<&Facts> = models.iter().filter(|model| !model.has_base_model).copied().collect();
    if lacking.is_empty() {
        return None;
    }
    let finding = Finding::note(format!("no base model is named in {}", count(lacking.len(), "model")))
        .evidence(names(&lacking))
        .advice("use ggufix edit --set general.base_model.count=1 --set general.base_model.0.repo_url=URL");
    Some(ReleaseFinding::new(RULE, finding, &lacking))
}
