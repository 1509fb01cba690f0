use super::{Facts, ReleaseFinding, names, nothing_alone};
use crate::Finding;
use crate::words::count;

rule! {
    /// Models of a release do not state their licence.
    ///
    /// A GGUF file is often passed on without its model card, so `general.license` is all that tells what may be done
    /// with it. No runtime needs the key, so this is reported only for a folder, a repository or several quantizations.
    ///
    /// Repair: none. Set the key with `ggufix edit FOLDER --set general.license=NAME`.
    name: "missing-license",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(models: &[&Facts]) -> Option<ReleaseFinding> {
    let lacking: Vec<&Facts> = models.iter().filter(|model| !model.has_license).copied().collect();
    if lacking.is_empty() {
        return None;
    }
    let finding = Finding::note(format!("no licence is stated in {}", count(lacking.len(), "model")))
        .evidence(names(&lacking))
        .advice("before you publish them, use ggufix edit --set general.license=NAME");
    Some(ReleaseFinding::new(RULE, finding, &lacking))
}
