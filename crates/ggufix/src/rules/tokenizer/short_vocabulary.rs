use ggufix_format::{Array, Strings, Value};

use crate::model::keys::{SCORES, TOKEN_TYPES, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{embedding_rows, token_type};
use crate::words::{count, number};
use crate::{Edit, Finding, Kind, Model, RepairKind, Runtime};

rule! {
    /// The vocabulary has fewer tokens than the embedding has rows.
    ///
    /// Embeddings are often padded to a round size. llama.cpp's converter pads the vocabulary to match, and other
    /// exporters forget to.
    ///
    /// Repair, exact: `[PAD<id>]` tokens of type UNUSED are appended, with scores where the file has scores. No
    /// weight changes. It is a guess where more than a twentieth of the rows, and more than 1,024, lack a token,
    /// because the tokenizer may then be another model's.
    name: "short-vocabulary",
    messages: ["tensor 'token_embd.weight' has wrong shape"],
    check: check,
}

/// No model comes near this; it keeps a damaged shape from filling the memory with padding.
const MOST_PADDING: u64 = 1 << 20;
/// The score that llama.cpp's converter gives its padding.
const PADDING_SCORE: f32 = -1000.0;

fn check(cx: &Context) -> Found {
    let model = cx.model;
    let (Some(tokens), Some((name, rows))) = (model.get_strings(TOKENS), embedding_rows(model)) else { return NOTHING };
    let tokens = tokens.len() as u64;
    if !matches!(model.kind(), Kind::LanguageModel | Kind::Draft) || tokens >= rows || is_misshapen(model, name, tokens)
    {
        return NOTHING;
    }
    let width = model.tensor(name).map_or(0, |tensor| tensor.dims[0]);
    let finding =
        Finding::error(format!("the vocabulary has {}, but {name} has {} rows", count(tokens, "token"), number(rows)))
            .llama_says(format!("tensor '{name}' has wrong shape; expected {width}, {tokens}, got {width}, {rows}"))
            .only_for(Runtime::LLAMA)
            .hides(&["model"]);
    let kind = match rows - tokens {
        missing if missing > MOST_PADDING => {
            return Ok(vec![finding.advice("convert the model again, with its own tokenizer")]);
        }
        missing if missing > (rows / 20).max(1024) => RepairKind::Guess,
        _ => RepairKind::Exact,
    };
    Ok(vec![finding.repair(
        kind,
        format!("append {} of type UNUSED", count(rows - tokens, "[PAD<id>] token")),
        padding(model, tokens, rows),
    )])
}

/// Whether it is the tensor that is wrong: its width is not the model's, or the output layer sides with the tokens.
fn is_misshapen(model: &Model, name: &str, tokens: u64) -> bool {
    let width = model.get_own("embedding_length").and_then(Value::as_u64).filter(|_| name == "token_embd.weight");
    let other_width = width.zip(model.tensor(name)).is_some_and(|(width, tensor)| tensor.dims[0] != width);
    other_width || model.tensor("output.weight").is_some_and(|output| output.dims.get(1) == Some(&tokens))
}

fn padding(model: &Model, tokens: u64, rows: u64) -> Vec<Edit> {
    let names = Strings::from_iter((tokens..rows).map(|id| format!("[PAD{id}]")));
    let mut edits = vec![Edit::AppendItems { name: TOKENS.into(), items: names.into() }];
    for (key, filler) in [(TOKEN_TYPES, token_type::UNUSED), (SCORES, PADDING_SCORE as i32)] {
        let Some(array) =
            model.get(key).and_then(Value::as_array).filter(|array| (tokens..rows).contains(&(array.len() as u64)))
        else {
            continue;
        };
        let filler = Value::from_integer(array.item_type(), filler.into());
        let items =
            filler.and_then(|filler| Array::new(filler.ty(), (array.len() as u64..rows).map(|_| filler.clone())));
        edits.extend(items.map(|items| Edit::AppendItems { name: key.into(), items: items.into() }));
    }
    let size = model
        .own_key("vocab_size")
        .and_then(|key| Some((model.get(&key).filter(|size| size.as_u64() == Some(tokens))?.ty(), key)));
    edits.extend(size.and_then(|(ty, key)| Some(Edit::set_key(key, Value::from_integer(ty, rows.into())?))));
    edits
}
