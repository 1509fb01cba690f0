//! Messages whose meaning depends on the names and numbers in them, or on the rest of the log.

mod header;
mod images;
mod names;

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::Regex;

use super::cause::{Blame, Cause, Weight};
use super::dump::Dump;
use super::facts::{Facts, regex};
use super::matcher::Hit;

const UPDATE: &str = "Update llama.cpp, or the program that is built on it.";
const LET_THE_FILE_DECIDE: &str = "`ggufix explain` with --model and the file decides.";

/// What a reader has to go by.
struct Clue<'a> {
    /// The first group of the reader's pattern. It holds only characters that are safe to print.
    name: &'a str,
    /// The second group, if the pattern has one.
    numbers: &'a str,
    facts: &'a Facts<'a>,
    dump: &'a Dump,
    /// What the message means by its words alone.
    likeliest: &'a Cause,
}

type Reader = fn(&Clue) -> Option<Cause>;

/// In a pattern, `<NAME>` stands for a name with whatever quotes it has, and a space for any spacing or none.
const READERS: &[(&str, Reader)] = &[
    ("(?:unknown|unsupported) (?:model )?architecture:?<NAME>", names::architecture),
    ("unknown pre-tokenizer type:<NAME>", names::pre_tokenizer),
    ("unknown projector type:<NAME>", names::projector_type),
    (r"invalid ggml type (\d{1,9})", names::tensor_type),
    (r"unknown dtype for tensor (\d{1,9})", names::type_in_own_reader),
    (r"(\d{1,9})\)? is not a valid GGMLQuantizationType", names::type_in_own_reader),
    (r"failed to open (?:GGUF file ')?([A-Za-z]):[\\/].*[^\x00-\x7f]", names::path_beyond_ascii),
    (r"failed to open .*-(\d{5})-of-\d{5}\.gguf", missing_shard),
    ("key not found in model:<NAME>", header::missing_key),
    ("missing tensor<NAME>", header::missing_tensor),
    ("(?:check_tensor_dims|create_tensor): tensor<NAME>.{0,8} not found", header::missing_tensor),
    (r"tensor<NAME> has wrong shape; expected(?:[\d, ]+got([\d, ]+))?", header::wrong_shape),
    (r"wrong number of tensors; expected (\d+), got (\d+)", header::unread_tensors),
    ("Unexpected architecture type in GGUF file(?::|.* but got)<NAME>", images::in_model_loader),
    ("Unexpected text model architecture type in GGUF file(?::|.* but got)<NAME>", images::in_text_loader),
    (r"The size of tensor a \((\d+)\) must match the size of tensor b \((\d+)\)", images::undecoded),
    (r"The expanded size of the tensor \((\d+)\) must match the existing size \((\d+)\)", images::undecoded),
    (r"(\d+)\]\) from checkpoint, the shape in current model is torch.Size\(\[(?:\d+, )*(\d+)\]", images::undecoded),
    ("error while handling argument|error: (?:invalid|unknown) argument", flag_from_front_end),
    (r"error loading model: (\w).{10}", unknown_reason),
];

/// The cause that the names in a line point to.
pub(super) fn cause_of(hit: &Hit, facts: &Facts) -> Option<Cause> {
    static PATTERNS: LazyLock<Vec<Regex>> =
        LazyLock::new(|| READERS.iter().map(|(pattern, _)| compile(pattern)).collect());
    let likeliest = hit.likeliest();
    let text = unwrapped(hit, facts.log);
    let dump = LazyCell::new(|| Dump::near(facts.log, hit.offset));
    for (pattern, (_, read)) in PATTERNS.iter().zip(READERS) {
        let Some(groups) = pattern.captures(&text) else { continue };
        let group = |number| groups.get(number).map_or("", |group| group.as_str());
        if let Some(cause) = read(&Clue { name: group(1), numbers: group(2), facts, dump: &dump, likeliest }) {
            return Some(cause);
        }
    }
    None
}

fn compile(pattern: &str) -> Regex {
    let name = r#"[\s'"`‘“\\]*([0-9A-Za-z_.-]{1,80})['"`’”\\]*"#;
    regex(
        &pattern.replace(' ', r"\s*").replace(r"[\d,\s*]", r"[\d,\s]").replace(r"\d", "[0-9]").replace("<NAME>", name),
    )
}

/// The text of a message that a terminal may have wrapped anywhere, also inside a name or just before it.
fn unwrapped(hit: &Hit, log: &str) -> String {
    static REST_OF_NAME: LazyLock<Regex> =
        LazyLock::new(|| regex(r#"^\s{1,40}(['"]?[0-9A-Za-z_.-]{0,80}['"][^\r\n]{0,120})"#));
    let after = &log[hit.offset + hit.line.len()..];
    let rest = REST_OF_NAME.captures(after).and_then(|groups| groups.get(1));
    [hit.beginning, hit.line, rest.map_or("", |rest| rest.as_str())].concat()
}

/// llama.cpp looks for a later shard only after it has read the first, so the path that it was given is right.
fn missing_shard(clue: &Clue) -> Option<Cause> {
    let number: u32 = clue.name.parse().ok()?;
    if number < 2 || !clue.facts.log.contains("failed to load GGUF split") {
        return None;
    }
    let summary = format!("The model is in shards, and shard {number} is not beside the first.");
    Some(Cause::new(Blame::File, summary, "Download every shard into one folder.").found_by("missing-shard"))
}

/// These programs start llama-server themselves, so a flag that it refuses is theirs and not the user's.
fn flag_from_front_end(clue: &Clue) -> Option<Cause> {
    let name = ["LM Studio", "Jan", "text-generation-webui", "Ollama"].into_iter().find(|it| clue.facts.is_from(it))?;
    if clue.likeliest.blame != Blame::Usage {
        return None;
    }
    let summary = format!("{name} passed a flag that its llama-server refuses, so their versions do not fit.");
    Some(Cause::new(Blame::Runtime, summary, "If you added that flag yourself, take it out."))
}

/// A line that goes on after the words that only say that loading failed.
fn unknown_reason(clue: &Clue) -> Option<Cause> {
    if clue.likeliest.weight != Weight::Vague || !clue.likeliest.is_general {
        return None;
    }
    let summary = "The end of the line may name the reason, but ggufix does not know that message.";
    let advice = "Pass the whole log, or give the file with --model.";
    Some(Cause { weight: Weight::Vague, ..Cause::new(Blame::Unknown, summary, advice) })
}
