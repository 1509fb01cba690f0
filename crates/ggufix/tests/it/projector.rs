use ggufix::format::{Array, TensorType, ValueType};
use ggufix::{Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, build_9222};

use crate::role::beside;

const F32: TensorType = TensorType::F32;
const TYPE: &str = "clip.projector_type";

/// A vision encoder that is 32 wide and sees 4 x 4 patches, without the projection behind it.
fn encoder(projector_type: &str, blocks: u32) -> Gguf {
    let halves = || Array::new(ValueType::F32, [0.5f32; 3].map(Into::into)).unwrap();
    let mut model = Gguf::default()
        .key("general.architecture", "clip")
        .key("clip.has_vision_encoder", true)
        .key(TYPE, projector_type)
        .key("clip.vision.attention.layer_norm_epsilon", 1e-6f32)
        .key("clip.vision.image_mean", halves())
        .key("clip.vision.image_std", halves())
        .tensor("v.patch_embd.weight", &[8, 8, 3, 32], F32);
    let sizes = [
        ("embedding_length", 32),
        ("feed_forward_length", 64),
        ("attention.head_count", 2),
        ("block_count", blocks),
        ("projection_dim", 32),
        ("image_size", 32),
        ("patch_size", 8),
    ];
    for (key, value) in sizes {
        model = model.key(&format!("clip.vision.{key}"), value);
    }
    let shapes: [(&str, &[u64]); 7] = [
        ("attn_q", &[32, 32]),
        ("attn_k", &[32, 32]),
        ("attn_v", &[32, 32]),
        ("attn_out", &[32, 32]),
        ("ffn_up", &[32, 64]),
        ("ffn_down", &[64, 32]),
        ("ln1", &[32]),
    ];
    for block in 0..blocks {
        for (name, shape) in shapes {
            model = model.tensor(&format!("v.blk.{block}.{name}.weight"), shape, F32);
        }
    }
    model
}

/// A sound projector for a model of this width.
pub fn pixtral(width: u64) -> Gguf {
    let model = encoder("pixtral", 2).tensor("mm.1.weight", &[32, 48], F32).tensor("mm.2.weight", &[48, width], F32);
    model.tensor("v.token_embd.img_break", &[width], F32)
}

fn smolvlm(blocks: u32) -> Gguf {
    let model = encoder("idefics3", blocks).key("clip.vision.projector.scale_factor", 2u32);
    model.tensor("v.position_embd.weight", &[32, 16], F32).tensor("mm.model.fc.weight", &[128, 32], F32)
}

fn llava() -> Gguf {
    let model =
        encoder("mlp", 2).key("clip.has_llava_projector", true).tensor("v.position_embd.weight", &[32, 16], F32);
    let model = model.tensor("mm.0.weight", &[32, 48], F32).tensor("mm.0.bias", &[48], F32);
    model.tensor("mm.2.weight", &[48, 32], F32).tensor("mm.2.bias", &[32], F32)
}

