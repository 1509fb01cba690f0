use ggufix::Severity;
use ggufix::format::{Array, TensorType, Value};
use serde_json::json;

use crate::support::*;

fn strings(model: &Gguf, key: &str) -> Vec<String> {
    model.items(key).iter().map(|item| item.as_str().unwrap().into()).collect()
}

fn vocab(model: &Gguf) -> serde_json::Value {
    strings(model, TOKENS).into_iter().zip(0..).collect::<serde_json::Value>()
}

fn without_merges() -> Case {
    Case::of(&Gguf::sound().without(MERGES))
}

#[test]
fn merges_come_from_tokenizer_json_in_both_spellings() {
    let sound = Gguf::sound();
    let joined = strings(&sound, MERGES);
    let pairs: Vec<Vec<&str>> = joined.iter().map(|merge| merge.split(' ').collect()).collect();
    for merges in [json!(joined), json!(pairs)] {
        let file = json!({ "model": { "type": "BPE", "vocab": vocab(&sound), "merges": merges } });
        without_merges().source(&[("tokenizer.json", file.to_string())]).repairs("missing-merges", "no merges", &sound);
    }
}

#[test]
fn merges_come_from_a_merges_txt_as_people_save_it() {
    let sound = Gguf::sound();
    let lines = strings(&sound, MERGES).join("\r\n\r\n");
    for (last, remark) in [("Ġunfinis", "no pair: \"Ġunfinis\""), ("Ġ th", "cut off")] {
        let text = format!("\u{feff}#version: 0.2\r\n{lines}\r\n{last}");
        let beside =
            [("vocab.json", vocab(&sound)), ("tokenizer.json", json!({ "model": { "vocab": vocab(&sound) } }))];
        for (name, json) in beside {
            let case = without_merges().source(&[("merges.txt", text.clone()), (name, json.to_string())]);
            case.repairs("missing-merges", remark, &sound);
        }
    }
}

#[test]
fn merges_come_from_another_gguf_but_not_another_models() {
    let sound = Gguf::sound();
    without_merges().source(&[("same.gguf", sound.bytes())]).repairs("missing-merges", "no merges", &sound);
    let other = sound.edit_items(TOKENS, |tokens| tokens.swap(256, 257));
    without_merges().source(&[("other.gguf", other.bytes())]).declines("missing-merges", "another model's");
    without_merges().source(&[("merges.txt", "x y\nxy z\nq r\n")]).declines("missing-merges", "another model's");
}

#[test]
fn merges_cut_short_in_the_source_are_written_with_a_warning() {
    let sound = Gguf::sound();
    let case = without_merges().source(&[("merges.txt", strings(&sound, MERGES)[..4].join("\n"))]);
    let cut = case.fixed(false).unwrap();
    assert_eq!(cut.items(MERGES).len(), 4);
    assert_eq!(Case::of(&cut).finds("unreachable-tokens", "2 tokens unreachable").severity, Severity::Warning);
    assert_same(&case.fixed(true).unwrap(), &sound);
    Case::of(&cut).source(&[("whole.gguf", sound.bytes())]).repairs("unreachable-tokens", "cut short", &sound);
}

#[test]
fn merges_are_guessed_only_where_the_order_explains_the_tokens() {
    without_merges().guesses("missing-merges", "no merges", &Gguf::sound());
    let shuffled = Gguf::sound().without(MERGES).edit_items(TOKENS, |tokens| tokens[256..262].reverse());
    Case::of(&shuffled).declines("missing-merges", "cannot be rebuilt");
}

#[test]
fn a_short_vocabulary_is_padded_with_scores_in_step() {
    let mut short = Gguf::sound().key("tokenizer.ggml.scores", Array::from_iter([0f32; 263]));
    for name in ["token_embd.weight", "output.weight"] {
        short = short.tensor(name, &[32, 265], TensorType::F16);
    }
    let padded = short
        .clone()
        .edit_items(TOKENS, |tokens| tokens.extend(["[PAD263]", "[PAD264]"].map(Value::from)))
        .edit_items(TYPES, |types| types.extend([5; 2].map(Value::I32)))
        .edit_items("tokenizer.ggml.scores", |scores| scores.extend([-1000.0; 2].map(Value::F32)));
    Case::of(&short).repairs("short-vocabulary", "265 rows", &padded);
}
