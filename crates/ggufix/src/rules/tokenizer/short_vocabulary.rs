use ggufix_format::{Array, Strings, Value};

use super::{for_llama, repairs};
use crate::model::keys::{SCORES, TOKEN_TYPES, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::source::Entry;
use crate::tokenizer::{FILLER_SCORE, MAX_PADDING, embedding_rows, is_near, spelling, token_type, unpadded_size};
use crate::words::{count, number};
use crate::{Edit, Family, Finding, Model, RepairKind};

rule! {
    /// The vocabulary has fewer tokens than the embedding has rows.
    ///
    /// Embeddings are often padded to a round size. llama.cpp's converter pads the vocabulary to match, and other
    /// exporters forget to. Inkling 2 is the exception: its loader wants the vocabulary short, and it is never padded.
    ///
    /// Repair, exact: `[PAD<id>]` tokens of type UNUSED are appended, with scores where the file has scores.
    /// Ids that `--source` has tokens for get those. No weight changes. It is a guess where more than a twentieth of
    /// the rows, and more than 1,024, lack a token, because the tokenizer may then be another model's.
    name: "short-vocabulary",
    family: Tokenizer,
    messages: ["tensor 'token_embd.weight' has wrong shape"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let (Some(loaded), Some((name, rows))) = (cx.loaded_tokenizer(), embedding_rows(cx.model)) else { return NOTHING };
    let tokens = u64::from(loaded.vocabulary.len());
    if tokens >= rows || unpadded_size(cx.model).is_some() {
        return NOTHING;
    }
    let Some(finding) = mismatch(cx.model, name, tokens, rows) else { return NOTHING };
    if rows - tokens > MAX_PADDING {
        return for_llama([finding.advice(repairs::REPLACE)]);
    }
    let original = cx.original(&loaded);
    let entries: Vec<_> =
        (tokens..rows).map(|id| (id, original.and_then(|it| it.entry(id.try_into().ok()?)))).collect();
    let known = entries.iter().filter(|(_, entry)| entry.is_some()).count();
    let padding = count(entries.len() - known, "[PAD<id>] token");
    let summary = match known {
        0 => format!("append {padding} of type UNUSED"),
        _ if known == entries.len() => format!("append {} from the source", count(known, "token")),
        _ => format!("append {} from the source, and {padding}", count(known, "token")),
    };
    let kind = if is_near(tokens + known as u64, rows) { RepairKind::Exact } else { RepairKind::Guess };
    let edits = append(cx.model, &entries).into_iter().chain(resize(cx.model, tokens, rows));
    for_llama([finding.repair(kind, summary, edits)])
}

/// The finding for a vocabulary of another size than the embedding, unless it is the tensor that is wrong: its width
/// is not the model's, or the output layer has a row for each token.
pub(super) fn mismatch(model: &Model, name: &str, tokens: u64, rows: u64) -> Option<Finding> {
    let width = *model.tensor(name)?.dims.first()?;
    let stated_width = model.get_own("embedding_length").and_then(Value::as_u64);
    let has_wrong_width = name == "token_embd.weight" && stated_width.is_some_and(|stated| stated != width);
    let output_fits_tokens = model.tensor("output.weight").is_some_and(|output| output.dims.get(1) == Some(&tokens));
    if has_wrong_width || output_fits_tokens {
        return None;
    }
    let message = format!("the vocabulary has {}, but {name} has {} rows", count(tokens, "token"), number(rows));
    Some(
        Finding::error(message)
            .llama_says(format!("tensor '{name}' has wrong shape; expected {width}, {tokens}, got {width}, {rows}"))
            .hides([Family::Model]),
    )
}

/// Keeps the key that repeats the size of the vocabulary in step.
pub(super) fn resize(model: &Model, tokens: u64, rows: u64) -> Option<Edit> {
    let key = model.own_key("vocab_size")?;
    let ty = model.get(&key).filter(|size| size.as_u64() == Some(tokens))?.ty();
    Some(Edit::set_key(key, Value::from_integer(ty, rows.into())?))
}

/// Appends the source's tokens, and padding for the ids that it has none for.
fn append(model: &Model, entries: &[(u64, Option<&Entry>)]) -> Vec<Edit> {
    let text = |(id, entry): &(u64, Option<&Entry>)| {
        entry.map_or_else(|| spelling::padding(*id).into(), |it| it.text.to_vec())
    };
    let mut edits =
        vec![Edit::AppendItems { name: TOKENS.into(), items: Strings::from_iter(entries.iter().map(text)).into() }];
    let mut append_numbers = |key: &str, number: fn(Option<&Entry>) -> Value| {
        // An array that is shorter than the tokens has a fault of its own.
        let array = model.get(key)?.as_array()?;
        let missing = entries.get((array.len() as u64).checked_sub(entries.first()?.0)? as usize..)?;
        let items = missing.iter().map(|(_, entry)| repairs::in_type(number(*entry), array.item_type()));
        let items = Array::new(array.item_type(), items.collect::<Option<Vec<_>>>()?)?;
        edits.push(Edit::AppendItems { name: key.into(), items: items.into() });
        Some(())
    };
    append_numbers(TOKEN_TYPES, |entry| entry.map_or(token_type::UNUSED, |entry| entry.ty).into());
    append_numbers(SCORES, |entry| entry.and_then(|entry| entry.score).unwrap_or(FILLER_SCORE).into());
    edits
}