fn verdicts(model: &Gguf) -> Vec<Verdict> {
    let report = Case::of(model).runtimes(&[Runtime::LLAMA_CPP, build_9222(), Runtime::OLLAMA]).check();
    report.verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn a_sound_projector_runs_whatever_else_it_holds() {
    for model in [pixtral(32), smolvlm(2), llava(), pixtral(32).tensor("unheard_of", &[3], F32)] {
        assert_eq!(verdicts(&model), [Verdict::Runs; 3]);
    }
}

#[test]
fn exchanged_feed_forward_matrices_pass_only_where_the_loader_undoes_that() {
    let exchanged = |model: Gguf| {
        model.tensor("v.blk.0.ffn_up.weight", &[64, 32], F32).tensor("v.blk.0.ffn_down.weight", &[32, 64], F32)
    };
    assert_eq!(verdicts(&exchanged(smolvlm(2)))[0], Verdict::Runs);
    Case::of(&exchanged(pixtral(32))).declines("projector-shape", "v.blk.0.ffn_up.weight is [64, 32]");
}

#[test]
fn a_missing_key_is_taken_from_the_tensors_if_they_tell() {
    let sound = smolvlm(2);
    for key in ["embedding_length", "feed_forward_length", "block_count", "projection_dim", "image_size", "patch_size"]
    {
        let key = format!("clip.vision.{key}");
        Case::of(&sound.clone().without(&key)).repairs("projector-keys", &key, &sound);
    }
    for key in ["attention.head_count", "attention.layer_norm_epsilon", "image_mean"] {
        Case::of(&sound.clone().without(&format!("clip.vision.{key}"))).declines("projector-keys", key);
    }
    let switch = "clip.has_vision_encoder";
    Case::of(&sound.clone().without(switch)).repairs("projector-keys", switch, &sound);
    Case::of(&sound.key(switch, false)).declines("projector-keys", switch);
}

#[test]
fn a_key_gets_its_type() {
    let signed = pixtral(32).key("clip.vision.patch_size", 8i32);
    Case::of(&signed).repairs("projector-keys", "stored as i32, and must be u32", &pixtral(32));
}

#[test]
fn a_missing_type_is_found_where_only_one_suits() {
    Case::of(&llava().without(TYPE)).pinned().repairs("projector-keys", TYPE, &llava());
    Case::of(&smolvlm(2).without(TYPE)).guesses("projector-keys", TYPE, &smolvlm(2));
    Case::of(&pixtral(32).without(TYPE)).declines("projector-keys", "lightonocr, pixtral");
}

#[test]
fn an_unknown_type_fails() {
    Case::of(&pixtral(32).key(TYPE, "pixtrall")).pinned().declines("unknown-projector-type", "did you mean pixtral?");
    Case::of(&pixtral(32).key(TYPE, "hunyuanocr")).declines("unknown-projector-type", "llama.cpp@9222 knows");
}

#[test]
fn a_missing_tensor_fails_or_misbehaves() {
    let rule = "missing-projector-tensor";
    let without_break = pixtral(32).without("v.token_embd.img_break");
    Case::of(&without_break).pinned().declines(rule, "unable to find tensor v.token_embd.img_break");
    assert_eq!(verdicts(&without_break), [Verdict::Fails, Verdict::Fails, Verdict::Unknown]);
    Case::of(&pixtral(32).without("v.blk.1.attn_q.weight")).declines(rule, "crashes");

    let mut empty = pixtral(32);
    empty.header.tensors.clear();
    empty.data.clear();
    Case::of(&empty).declines(rule, "has no tensors");

    let without_norm = smolvlm(12).without("v.blk.7.ln1.weight");
    assert_eq!(Case::of(&without_norm).finds(rule, "v.blk.7.ln1.weight").severity, Severity::Warning);
}

#[test]
fn a_key_that_the_tensors_contradict_is_named() {
    let (rule, sound, scale) = ("projector-values", smolvlm(2), "clip.vision.projector.scale_factor");
    Case::of(&sound.clone().key(scale, 4u32)).pinned().guesses(rule, "made for 2", &sound);
    Case::of(&sound.clone().without(scale)).repairs(rule, "do not suit the default", &sound);
    Case::of(&sound.clone().key("clip.vision.embedding_length", 64u32)).guesses(rule, "made for 32", &sound);
    Case::of(&sound.clone().key("clip.vision.block_count", 1u32)).guesses(rule, "has 2 blocks", &sound);
    Case::of(&sound.key("clip.use_gelu", true).key("clip.use_silu", true)).declines(rule, "both use_gelu and use_silu");
}

#[test]
fn a_wrong_shape_fails_unless_ggml_repeats_the_tensor() {
    let rule = "projector-shape";
    Case::of(&pixtral(32).tensor("mm.2.weight", &[40, 32], F32)).pinned().declines(rule, "must be [48, 32]");
    let short = pixtral(32).tensor("v.blk.1.ln1.weight", &[16], F32);
    assert_eq!(Case::of(&short).finds(rule, "repeats the values").severity, Severity::Warning);
}

#[test]
fn a_narrow_norm_is_widened() {
    let with_norm = |ty: TensorType| {
        pixtral(32).tensor_of("v.pre_ln.weight", &[32], ty, vec![0; ty.size_of(&[32]).unwrap() as usize])
    };
    Case::of(&with_norm(TensorType::F16)).pinned().repairs("projector-tensor-type", "v.pre_ln.weight", &with_norm(F32));
    assert_eq!(verdicts(&pixtral(32).tensor("mm.1.weight", &[32, 48], TensorType::Q4_0)), [Verdict::Runs; 3]);
}

#[test]
fn a_new_type_is_no_fault_of_the_file() {
    let model = encoder("muse-glimmer", 2).tensor("v.position_embd.weight", &[32, 16], F32);
    let model = model.tensor("mm.0.weight", &[128, 48], F32).tensor("mm.1.weight", &[48, 48], F32);
    let model = model.tensor("mm.2.weight", &[48, 32], F32);
    assert_eq!(verdicts(&model), [Verdict::Runs, Verdict::Fails, Verdict::Runs]);
    Case::of(&model).runtimes(&[build_9222()]).pinned().declines("projector-too-new", "update llama.cpp");
}

#[test]
fn what_was_not_measured_is_unknown() {
    let with_experts = pixtral(32).tensor("v.blk.0.ffn_gate_exps.weight", &[32, 8, 2], F32);
    Case::of(&with_experts).pinned().finds("unmeasured-projector", "ffn_gate_exps");
    assert_eq!(verdicts(&with_experts)[0], Verdict::Unknown);
}

#[test]
fn deepstack_layers_are_part_of_the_fit() {
    let mut qwen = encoder("qwen3vl_merger", 1);
    let shapes: [(&str, &[u64]); 11] = [
        ("v.patch_embd.weight.1", &[8, 8, 3, 32]),
        ("v.patch_embd.bias", &[32]),
        ("v.position_embd.weight", &[32, 16]),
        ("v.blk.0.attn_qkv.weight", &[32, 96]),
        ("v.blk.0.attn_qkv.bias", &[96]),
        ("v.deepstack.0.fc1.weight", &[128, 48]),
        ("v.deepstack.0.fc2.weight", &[48, 32]),
        ("mm.0.weight", &[128, 48]),
        ("mm.0.bias", &[48]),
        ("mm.2.weight", &[48, 32]),
        ("mm.2.bias", &[32]),
    ];
    for (name, shape) in shapes {
        qwen = qwen.tensor(name, shape, F32);
    }
    beside(&qwen, &Gguf::sound()).declines("base-model-fit", "a model that is 32 wide, with 1 deepstack layer");
    beside(&qwen, &Gguf::sound().key("llama.n_deepstack_layers", 1u32)).finds("base-model-fit", " fits ");
}
