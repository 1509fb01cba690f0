//! The forms that an original comes in, and those that cannot be compared.

use ggufix::Source;
use ggufix::format::TensorType;
use ggufix_testkit::{Case, assert_fails};
use serde_json::json;

use super::llama::{Checkpoint, with_values};
use super::{UP, compared};

const INDEX: &str = "model.safetensors.index.json";

fn in_two_shards(original: &Checkpoint) -> Vec<(&'static str, Vec<u8>)> {
    let shard_of = |name: &str| if name.contains("mlp") { "b.safetensors" } else { "a.safetensors" };
    let map: serde_json::Map<_, _> =
        original.tensors.keys().map(|name| (name.clone(), shard_of(name).into())).collect();
    vec![
        ("config.json", original.config.to_string().into()),
        (INDEX, json!({ "weight_map": map }).to_string().into()),
        ("a.safetensors", original.safetensors(TensorType::F32, |name| shard_of(name) == "a.safetensors")),
        ("b.safetensors", original.safetensors(TensorType::F16, |name| shard_of(name) == "b.safetensors")),
        ("consolidated.safetensors", b"not used".into()),
    ]
}

#[track_caller]
fn assert_not_checked(case: &Case, text: &str) {
    let report = case.check();
    assert!(report.is_sound() && report.not_checked.iter().any(|line| line.contains(text)), "{report:#?}");
}

#[test]
fn shards_are_read_through_their_index() {
    let original = Checkpoint::llama();
    let mut case = Case::of(&original.converted(TensorType::F16)).source(&in_two_shards(&original)).deep();
    assert!(case.faults().is_empty());
    assert_eq!(compared(&case), Some((30, 30)));
    let folder = case.folder.path().join("source");
    case.options.check.source = Some(Source::open(folder.join(INDEX)).unwrap());
    assert_eq!(compared(&case), Some((30, 30)));
    case.options.check.source = Some(Source::open(folder.join("b.safetensors")).unwrap());
    assert_not_checked(&case, "21 tensors such as token_embd.weight");
}

#[test]
fn an_index_cannot_lead_out_of_its_folder() {
    for name in ["../model.gguf", "/etc/passwd", "sub\\a.safetensors", "..", ""] {
        let case = Case::of_files(&[(INDEX, json!({"weight_map": {"w": name}}).to_string())]);
        assert_fails(Source::open(&case.path).map(drop), "is not the name of a file beside it");
    }
}

#[test]
fn without_config_json_the_files_own_keys_give_the_heads() {
    let original = Checkpoint::llama();
    let case = Case::of(&original.converted(TensorType::Q8_0)).source(&original.files()[1..]);
    assert!(case.faults().is_empty());
    assert_eq!(compared(&case), Some((30, 30)));
}

#[test]
fn another_gguf_of_any_quantization_serves_as_the_original() {
    let original = Checkpoint::llama();
    let [fine, sound, coarse] = [TensorType::F32, TensorType::Q8_0, TensorType::Q4_0].map(|ty| original.converted(ty));
    let nan = with_values(sound.clone(), UP, |weights| weights[0] = f32::NAN);
    for source in [&fine, &sound, &coarse] {
        assert!(Case::of(&sound).source(&[("s.gguf", source.bytes())]).deep().faults().is_empty());
    }
    Case::of(&nan).source(&[("s.gguf", fine.bytes())]).repairs("non-finite-weights", UP, &sound);
    let shards = sound.set("s", 7);
    let shards: Vec<(&str, &Vec<u8>)> = shards.iter().map(|(name, bytes)| (name.as_str(), bytes)).collect();
    Case::of(&nan).source(&shards).repairs("non-finite-weights", UP, &sound);

    let case = Case::of(&nan).source(&[("s.gguf", coarse.bytes())]);
    case.finds("non-finite-weights", "more coarsely quantized");
    assert!(case.fixed(false).is_none());
    assert_eq!(case.fixed(true).unwrap().data_of(UP), coarse.data_of(UP));
}

#[test]
fn what_cannot_be_compared_is_listed_and_is_no_fault() {
    let original = Checkpoint::llama();
    let model = original.converted(TensorType::Q8_0);
    let with_setting = |name: &str, value| {
        let mut changed = original.clone();
        changed.config[name] = value;
        changed.case(&model)
    };
    assert_not_checked(&with_setting("architectures", json!(["NewForCausalLM"])), "NewForCausalLM");
    assert_not_checked(&with_setting("quantization_config", json!({"quant_method": "awq"})), "quantized with awq");
    let [config, (name, weights)] = <[_; 2]>::try_from(original.files()).unwrap();
    let with_weights = |bytes: &[u8]| Case::of(&model).source(&[config.clone(), (name, bytes.into())]);
    assert_not_checked(&Case::of(&model).source(std::slice::from_ref(&config)), "the source has no weights");
    assert_not_checked(&with_weights(b"version https://git-lfs.github.com/spec/v1"), "git-LFS pointer");
    assert_not_checked(&with_weights(&weights[..weights.len() - 2]), "output_norm.weight against the original");

    let mut as_fp8 = weights.clone();
    let entry = b"\"lm_head.weight\":{\"dtype\":\"BF16";
    let at = weights.windows(entry.len()).position(|window| window == entry).unwrap();
    as_fp8[at + entry.len() - 4..][..4].copy_from_slice(b"F8_E");
    assert_not_checked(&with_weights(&as_fp8), "output.weight against the original (quantized or incomplete");
    assert_eq!(compared(&with_weights(&as_fp8)), Some((29, 30)));
}

#[test]
fn a_padded_vocabulary_is_compared_as_far_as_both_go() {
    let original = Checkpoint::llama();
    let mut padded = original.clone();
    for name in ["model.embed_tokens.weight", "lm_head.weight"] {
        let (shape, weights) = padded.tensors.get_mut(name).unwrap();
        shape[0] += 9;
        weights.extend([0.25; 9 * 64]);
    }
    let sound = original.converted(TensorType::F16);
    assert_eq!(compared(&padded.case(&sound).deep()), Some((30, 30)));
    let nan = with_values(sound.clone(), "output.weight", |weights| weights[3] = f32::NAN);
    padded.case(&nan).deep().repairs("non-finite-weights", "output.weight", &sound);
}
