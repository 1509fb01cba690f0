use crate::model::{Part, Storage, keys};
use crate::rules::{Context, Found, NOTHING};
use crate::words::{number, quote_path};
use crate::{Finding, Severity};

rule! {
    /// The shards of a set do not belong together, or are out of order.
    ///
    /// Each shard states its number, the number of shards and the number of tensors in the set. They disagree when
    /// files were renamed, or when shards of two uploads were mixed. It is only a note where llama.cpp does not read
    /// the number in question and the tensors add up.
    ///
    /// Repair: none, because the weights may be those of different models.
    name: "shard-mismatch",
    family: Container,
    messages: ["invalid split file idx", "invalid split count", "corrupted model: * tensors expected", "missing key split.no", "key split.* has wrong type"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let files = &cx.model.files;
    if !matches!(files.storage, Storage::Shards | Storage::Joined) {
        return NOTHING;
    }
    let tensors: usize = files.parts.iter().map(|part| part.entries().len()).sum();
    let mut grave = Vec::new();
    let mut harmless = Vec::new();
    for (index, part) in files.parts.iter().enumerate() {
        let expected = [
            (keys::SPLIT_NO, index, "u16"),
            (keys::SPLIT_COUNT, files.parts.len(), "u16"),
            (keys::SPLIT_TENSORS, tensors, "i32"),
        ];
        for (key, expected, ty) in expected {
            let is_read = index == 0 || key == keys::SPLIT_NO;
            if !is_read {
                harmless.extend(disagreement(part, key, expected, None));
            } else if files.storage == Storage::Shards {
                grave.extend(disagreement(part, key, expected, Some(ty)));
            } else {
                grave.extend(disagreement(part, key, expected, None));
            }
        }
    }
    let severity = match (&grave[..], &harmless[..]) {
        ([], []) => return NOTHING,
        ([], _) => Severity::Note,
        _ => Severity::Error,
    };
    let finding = Finding::new(severity, "the shards do not agree with their names or with each other")
        .evidence_of(grave.into_iter().chain(harmless))
        .advice("download the whole set again, from one upload, and keep the published names");
    Ok(vec![if severity == Severity::Error { finding.hides_everything() } else { finding }])
}

/// How `key` differs from the `expected` number, or from the type `ty` where that matters.
fn disagreement(part: &Part, key: &str, expected: usize, ty: Option<&str>) -> Option<String> {
    let file = quote_path(&part.path);
    match part.parsed.header.get(key) {
        None => Some(format!("{file} has no {key}")),
        Some(value) if value.as_u64() != Some(expected as u64) => {
            Some(format!("{file} has {key} = {value}, but the files make it {}", number(expected)))
        }
        Some(value) => {
            ty.filter(|&ty| ty != value.ty().name()).map(|ty| format!("{file} has {key} as {}, not {ty}", value.ty()))
        }
    }
}
