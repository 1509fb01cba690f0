//! The names that a build accepts: architectures, tensor types, tokenizer models and pre-tokenizers.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix_format::{Header, Key, Strings, TensorType};
use ggufix_profile::Profile;

use super::kernels::common_uses;
use super::probe::Probe;
use super::write::List;

pub fn architectures(probe: &mut Probe) -> Result<Vec<String>> {
    Ok(probe.ask_about("list", Path::new("-"), "")?.each("architecture").map(String::from).collect())
}

pub fn types(probe: &mut Probe) -> Result<Vec<List>> {
    let listed = probe.ask_about("list", Path::new("-"), "")?;
    let types: Vec<TensorType> = listed.each("type").filter_map(|id| id.parse().ok()).map(TensorType).collect();
    let uses = common_uses(probe, &types)?;
    let names = |(list, types): (_, Vec<TensorType>)| (list, types.iter().map(ToString::to_string).collect());
    Ok([("types", types)].into_iter().chain(uses).map(names).collect())
}

/// Offers each word in `files`, and each name that a shipped profile has, to the tokenizer's loader.
pub fn tokenizers(probe: &mut Probe, files: &[PathBuf]) -> Result<[List; 2]> {
    let shipped = Profile::all().flat_map(|profile| [profile.tokenizer_models(), profile.pre_tokenizers()].concat());
    let mut words: BTreeSet<String> = shipped.map(String::from).collect();
    for file in files {
        let bytes = std::fs::read(file)?;
        let strings = bytes.split(|&byte| byte == 0 || byte == b'"').filter(|word| (2..40).contains(&word.len()));
        let names = strings.filter(|word| {
            word[0].is_ascii_lowercase() && word.iter().all(|c| c.is_ascii_alphanumeric() || b"-_.".contains(c))
        });
        words.extend(names.map(|word| String::from_utf8_lossy(word).into_owned()));
    }
    let mut accepted = |model: &str, pre: &str, refusal: &str| -> Result<bool> {
        let keys = [
            Key::new("general.architecture", "llama"),
            Key::new("tokenizer.ggml.model", model),
            Key::new("tokenizer.ggml.pre", pre),
            Key::new("tokenizer.ggml.merges", Strings::from_iter(["a b"])),
        ];
        // Without tokens the load ends right after the two names are read.
        Ok(!probe.ask("vocab", &Header { keys: keys.into(), ..Header::default() }, "")?.said.contains(refusal))
    };
    let mut models = Vec::new();
    let mut pre_tokenizers = Vec::new();
    for word in words {
        if accepted(&word, "default", "unknown tokenizer")? {
            models.push(word.clone());
        }
        if accepted("gpt2", &word, "unknown pre-tokenizer")? {
            pre_tokenizers.push(word);
        }
    }
    Ok([("tokenizer-models", models), ("pre-tokenizers", pre_tokenizers)])
}
