use ggufix_format::{Value, ValueType};
use ggufix_profile::Quirk;

use super::{for_llama, repairs};
use crate::model::keys::{self, MERGES, SCORES, TOKEN_TYPES, TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{Role, label};
use crate::{Edit, Family, Finding};

rule! {
    /// A key of the tokenizer has the wrong type.
    ///
    /// llama.cpp wants ids as `u32`, flags as `bool`, token types as `i32` and scores as `f32`. Older builds do not
    /// check the arrays, and read integer scores as if their bits were floats, which splits words wrongly. BPE
    /// never reads the scores.
    ///
    /// Repair, exact: the same value is written with the right type. An id of -1, which means none, is removed. Where
    /// the value does not convert, it is taken from `--source`.
    name: "tokenizer-key-type",
    family: Tokenizer,
    messages: ["invalid gguf type for tokenizer.ggml.", "key tokenizer.* has wrong type * but expected type"],
    check: check,
}

/// The type of a value, or of an array's items.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    One(ValueType),
    Many(ValueType),
}

/// Keys that the older builds do not read.
const NEWER_KEYS: [(&str, Form); 7] = [
    ("tokenizer.ggml.suppress_tokens", Form::Many(ValueType::I32)),
    ("tokenizer.ggml.clean_spaces", Form::One(ValueType::Bool)),
    ("tokenizer.ggml.dna_auto_tags", Form::One(ValueType::Bool)),
    (keys::NFC, Form::One(ValueType::Bool)),
    (keys::LOWERCASE, Form::One(ValueType::Bool)),
    (keys::STRIP_ACCENTS, Form::One(ValueType::Bool)),
    (super::broken_normalizer::PREPEND_SCHEME, Form::One(ValueType::String)),
];

fn check(cx: &Context) -> Found {
    let label = cx.model.get_str(TOKENIZER_MODEL).unwrap_or_default();
    if !cx.loads_tokenizer() || label::has_no_tokens(label) {
        return NOTHING;
    }
    let mut findings = Vec::new();
    for (key, wanted) in keys_to_read(label) {
        findings.extend(judge(cx, label, key, wanted));
    }
    for (key, wanted) in NEWER_KEYS {
        findings.extend(judge(cx, label, key, wanted).map(|finding| finding.only_for(&repairs::on_newest_build(cx))));
    }
    for_llama(findings)
}

/// The keys that every build reads for this kind of tokenizer, each with its type.
fn keys_to_read(label: &str) -> Vec<(&'static str, Form)> {
    let mut keys = vec![
        (TOKENS, Form::Many(ValueType::String)),
        (TOKEN_TYPES, Form::Many(ValueType::I32)),
        (SCORES, Form::Many(ValueType::F32)),
    ];
    if label::has_merges(label) {
        keys.push((MERGES, Form::Many(ValueType::String)));
    }
    if label == label::UNIGRAM {
        keys.push((keys::CHARACTER_MAP, Form::Many(ValueType::U8)));
    }
    keys.extend([TOKENIZER_MODEL, keys::PRE_TOKENIZER].map(|key| (key, Form::One(ValueType::String))));
    keys.extend(Role::ALL.map(|role| (role.key, Form::One(ValueType::U32))));
    keys.push((keys::SEGMENT_COUNT, Form::One(ValueType::U32)));
    let flags =
        [keys::ADD_BOS, keys::ADD_EOS, keys::ADD_SPACE_PREFIX, keys::SQUEEZE_SPACES, "tokenizer.ggml.add_sep_token"];
    keys.extend(flags.map(|key| (key, Form::One(ValueType::Bool))));
    keys
}

fn judge(cx: &Context, label: &str, key: &str, wanted: Form) -> Option<Finding> {
    let value = cx.model.get(key)?;
    let form = value.as_array().map_or(Form::One(value.ty()), |array| Form::Many(array.item_type()));
    if form == wanted || (key == keys::CHARACTER_MAP && form == Form::Many(ValueType::I8)) {
        return None;
    }
    let (wanted_name, says) = match wanted {
        Form::One(ty) => (ty.to_string(), format!("key {key} has wrong type {} but expected type {ty}", value.ty())),
        Form::Many(ty) => (format!("an array of {ty}"), format!("invalid gguf type for {key}")),
    };
    let message = format!("{key} is {}, not {wanted_name}", value.type_name());
    let finding = match (key, form) {
        (TOKEN_TYPES, Form::Many(ValueType::U32)) => Finding::error(message)
            .llama_says(says)
            .only_for(&cx.builds_where(|build| !build.has_quirk(Quirk::TakesUnsignedTokenTypes))),
        (SCORES, Form::Many(ValueType::I32)) => integer_scores(cx, label, message),
        _ => Finding::error(message).llama_says(says).hides([Family::Tokenizer, Family::Model]),
    };
    Some(if let Some(converted) = convert(value, wanted) {
        finding.exact(format!("write it as {wanted_name}"), [Edit::set_key(key, converted)])
    } else if value.as_integer() == Some(-1) && wanted == Form::One(ValueType::U32) {
        finding.exact("remove it, since -1 means no token", [repairs::remove_key(key)])
    } else {
        repairs::take_key(cx, key, finding)
    })
}

fn integer_scores(cx: &Context, label: &str, message: String) -> Finding {
    if !label::reads_scores(label) {
        return Finding::note(message).evidence("this kind of tokenizer never reads the scores");
    }
    let misreading = cx.builds_where(|build| build.has_quirk(Quirk::MisreadsIntegerScores));
    if misreading.is_empty() {
        return Finding::note(message)
            .evidence("the newest llama.cpp accepts that, but older builds refuse or misread it");
    }
    let mut finding = Finding::warning(message).only_for(&misreading);
    for build in misreading {
        finding = finding.symptom(build, "reads their bits as floats, and splits words wrongly");
    }
    finding
}

fn convert(value: &Value, wanted: Form) -> Option<Value> {
    match (value.as_array(), wanted) {
        (Some(array), Form::Many(ty)) => array.to_type(ty).map(Value::from),
        (Some(array), Form::One(ty)) if array.len() == 1 => array.get(0)?.to_type(ty),
        (None, Form::One(ty)) => value.to_type(ty),
        _ => None,
    }
}
