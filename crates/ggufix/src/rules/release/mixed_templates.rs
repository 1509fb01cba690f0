use super::differences::Differences;
use super::{Facts, ReleaseFinding, nothing_alone};

rule! {
    /// The quantizations of a release do not all have the same chat template.
    ///
    /// A template is often corrected after the first upload, and then only in some of the files. Users of the others
    /// keep the fault. The default template and all named ones are compared.
    ///
    /// Repair: none, since only the publisher knows which is right. `ggufix edit FOLDER --chat-template-file` gives all
    /// files the same.
    name: "mixed-templates",
    family: Release,
    messages: [],
    check: nothing_alone,
}

pub(super) fn find(models: &[&Facts]) -> Option<ReleaseFinding> {
    let differences = Differences::find(models, |model| &model.templates)?;
    Some(differences.finding(RULE, "chat template", "use ggufix edit FOLDER --in-place --chat-template-file FILE"))
}
