//! Tells a mistyped key from one that a user invents on purpose.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use ggufix_profile::Profile;

use crate::model::keys::CHAT_TEMPLATE;

/// The keys that some architecture reads. Those that begin with a dot follow the name of the architecture.
static KEYS_OF_ANY_ARCHITECTURE: LazyLock<BTreeSet<&str>> =
    LazyLock::new(|| Profile::newest().architectures().iter().flat_map(|name| keys_of(name)).collect());

/// The key that was probably meant, if no runtime reads `name` but one reads a key that is nearly the same.
///
/// A model of this `architecture` would keep `name` as a dead key, and behave as if it had not been set.
///
/// ```
/// assert_eq!(ggufix::intended_key("context_length", Some("llama")).unwrap(), "llama.context_length");
/// assert_eq!(ggufix::intended_key("my.note", Some("llama")), None);
/// ```
pub fn intended_key(name: &str, architecture: Option<&str>) -> Option<String> {
    let prefix = architecture.unwrap_or_default();
    let groups: &BTreeMap<String, Vec<String>> = embedded!("common-keys.toml", BTreeMap<String, Vec<String>>);
    let mut known: Vec<String> = Vec::new();
    for key in keys_of(prefix) {
        known.push(if key.starts_with('.') { format!("{prefix}{key}") } else { key.to_owned() });
    }
    for (group, keys) in groups {
        known.extend(keys.iter().map(|key| format!("{group}.{key}")));
    }
    let is_named_template = name.strip_prefix(CHAT_TEMPLATE).is_some_and(|rest| rest.starts_with('.'));
    if is_named_template || known.iter().any(|key| key == name) {
        return None;
    }

    let typed = name.to_ascii_lowercase();
    known.retain(|key| is_near_miss(&typed, key));
    let nearest = known.into_iter().min_by_key(|key| strsim::damerau_levenshtein(&typed, key))?;
    // Another architecture's key is spelled right, even if this one has a similar key.
    let ending = name.strip_prefix(prefix).filter(|ending| ending.starts_with('.')).unwrap_or(name);
    if KEYS_OF_ANY_ARCHITECTURE.contains(ending) && !name.starts_with('.') { None } else { Some(nearest) }
}

/// The keys that the newest llama.cpp reads for an architecture.
fn keys_of(architecture: &str) -> impl Iterator<Item = &'static str> + use<> {
    let statements = Profile::newest().statements(architecture).into_iter();
    statements.filter_map(|statement| statement.strip_prefix("key ")?.split(';').next())
}

fn is_near_miss(typed: &str, key: &str) -> bool {
    has_typo(typed, key) || has_shortened_words(typed, key) || has_wrong_prefix(typed, key)
}

/// `llama.context_lenght`. Short names are easily one letter apart, so they may differ in less.
fn has_typo(typed: &str, key: &str) -> bool {
    let last_part = key.rsplit('.').next().unwrap_or_default();
    let allowed = if last_part.len() >= 10 { 2 } else { 1 };
    typed.len().abs_diff(key.len()) <= allowed && strsim::damerau_levenshtein(typed, key) <= allowed
}

/// `tokenizer.ggml.pad_token_id`, `general.sampling.temperature` or `llama.rope_freq_base`.
fn has_shortened_words(typed: &str, key: &str) -> bool {
    const SEPARATORS: [char; 4] = ['.', '_', '-', ' '];
    let is_short_for = |short: &str, long: &str| short.len() >= 3 && long.starts_with(short);
    let mut pairs = typed.split(SEPARATORS).zip(key.split(SEPARATORS));
    typed.split(SEPARATORS).count() == key.split(SEPARATORS).count()
        && pairs.all(|(a, b)| a == b || is_short_for(a, b) || is_short_for(b, a))
}

/// `context_length`, `llama.head_count`, or `llama.context_length` in a model of another architecture.
fn has_wrong_prefix(typed: &str, key: &str) -> bool {
    let typed = typed.trim_start_matches('.');
    let Some((first, rest)) = typed.split_once('.') else {
        return has_typo(typed, key.rsplit('.').next().unwrap_or_default()) && typed.len() >= 4;
    };
    let is_usual_prefix =
        ["general", "tokenizer", "model"].contains(&first) || Profile::newest().architectures().contains(&first);
    let ending = if is_usual_prefix { rest.strip_prefix("ggml.").unwrap_or(rest) } else { typed };
    // A short word such as `name` or `type` ends many keys, so it proves little under another prefix.
    let is_telling = ending.contains(['.', '_']) || key.starts_with(first);
    is_telling && key.strip_suffix(ending).is_some_and(|start| start.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_misses_get_the_key_that_is_read() {
        for (typed, meant) in [
            ("context_length", "qwen2.context_length"),
            ("context_lenght", "qwen2.context_length"),
            ("qwen2.context_lenght", "qwen2.context_length"),
            ("llama.context_length", "qwen2.context_length"),
            ("general.context_length", "qwen2.context_length"),
            ("Qwen2.Context-Length", "qwen2.context_length"),
            ("qwen2.head_count_kv", "qwen2.attention.head_count_kv"),
            ("rope.freq_base", "qwen2.rope.freq_base"),
            ("qwen2.rope_freq_base", "qwen2.rope.freq_base"),
            ("name", "general.name"),
            ("general.licence", "general.license"),
            ("general.sampling.temperature", "general.sampling.temp"),
            ("chat_template", "tokenizer.chat_template"),
            ("tokenizer.ggml.chat_template", "tokenizer.chat_template"),
            ("tokenizer.eos_token_id", "tokenizer.ggml.eos_token_id"),
            ("tokenizer.pre", "tokenizer.ggml.pre"),
            ("tokenizer.ggml.pad_token_id", "tokenizer.ggml.padding_token_id"),
            ("tokenizer.ggml.separator_token_id", "tokenizer.ggml.seperator_token_id"),
        ] {
            assert_eq!(intended_key(typed, Some("qwen2")).as_deref(), Some(meant), "{typed}");
        }
    }

    #[test]
    fn real_keys_and_invented_ones_are_accepted() {
        let invented = ["a", "my.name", "mine.context_length", "general.base_model.0.name", "general.notes"];
        let real = ["tokenizer.chat_template.rag", "llama.vision.block_count", "quantize.imatrix.file", "general.tags"];
        for name in invented.into_iter().chain(real) {
            assert_eq!(intended_key(name, Some("llama")), None, "{name}");
        }
        for ending in KEYS_OF_ANY_ARCHITECTURE.iter().filter(|key| key.starts_with('.')) {
            assert_eq!(intended_key(&format!("llama{ending}"), Some("llama")), None, "{ending}");
        }
    }
}
