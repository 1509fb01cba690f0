use ggufix_format::{Value, ValueType};
use ggufix_profile::Quirk;

use super::{for_llama, repairs};
use crate::model::keys::{self, MERGES, SCORES, TOKEN_TYPES, TOKENIZER_MODEL, TOKENS};
use crate::rules::{Context, Found, NOTHING};
use crate::tokenizer::{End, Role, label};
use crate::{Edit, Family, Finding};

rule! {
    /// A key of the tokenizer has the wrong type.
    ///
    /// llama.cpp wants ids as `u32`, flags as `bool`, token types as `i32` and scores as `f32`. Older builds do not
    /// check the arrays, and read integer scores as if their bits were floats, which splits words wrongly.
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

fn check(cx: &Context) -> Found {
    let label = cx.model.get_str(TOKENIZER_MODEL).unwrap_or_default();
    if !cx.loads_tokenizer() || label::has_no_tokens(label) {
        return NOTHING;
    }
    let flags = [keys::ADD_SPACE_PREFIX, keys::SQUEEZE_SPACES, "tokenizer.ggml.add_sep_token"];
    let forms = [(TOKENS, ValueType::String), (TOKEN_TYPES, ValueType::I32), (SCORES, ValueType::F32)]
        .into_iter()
        .chain(label::has_merges(label).then_some((MERGES, ValueType::String)))
        .chain((label == label::UNIGRAM).then_some((keys::CHARACTER_MAP, ValueType::U8)))
        .map(|(key, ty)| (key, Form::Many(ty)))
        .chain([TOKENIZER_MODEL, keys::PRE_TOKENIZER].map(|key| (key, Form::One(ValueType::String))))
        .chain(Role::ALL.map(|role| (role.key, Form::One(ValueType::U32))))
        .chain(End::BOTH.map(End::flag).into_iter().chain(flags).map(|key| (key, Form::One(ValueType::Bool))));
    for_llama(forms.filter_map(|(key, wanted)| judge(cx, key, cx.model.get(key)?, wanted)))
}

fn judge(cx: &Context, key: &str, value: &Value, wanted: Form) -> Option<Finding> {
    let form = value.as_array().map_or(Form::One(value.ty()), |array| Form::Many(array.item_type()));
    let (wanted_name, says) = match wanted {
        _ if form == wanted || (key == keys::CHARACTER_MAP && form == Form::Many(ValueType::I8)) => return None,
        Form::One(ty) => (ty.to_string(), format!("key {key} has wrong type {} but expected type {ty}", value.ty())),
        Form::Many(ty) => (format!("an array of {ty}"), format!("invalid gguf type for {key}")),
    };
    let message = format!("{key} is {}, not {wanted_name}", value.type_name());
    let misreading_scores = cx.builds_where(|build| build.has_quirk(Quirk::MisreadsIntegerScores));
    let finding = match (key, form) {
        (TOKEN_TYPES, Form::Many(ValueType::U32)) => Finding::error(message)
            .llama_says(says)
            .only_for(&cx.builds_where(|build| !build.has_quirk(Quirk::TakesUnsignedTokenTypes))),
        (SCORES, Form::Many(ValueType::I32)) if !misreading_scores.is_empty() => {
            let mut finding = Finding::warning(message).only_for(&misreading_scores);
            for &build in &misreading_scores {
                finding = finding.symptom(build, "reads their bits as floats, and splits words wrongly");
            }
            finding
        }
        (SCORES, Form::Many(ValueType::I32)) => {
            Finding::note(message).evidence("the newest llama.cpp accepts that, but older builds refuse or misread it")
        }
        _ => Finding::error(message).llama_says(says).hides([Family::Tokenizer, Family::Model]),
    };
    let from_source = || {
        let source = cx.source.filter(|source| !source.identify(cx.model).is_other())?;
        source.tokenizer_keys(cx.model).ok()?.into_iter().find(|theirs| theirs.name == key)
    };
    Some(if let Some(converted) = convert(value, wanted) {
        finding.exact(format!("write it as {wanted_name}"), [Edit::set_key(key, converted)])
    } else if value.as_integer() == Some(-1) && wanted == Form::One(ValueType::U32) {
        finding.exact("remove it, since -1 means no token", [repairs::remove_key(key)])
    } else if let Some(theirs) = from_source() {
        finding.exact("take it from the source", repairs::set_keys([theirs]))
    } else {
        finding.advice(repairs::GIVE_SOURCE)
    })
}

fn convert(value: &Value, wanted: Form) -> Option<Value> {
    match (value.as_array(), wanted) {
        (Some(array), Form::Many(ty)) => array.to_type(ty).map(Value::from),
        (Some(array), Form::One(ty)) if array.len() == 1 => array.get(0)?.to_type(ty),
        (None, Form::One(ty)) => value.to_type(ty),
        _ => None,
    }
}
