use ggufix_format::{Array, Value};
use ggufix_profile::{Encoder, Fault, KeyForm, Medium, PROJECTOR_TYPE_KEY};

use super::{CONVERT_AGAIN, Case, for_each_build, shape, symptom_of, values};
use crate::rules::role::{dim, fit};
use crate::{Edit, Finding, Model, Runtime};

rule! {
    /// A projector lacks a key that llama.cpp needs, or has it in the wrong type.
    ///
    /// Which keys are needed depends on the type of the projector. llama.cpp converts nothing: a size must be `u32`,
    /// even if an `i32` holds the same number. The first LLaVA projectors do not state their type, which llama.cpp
    /// once assumed.
    ///
    /// Repair, exact: a value of the wrong type is stored in the right one, and a missing size is taken from the
    /// tensors if they allow only one. Those LLaVA files get the type `mlp`. For other files without a type, the only
    /// type that their keys and tensors suit is a guess.
    name: "projector-keys",
    family: Role,
    messages: [
        "Key not found: clip.",
        "image_mean/image_std arrays must have at least 3 elements",
        "array 'clip.*' has type",
        "key 'clip.*' is not an array",
    ],
    check: |cx| for_each_build(cx, find),
}

fn find(case: &Case) -> Vec<Finding> {
    if case.assessment.encoders.is_empty() {
        return vec![no_encoder(case)];
    }
    let mut findings = Vec::new();
    for encoder in &case.assessment.encoders {
        if encoder.projector_type.is_none() {
            findings.push(no_type(case, encoder));
        }
        for fault in &encoder.judgement.faults {
            let finding = match fault {
                Fault::MissingKey { key, .. } => missing_key(case, encoder, key),
                Fault::KeyType { key, form } => wrong_type(case.model, key, form),
                _ => continue,
            };
            findings.push(finding.symptom(Runtime::LLAMA_CPP, symptom_of(fault)));
        }
    }
    findings
}

fn no_encoder(case: &Case) -> Finding {
    let has_keys_for = |medium: &Medium| case.model.get(medium.key(".embedding_length")).is_some();
    let media: Vec<Medium> = Medium::ALL.into_iter().filter(has_keys_for).collect();
    let switch = media.first().unwrap_or(&Medium::Vision).switch_key();
    let finding = Finding::error(format!("the projector does not say what it encodes: {switch} is not true"))
        .llama_says("Failed to load mmproj model")
        .hides([fit::RULE]);
    // A switch that is there and off may have been meant.
    if media.is_empty() || media.iter().any(|medium| case.model.get(medium.switch_key()).is_some()) {
        return finding.advice(CONVERT_AGAIN);
    }
    let edits = media.iter().map(|medium| Edit::set_key(medium.switch_key(), true));
    finding.exact("set it, since the file has the other keys of that encoder", edits)
}

fn no_type(case: &Case, encoder: &Encoder) -> Finding {
    let key = match case.assessment.encoders.len() {
        1 => PROJECTOR_TYPE_KEY.to_owned(),
        _ => encoder.medium.key(".projector_type"),
    };
    let finding = Finding::error(format!("the projector lacks {key}")).llama_says("unknown projector type: ");
    let is_llava = case.model.get("clip.has_llava_projector").and_then(Value::as_bool) == Some(true);
    if is_llava && case.model.tensor("mm.0.weight").is_some() {
        return finding.exact("set it to \"mlp\", which its tensors are", [Edit::set_key(key, "mlp")]);
    }

    let suits = |name: &&str| {
        let is_clean = |judged: &Encoder| judged.judgement.faults.is_empty() && judged.judgement.doubts.is_empty();
        case.with_key(&key, (*name).into()).iter().any(|judged| judged.medium == encoder.medium && is_clean(judged))
    };
    let suitable: Vec<&str> = case.assessment.profile.types(encoder.medium).filter(suits).collect();
    match suitable.as_slice() {
        [] => finding.advice(CONVERT_AGAIN),
        [only] => finding
            .guess(format!("set it to \"{only}\", the only type that suits the file"), [Edit::set_key(key, *only)]),
        several => finding
            .evidence(format!("its keys and tensors suit these types: {}", several.join(", ")))
            .advice(format!("set the right one with `ggufix edit --set {key}=TYPE`")),
    }
}

fn missing_key(case: &Case, encoder: &Encoder, key: &str) -> Finding {
    let finding = Finding::error(format!("the projector lacks {key}")).hides([values::RULE, shape::RULE]);
    match value_from_tensors(case, encoder, key) {
        Some(value) => finding.exact(format!("set it to {value}, as the tensors show"), [Edit::set_key(key, value)]),
        None => finding.advice(format!(
            "take it from the original's config.json or preprocessor_config.json, and set it with `ggufix edit --set {key}=VALUE`"
        )),
    }
}

fn value_from_tensors(case: &Case, encoder: &Encoder, key: &str) -> Option<u32> {
    let prefix = encoder.medium.tensor_prefix();
    let in_block = |block: u64| case.model.tensor(format!("{prefix}.blk.{block}.ffn_up.weight"));
    // llama.cpp runs with many values of these keys, so only their meaning tells the right one.
    let by_meaning = match key.strip_prefix(&encoder.medium.key("."))? {
        "block_count" => (0..).take_while(|&block| in_block(block).is_some()).last().map(|last| last + 1),
        "feed_forward_length" => {
            let width = case.model.get_u64(&encoder.medium.key(".embedding_length"))?;
            in_block(0).map(|up| if dim(up, 0) == width { dim(up, 1) } else { dim(up, 0) })
        }
        "patch_size" => {
            let kernel = case.model.tensor("v.patch_embd.weight")?;
            if kernel.dims.len() == 4 { Some(dim(kernel, 0)) } else { return case.only_fitting_value(key) }
        }
        "projection_dim" => case.only_fitting_value(key).map(u64::from).or(encoder.width),
        // Several numbers of heads fit the same tensors, and only one of them computes the right thing.
        "attention.head_count" | "attention.head_count_kv" | "attention.layer_norm_epsilon" => None,
        _ => return case.only_fitting_value(key),
    };
    let value = u32::try_from(by_meaning?).ok()?;
    let count_faults =
        |encoders: &[Encoder]| encoders.iter().map(|judged| judged.judgement.faults.len()).sum::<usize>();
    if count_faults(&case.with_key(key, value.into())) < count_faults(&case.assessment.encoders) {
        Some(value)
    } else {
        None
    }
}

fn wrong_type(model: &Model, key: &str, form: &KeyForm) -> Finding {
    let wanted = match (form.scalar, form.items.first()) {
        (None, Some(item)) => format!("an array of {item}"),
        (scalar, _) => scalar.map(|ty| ty.to_string()).unwrap_or_default(),
    };
    let value = model.get(key);
    let found = value.map(Value::type_name).unwrap_or_default();
    let finding = Finding::error(format!("{key} is stored as {found}, and must be {wanted}"))
        .evidence_of(value.map(|value| format!("its value is {value}")));
    match value.and_then(|value| convert(value, form)) {
        Some(value) => finding.exact(format!("store the same value as {wanted}"), [Edit::set_key(key, value)]),
        None => finding.advice(CONVERT_AGAIN).hides([values::RULE, shape::RULE]),
    }
}

fn convert(value: &Value, form: &KeyForm) -> Option<Value> {
    let Some(items) = value.as_array() else { return value.to_type(form.scalar?) };
    form.items.iter().find_map(|&ty| {
        let converted: Option<Vec<Value>> = items.iter().map(|item| item.to_type(ty)).collect();
        Array::new(ty, converted?).map(Value::from)
    })
}
