use crate::model::Storage;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list, quote_path};
use crate::{Edit, Finding};

rule! {
    /// The file is one of several plain byte slices of a model.
    ///
    /// Names that end in `.part1of2` or `-split-a` come from cutting a file at arbitrary bytes, to pass an upload
    /// limit. They are not shards, and no runtime reads them.
    ///
    /// Repair, exact: the slices are joined, if all are in the folder.
    name: "byte-slices",
    family: Container,
    messages: ["data is not within the file bounds", "invalid magic"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let files = &cx.model.files;
    if files.storage != Storage::Slices {
        return NOTHING;
    }
    let finding = if files.missing.is_empty() {
        Finding::error(format!(
            "the model is cut into {}, which must be joined",
            count(files.paths.len(), "byte slice")
        ))
        .evidence(list(files.paths.iter().map(|path| quote_path(path))))
        .exact("join the slices in order", [Edit::Repack])
    } else {
        Finding::error(format!(
            "the model is cut into byte slices, with {} missing",
            count(files.missing.len(), "slice")
        ))
        .evidence_of(files.missing.iter().map(|path| format!("{} is not there", quote_path(path))))
        .advice("download every part into the same folder; `ggufix fix` then joins them")
        .hides_everything()
    };
    Ok(vec![finding.llama_says("data is not within the file bounds, model is corrupted or incomplete")])
}
