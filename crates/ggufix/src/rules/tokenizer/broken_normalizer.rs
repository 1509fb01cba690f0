use ggufix_format::Value;

use super::{for_llama, repairs};
use crate::Finding;
use crate::model::keys::CHARACTER_MAP;
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Loaded, label};

rule! {
    /// A key that says how text is prepared for the tokenizer has a value that llama.cpp refuses.
    ///
    /// The character map of a unigram tokenizer begins with the length of its first table, and must be longer than
    /// that. `tokenizer.ggml.metaspace.prepend_scheme` must be `never`, `first` or `always`, and BPE cannot have the
    /// last of these.
    ///
    /// Repair, exact, with `--source`: the source's value is written.
    name: "broken-normalizer",
    family: Tokenizer,
    messages: [
        "precompiled_charsmap too small",
        "Index out of array bounds in precompiled charsmap!",
        "unknown metaspace prepend_scheme",
        "metaspace prepend_scheme 'always' is not supported for BPE vocab",
    ],
    check: check,
}

pub(super) const PREPEND_SCHEME: &str = "tokenizer.ggml.metaspace.prepend_scheme";

fn check(cx: &Context) -> Found {
    let Some(loaded) = cx.loaded_tokenizer() else { return NOTHING };
    let mut findings = Vec::new();
    for (key, finding) in [(CHARACTER_MAP, character_map(&loaded)), (PREPEND_SCHEME, prepend_scheme(cx, &loaded))] {
        findings.extend(finding.map(|finding| repairs::take_key(cx, key, finding)));
    }
    for_llama(findings)
}

fn character_map(loaded: &Loaded) -> Option<Finding> {
    if loaded.label != label::UNIGRAM {
        return None;
    }
    let bytes = loaded.model.get(CHARACTER_MAP)?.as_array()?.as_le_bytes()?;
    let says = match bytes.split_first_chunk() {
        None => "precompiled_charsmap too small for xcda_blob_size header!",
        Some((length, rest)) if u64::from(u32::from_le_bytes(*length)) < rest.len() as u64 => return None,
        Some(_) => "Index out of array bounds in precompiled charsmap!",
    };
    Some(Finding::error(format!("{CHARACTER_MAP} is cut short")).llama_says(says))
}

fn prepend_scheme(cx: &Context, loaded: &Loaded) -> Option<Finding> {
    let scheme = loaded.model.get_str(PREPEND_SCHEME)?;
    let says = match scheme {
        "never" | "first" => return None,
        "always" if label::has_merges(loaded.label) => {
            "metaspace prepend_scheme 'always' is not supported for BPE vocab"
        }
        "always" => return None,
        _ => "unknown metaspace prepend_scheme",
    };
    let message = format!("{PREPEND_SCHEME} is {}, which this tokenizer cannot have", Value::from(scheme));
    Some(Finding::error(message).llama_says(says).only_for(&repairs::on_newest_build(cx)))
}
