//! A key or a tensor that is not as the runtime wants it. Either the file or the runtime may be wrong, so the newest
//! build is asked about the keys that the log shows.

use ggufix_profile::{Build, Fault, Profile};

use super::{Clue, LET_THE_FILE_DECIDE, UPDATE};
use crate::diagnose::explain::cause::{Blame, Cause};
use crate::words::{count, number};

const CHECK_AND_FIX: &str = "`ggufix check` says what is wrong, and `ggufix fix` can often repair it.";

pub(super) fn missing_key(clue: &Clue) -> Option<Cause> {
    let key = clue.name.trim_end_matches('.');
    if let Some(cause) = no_model(clue).or_else(|| in_foreign_layout(clue)) {
        return Some(cause);
    }
    let (architecture, ending) = key.split_once('.')?;
    let profile = Profile::newest().architecture(architecture)?;
    if let Some(other) = clue.dump.names().find(|name| name.split_once('.').is_some_and(|(_, it)| it == ending)) {
        let summary = format!("The file calls itself {architecture}, but its key is named {other}.");
        return Some(Cause::new(Blame::File, summary, CHECK_AND_FIX).found_by("mismatched-architecture"));
    }
    if profile.key_form(key).is_none() {
        return Some(newer_builds_do_without(key));
    }
    // This is the first key that llama.cpp reads, and only a file that is no model lacks all of them.
    if ending == "context_length" && clue.dump.names().all(|name| !name.ends_with(".block_count")) {
        let summary = "The file has none of a model's sizes. Mostly it is a LoRA adapter, or made for another program.";
        let advice = "Load the base model, and give an adapter to --lora. `ggufix show` says what the file is.";
        return Some(Cause::new(Blame::Usage, summary, advice).found_by("file-role"));
    }
    let summary = format!("The file lacks the key {key}. Mostly it was converted before llama.cpp began to read that.");
    Some(Cause::new(Blame::File, summary, CHECK_AND_FIX).found_by("missing-key"))
}

pub(super) fn missing_tensor(clue: &Clue) -> Option<Cause> {
    let name = clue.name;
    if let Some(cause) = no_model(clue).or_else(|| in_foreign_layout(clue)) {
        return Some(cause);
    }
    let (block, part) = block_and_part(name).unzip();
    let may_be_mixtral = clue.dump.architecture().is_none_or(|name| ["llama", "grok"].contains(&name));
    if block == Some(0) && name.ends_with("_exps.weight") && may_be_mixtral {
        let summary = "The file has one tensor for each expert, which llama.cpp no longer reads.";
        return Some(Cause::new(Blame::File, summary, "`ggufix fix` stacks them.").found_by("unstacked-experts"));
    }
    // Old builds want a tensor for each expert, and a head even where it is tied to the embeddings.
    let is_unknown_today = clue.dump.profile().is_some_and(|profile| !profile.knows_tensor(name));
    if is_unknown_today || name == "output.weight" || name.starts_with("blk.0.ffn_") && name.ends_with(".0.weight") {
        return Some(newer_builds_do_without(name));
    }
    // This is the first tensor of its block, and every earlier block was found.
    if let (Some(block @ 1..), Some("attn_norm.weight")) = (block, part) {
        let summary = format!("The file ends after {}, and its block count promises more.", count(block, "block"));
        return Some(Cause::new(Blame::File, summary, CHECK_AND_FIX).found_by("missing-block"));
    }
    if let Some(faults) = clue.dump.faults_with(None) {
        if !faults.iter().any(|fault| matches!(fault, Fault::MissingTensor { tensor, .. } if tensor == name)) {
            return Some(newer_builds_do_without(name));
        }
        let needed = faults.iter().filter(|fault| matches!(fault, Fault::MissingTensor { .. })).count() as u64;
        let mut summary = format!("The file lacks {name}, which the newest llama.cpp wants too.");
        if let Some(tensors) = clue.dump.tensors.filter(|&tensors| tensors < needed) {
            summary += &format!(" It has {} tensors, and its keys call for {}.", number(tensors), number(needed));
        }
        return Some(Cause::new(Blame::File, summary, CHECK_AND_FIX).found_by("missing-tensor"));
    }
    // Where hybrid blocks take turns, a build that knows no blocks for multi-token prediction takes one for recurrent.
    if block.is_some_and(|block| block > 0) && part == Some("ssm_conv1d.weight") {
        let summary = "The model ends in a block for multi-token prediction, which your runtime takes for a plain one.";
        return Some(Cause::new(Blame::Runtime, summary, UPDATE));
    }
    Some(disagreement(&format!("Your runtime wants {name}, and the file does not have it."), clue))
}

