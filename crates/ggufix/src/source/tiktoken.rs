//! A tiktoken file: on each line a token in base64, and its rank, which is its id.

use base64::prelude::{BASE64_STANDARD, Engine};
use ggufix_format::{Strings, Value};

use super::Folder;
use super::tokenizer::{Entry, Tokenizer};
use crate::tokenizer::merges::{self, Completion};
use crate::tokenizer::{Vocabulary, label, spelling};
use crate::{Error, Result};

const NAMES: [&str; 5] =
    ["tiktoken.model", "qwen.tiktoken", "hy.tiktoken", "cl100k_base.tiktoken", "o200k_base.tiktoken"];

pub(super) fn read(folder: &mut Folder, tokenizer: &mut Tokenizer) -> Result<()> {
    for name in NAMES {
        if folder.should_read(name, tokenizer.tokens.is_empty())
            && let Some(bytes) = folder.bytes(name)?
        {
            take(folder, name, &bytes, tokenizer)?;
        }
    }
    Ok(())
}

/// Reads the `bytes` of the file with this usual name.
pub(super) fn take(folder: &Folder, name: &str, bytes: &[u8], tokenizer: &mut Tokenizer) -> Result<()> {
    let refusal = |why: String| {
        Error::input(&folder.path(name), format!("it is neither a SentencePiece nor a tiktoken file: {why}"))
    };
    let text = folder.decode(name, bytes).map_err(|_| refusal("it is binary".into()))?;
    let lines = super::folder::lines(&text).filter(|(_, line)| !line.trim().is_empty());
    let entries = lines.map(|(number, line)| {
        entry(line).ok_or_else(|| refusal(format!("line {number} is not base64 and a rank: {}", Value::from(line))))
    });
    tokenizer.set_tokens(entries.collect::<Result<_>>()?);
    if tokenizer.tokens.is_empty() {
        return Err(refusal("it is empty".into()));
    }

    let tokens: Strings = tokenizer.tokens.iter().map(|entry| &entry.text).collect();
    let vocabulary = Vocabulary::new(&tokens, None);
    // Llama 3's later tokens were not trained on top of the earlier ones, so one merge each does not reach them.
    let from_order = Some(Completion::from_order(&vocabulary)).filter(|completion| completion.unexplained == 0);
    let merges = from_order.map(|completion| completion.merges).or_else(|| merges::every_split(&vocabulary));
    tokenizer.merges = merges.ok_or_else(|| refusal("its tokens can be joined in too many ways".into()))?;
    tokenizer.label = Some(label::BPE.into());
    tokenizer.merges_are_derived = true;
    Ok(())
}

fn entry(line: &str) -> Option<Entry> {
    let (token, rank) = line.trim().split_once(char::is_whitespace)?;
    let text: String = BASE64_STANDARD.decode(token).ok()?.into_iter().map(spelling::byte_level).collect();
    Some(Entry::new(rank.trim().parse().ok()?, text, None))
}
