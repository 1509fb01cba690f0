//! Which architectures, tensor types, tokenizers and pre-tokenizers a build knows.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use ggufix_format::{Header, Key, Strings, TensorType};
use ggufix_profile::Profile;
use ggufix_testkit::Gguf;

use crate::profile::probe::Probe;

pub const LISTS: [&str; 4] = ["architectures", "types", "tokenizer-models", "pre-tokenizers"];
const UNKNOWN_ARCHITECTURE: &str = "unknown model architecture";
/// No build knows this name, so asking for it shows that a refusal is recognised.
const NO_SUCH_NAME: &str = "no-such-name";

/// Names, each with its list.
pub type Names = BTreeSet<(&'static str, &'static str)>;

/// Offers the build each name that a whole profile has.
pub fn known(probe: &mut Probe) -> Result<Names> {
    let mut known = Names::new();
    for list in LISTS {
        let candidates: BTreeSet<&str> = Profile::all().flat_map(|profile| profile.list(list)).copied().collect();
        for name in candidates {
            if knows(probe, list, name)? {
                known.insert((list, name));
            }
        }
        ensure!(!knows(probe, list, NO_SUCH_NAME)?, "its refusal of unknown {list} is not recognised");
        ensure!(known.iter().any(|(other, _)| *other == list), "it seems to know no {list}");
    }
    Ok(known)
}

fn knows(probe: &mut Probe, list: &str, name: &str) -> Result<bool> {
    let mut said = |header: Header| anyhow::Ok(probe.ask("load", &header, "")?.said);
    Ok(match list {
        "architectures" => !said(labelled(name).header)?.contains(UNKNOWN_ARCHITECTURE),
        // The architecture is looked at only once the table of tensors has been read.
        "types" => match TensorType::from_name(name) {
            Some(ty) => said(labelled(NO_SUCH_NAME).tensor("t", &[256, 8], ty).header)?.contains(UNKNOWN_ARCHITECTURE),
            None => false,
        },
        "tokenizer-models" => !said(without_tokens(name, "default"))?.contains("unknown tokenizer"),
        // The tokens are missed right after the pre-tokenizer has been accepted.
        _ => said(without_tokens("gpt2", name))?.contains("cannot find tokenizer vocab"),
    })
}

fn labelled(architecture: &str) -> Gguf {
    Gguf::default().key("general.architecture", architecture)
}

/// A model that a build reads as far as the names of its tokenizer.
fn without_tokens(tokenizer: &str, pre_tokenizer: &str) -> Header {
    let model = labelled("llama")
        .key("llama.attention.layer_norm_rms_epsilon", 1e-5f32)
        .key("tokenizer.ggml.model", tokenizer)
        .key("tokenizer.ggml.pre", pre_tokenizer)
        .key("tokenizer.ggml.merges", Strings::from_iter(["a b"]));
    let sizes = [
        "context_length",
        "embedding_length",
        "block_count",
        "feed_forward_length",
        "attention.head_count",
        "vocab_size",
    ];
    let mut header = model.header;
    header.keys.extend(sizes.map(|size| Key::new(format!("llama.{size}"), 2u32)));
    header
}

/// The lines of the history that lead from one build's names to the next one's.
pub fn changes(before: &Names, now: &Names) -> String {
    let lists: BTreeSet<&str> = before.iter().chain(now).map(|(list, _)| *list).collect();
    let mut text = String::new();
    for list in lists {
        let gained = now.difference(before).filter(|name| name.0 == list).map(|name| format!("+{}", name.1));
        let lost = before.difference(now).filter(|name| name.0 == list).map(|name| format!("-{}", name.1));
        for line in gained.chain(lost).collect::<Vec<_>>().chunks(8) {
            text += &format!("{list}: {}\n", line.join(" "));
        }
    }
    text
}
