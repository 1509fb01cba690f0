//! Ways to look inside a model.

use ggufix::format::{Escaped, Value};
use ggufix::memory::{self, MemoryOptions};
use ggufix::words::number;
use ggufix::{Model, Runtime};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::command::Command;
use crate::inputs::{self, Inputs};
use crate::request::{MemorySettings, ModelName};

/// A text box with more than this is too slow to type in.
const MAX_VALUE_BYTES: usize = 256 << 10;
const MAX_ITEMS: usize = 1000;

pub fn overview(model: &Model) -> Json {
    let mut answer = ggufix::json::show(model, &model.overview(), None, None);
    answer["blocks"] = ggufix::json::blocks(&model.block_map(), &model.type_names());
    answer
}

pub fn chat(model: &Model, runtime: Option<&str>) -> Result<Json> {
    let mut sample = model.chat_sample_for(inputs::runtime(runtime)?.unwrap_or(Runtime::LLAMA_CPP));
    for piece in &mut sample.pieces {
        piece.text = escaped_lines(piece.text.as_bytes());
    }
    Ok(ggufix::json::chat(&sample))
}

/// Text that keeps its lines, and shows every other control character as an escape.
fn escaped_lines(text: &[u8]) -> String {
    text.split(|byte| *byte == b'\n').map(|line| Escaped(line).to_string()).collect::<Vec<_>>().join("\n")
}

pub fn memory(inputs: &mut Inputs, name: &ModelName, settings: &MemorySettings) -> Result<Json> {
    let mut command = Command::new("memory", &name.path);
    let mut options = MemoryOptions::default();
    options.companions = inputs.companions_of(name)?;
    for companion in &options.companions {
        command.argument(companion.path());
    }
    if !settings.context.trim().is_empty() {
        options.context = Some(memory::parse_tokens(&settings.context)?);
        command.option("--context", settings.context.trim());
    }
    if let Some(gpu) = &settings.gpu {
        options.gpu = Some(memory::parse_bytes(gpu)?);
        command.option("--gpu", gpu);
    }
    if let Some(cache_type) = &settings.cache_type {
        options.cache_type = memory::parse_cache_type(cache_type)?;
        command.option("--cache-type", cache_type);
    }
    let model = inputs.model(name)?;
    let mut answer = ggufix::json::memory(&memory::estimate(&model, &options)?);
    answer["trained_context"] = model.overview().context_length.into();
    answer["command"] = command.to_json();
    Ok(answer)
}

/// The value of the key that the table of keys shows as `name`.
pub fn value(model: &Model, name: &str) -> Json {
    let Some(key) = model.keys().iter().find(|key| Escaped(&key.name).to_string() == name) else { return Json::Null };
    json!({ "type": key.value.type_name(), "shown": shown(&key.value), "editable": editable(&key.value) })
}

fn shown(value: &Value) -> String {
    let (start, left_out, unit) = match value {
        Value::String(text) => {
            let len = text.len().min(MAX_VALUE_BYTES);
            (escaped_lines(&text[..len]), text.len() - len, "bytes")
        }
        Value::Array(array) => {
            let items = array.iter().take(MAX_ITEMS).enumerate().map(|(index, item)| format!("{index:>3}  {item}"));
            (items.collect::<Vec<_>>().join("\n"), array.len().saturating_sub(MAX_ITEMS), "items")
        }
        _ => return value.to_string(),
    };
    if left_out == 0 { start } else { format!("{start}\n… and {} more {unit}", number(left_out)) }
}

/// The value as `--set` takes it.
fn editable(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) if text.len() <= MAX_VALUE_BYTES => text.as_str()?.to_owned(),
        Value::Array(array) if array.len() <= MAX_ITEMS => ggufix::json::value(value).to_string(),
        Value::String(_) | Value::Array(_) => return None,
        _ => value.to_string(),
    };
    (text.len() <= MAX_VALUE_BYTES).then_some(text)
}
