use crate::Finding;
use crate::model::{Storage, keys};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{count, list, number, quote_path};

rule! {
    /// The model is a set of shards, and some are not there.
    ///
    /// Runtimes find shards by name: `NAME-00001-of-00003.gguf` and so on, all in one folder. A shard that was
    /// renamed has lost its set.
    ///
    /// Repair: none. The finding lists what to download or rename.
    name: "missing-shard",
    family: Container,
    messages: ["failed to load GGUF split from", "invalid split file"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let files = &cx.model.files;
    let stated = files.first().number(keys::SPLIT_COUNT).unwrap_or(1);
    let finding = match (files.storage, files.missing.first()) {
        (Storage::Shards, Some(first)) => {
            let all = files.missing.len() + files.parts.len();
            Finding::error(format!("{} of {} missing", number(files.missing.len()), count(all, "shard")))
                .evidence_of(files.missing.iter().map(|path| format!("{} is not there", quote_path(path))))
                .llama_says(format!("failed to load GGUF split from {}", quote_path(first)))
                .advice("download every shard into the same folder, under its published name")
        }
        (Storage::Single | Storage::Slices | Storage::Joined, None) if !files.is_whole() => {
            let present: Vec<u64> =
                files.parts.iter().filter_map(|part| part.number(keys::SPLIT_NO)?.checked_add(1)).collect();
            let finding = Finding::error(format!("the file holds only shard {} of {stated}", list(&present)));
            let name = format!("NAME-{:05}-of-{stated:05}.gguf", present.first().unwrap_or(&1));
            finding.llama_says("invalid split file name").advice(match files.storage {
                Storage::Joined => {
                    "it was joined with cat from too few shards; use the original shards as they are".into()
                }
                _ => format!("shards are found by name: call it {name} again, and put the others beside it"),
            })
        }
        _ => return NOTHING,
    };
    Ok(vec![finding.hides_everything()])
}
