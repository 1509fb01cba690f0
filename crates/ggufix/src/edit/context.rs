//! Sets the length of the context, and stretches RoPE to it if asked.

use ggufix_format::{Text, Value};

use super::{Outcome, Refusal, keys};
use crate::words::{count, number};
use crate::{Editor, Model};

const LENGTH: &str = "context_length";
const SCALING: &str = "rope.scaling.type";
const FACTOR: &str = "rope.scaling.factor";
const ORIGINAL_LENGTH: &str = "rope.scaling.original_context_length";

/// The text models for which `llama_model_rope_type` in llama.cpp gives none.
const WITHOUT_ROPE: &str = "arwkv7 bloom glm5-next gpt2 gptj inkling2 inkling2_loop jais jamba jina-bert-v2 kimi-k3 \
    kimi-k31 kimi-linear mamba mamba2 metis16 mpt nemotron_h nemotron_h_moe refact rwkv6 rwkv6qwen2 rwkv7 starcoder t5 \
    t5encoder";

pub(super) fn set(editor: &mut Editor, length: u32, yarn: bool) -> Outcome {
    let values = new_values(&editor.model, length, yarn).map_err(Refusal::Impossible)?;
    let prefix = editor.model.own_key("").unwrap_or_default();
    keys::set_all(editor, values.into_iter().map(|(suffix, value)| (Text::from(format!("{prefix}{suffix}")), value)));
    Ok(())
}

fn new_values(model: &Model, length: u32, yarn: bool) -> Result<Vec<(&'static str, Value)>, String> {
    let own_number = |suffix| model.get_own(suffix)?.as_u64().and_then(|number| u32::try_from(number).ok());
    let Some(old_length) = own_number(LENGTH) else { return Err(format!("the model has no key {LENGTH}")) };
    if length == 0 {
        return Err("a context has at least 1 token".into());
    }
    if let Some(table) = model.tensor("position_embd.weight")
        && let Some(&rows) = table.dims.get(1)
        && rows != u64::from(length)
    {
        let positions = count(rows, "position");
        return Err(format!("the model has learned a vector for each of its {positions}, so its context is fixed"));
    }

    let mut values = vec![(LENGTH, Value::from(length))];
    let trained_length = own_number(ORIGINAL_LENGTH).filter(|&length| length > 0).unwrap_or(old_length);
    let scaling = model.get_own(SCALING).and_then(Value::as_str);
    let has_long_rope = scaling == Some("longrope") || model.tensor("rope_factors_long.weight").is_some();
    if yarn {
        check_yarn_suits(model, scaling, has_long_rope)?;
        if length <= trained_length || trained_length == 0 {
            return Err(format!(
                "YaRN can only lengthen the {} tokens that it was trained for",
                number(trained_length)
            ));
        }
        values.push((SCALING, "yarn".into()));
        values.push((FACTOR, ((f64::from(length) / f64::from(trained_length)) as f32).into()));
    }
    // Without this key llama.cpp takes the context's length for the trained one, so a scaling would change with it.
    if yarn || (length != old_length && (scaling == Some("yarn") || has_long_rope)) {
        values.push((ORIGINAL_LENGTH, trained_length.into()));
    }
    Ok(values)
}

fn check_yarn_suits(model: &Model, scaling: Option<&str>, has_long_rope: bool) -> Result<(), String> {
    let architecture = model.architecture().unwrap_or_default();
    if WITHOUT_ROPE.split_whitespace().any(|name| name == architecture) {
        return Err(format!("YaRN stretches RoPE, which a {architecture} model does not use"));
    }
    if has_long_rope {
        return Err("the model was trained with LongRoPE, which YaRN cannot be added to".into());
    }
    // llama.cpp scales linearly by a factor that has no type.
    let factor = model.get_own(FACTOR).or_else(|| model.get_own("rope.scale_linear")).and_then(Value::as_f64);
    if scaling.is_none_or(|name| name == "linear") && factor.is_some_and(|factor| factor != 0.0 && factor != 1.0) {
        return Err("the model was trained with linear RoPE scaling, which YaRN would replace".into());
    }
    Ok(())
}
