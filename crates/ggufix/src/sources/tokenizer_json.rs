//! `tokenizer.json`, and `vocab.json` where that has no tokens.

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Folder, Tokenizer};
use crate::Result;

#[derive(Deserialize)]
struct File {
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    vocab: Option<Vocab>,
    merges: Option<Vec<Merge>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a table of token ids, or a list of tokens with scores")]
enum Vocab {
    Ids(HashMap<String, u32>),
    Scored(Vec<(String, IgnoredAny)>),
}

/// The `tokenizers` library wrote `"a b"` until version 0.20, and `["a", "b"]` since.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a merge: a string, or a list of two strings")]
enum Merge {
    Joined(String),
    Pair(String, String),
}

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    let (mut vocab, merges) =
        folder.json::<File>("tokenizer.json")?.map_or((None, None), |file| (file.model.vocab, file.model.merges));
    if vocab.is_none() || folder.was_given("vocab.json") {
        vocab = folder.json("vocab.json")?;
    }
    tokenizer.tokens = match vocab {
        Some(Vocab::Ids(ids)) => ids.into_iter().map(|(text, id)| (id, text.into_bytes().into())).collect(),
        Some(Vocab::Scored(tokens)) => {
            (0..).zip(tokens).map(|(id, (text, _))| (id, text.into_bytes().into())).collect()
        }
        None => Vec::new(),
    };
    tokenizer.tokens.sort_unstable();
    tokenizer.merges.extend(merges.into_iter().flatten().map(|merge| match merge {
        Merge::Joined(merge) => merge,
        // As llama.cpp's converter does, a space inside a half is spelled the way byte-level BPE spells one.
        Merge::Pair(left, right) => format!("{} {}", left.replace(' ', "Ġ"), right.replace(' ', "Ġ")),
    }));
    Ok(())
}