pub(super) fn wrong_shape(clue: &Clue) -> Option<Cause> {
    let name = clue.name;
    if let Some(cause) = in_foreign_layout(clue) {
        return Some(cause);
    }
    if ["token_embd.weight", "output.weight"].contains(&name) {
        return Some(Cause::new(
            Blame::File,
            format!("The size of the vocabulary does not fit {name}."),
            CHECK_AND_FIX,
        ));
    }
    let dims: Vec<u64> = clue.numbers.split(',').filter_map(|dim| dim.trim().parse().ok()).collect();
    let faults = if dims.is_empty() { None } else { clue.dump.faults_with(Some((name, &dims))) };
    let Some(faults) = faults else {
        return Some(disagreement(&format!("Your runtime expects another shape for {name}."), clue));
    };
    for fault in faults {
        match fault {
            Fault::Shape { tensor, keys, .. } if tensor == name => {
                let keys = if keys.is_empty() { "its architecture".into() } else { crate::words::list(keys) };
                let summary = format!("The shape of {name} contradicts {keys}, for the newest llama.cpp too.");
                return Some(Cause::new(Blame::File, summary, CHECK_AND_FIX).found_by("contradicted-key"));
            }
            Fault::Unread { tensor } if tensor == name => {
                return Some(disagreement(&format!("Your runtime expects another shape for {name}."), clue));
            }
            _ => {}
        }
    }
    let summary = format!("The newest llama.cpp takes this shape of {name}, so yours is too old for the model.");
    Some(Cause::new(Blame::Runtime, summary, UPDATE))
}

/// The message calls the number of tensors in the file "expected", and the number that it has used "got".
pub(super) fn unread_tensors(clue: &Clue) -> Option<Cause> {
    let has_encoder = clue.dump.names().any(|name| name.contains(".vision.") || name.contains(".audio."));
    if !has_encoder {
        return None;
    }
    let (in_file, used): (u64, u64) = (clue.name.parse().ok()?, clue.numbers.parse().ok()?);
    let what = format!(
        "The file holds its projector, as Ollama's do, and {} tensors stay unread.",
        number(in_file.checked_sub(used)?)
    );
    Some(foreign(what, clue).found_by("foreign-dialect"))
}

/// The dump shows that the file is something else than a model.
fn no_model(clue: &Clue) -> Option<Cause> {
    let (summary, advice) = match clue.dump.get("general.type").and_then(|value| value.as_str()) {
        Some("adapter") => {
            ("The file is a LoRA adapter, not a model.", "Load its model, and give this file to --lora.")
        }
        Some("imatrix") => ("The file is an importance matrix, not a model.", "Give it to llama-quantize --imatrix."),
        _ if clue.dump.tensors == Some(0) && clue.dump.get("split.count").is_none() => {
            ("The file holds a vocabulary or only keys, and no weights.", "Load the model itself.")
        }
        _ => return None,
    };
    Some(Cause::new(Blame::Usage, summary, advice).found_by("file-role"))
}

/// The message is one that a known dialect causes.
fn in_foreign_layout(clue: &Clue) -> Option<Cause> {
    let rule = clue.likeliest.rule.filter(|rule| ["foreign-dialect", "implied-value"].contains(&rule.name()))?;
    let what = "The file has the keys and tensors of another program's converter, such as Ollama's.";
    Some(foreign(what.into(), clue).found_by(rule.name()))
}

fn foreign(summary: String, clue: &Clue) -> Cause {
    if clue.facts.is_from("Ollama") {
        return Cause::new(Blame::Runtime, format!("{summary} Your Ollama is too old for it."), "");
    }
    Cause::new(Blame::Usage, summary, "`ggufix fix` translates it for llama.cpp.")
}

fn newer_builds_do_without(name: &str) -> Cause {
    let summary = format!("Newer builds of llama.cpp do without {name} in such a model, and yours still wants it.");
    Cause::new(Blame::Runtime, summary, UPDATE)
}

/// `blk.3.attn_q.weight` is 3 and `attn_q.weight`.
fn block_and_part(name: &str) -> Option<(u64, &str)> {
    let (block, part) = name.strip_prefix("blk.")?.split_once('.')?;
    Some((block.parse().ok()?, part))
}

/// The file and the runtime disagree. A file that the converter made fits the builds of its own time.
fn disagreement(what: &str, clue: &Clue) -> Cause {
    match clue.facts.build.filter(|&build| build < Build::NEWEST.number()) {
        Some(build) => {
            let summary = format!("{what} Most often the model is newer than the build, which is b{build}.");
            let advice = format!("{UPDATE} If that does not help, run `ggufix check` on the file.");
            Cause::new(Blame::Runtime, summary, advice)
        }
        None => {
            let summary = format!("{what} Either the runtime is too old, or the file is at fault.");
            Cause::new(Blame::Unknown, summary, LET_THE_FILE_DECIDE)
        }
    }
}
