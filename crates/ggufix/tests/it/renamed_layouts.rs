//! Layouts of Ollama and of forks in which the architecture itself has another name, or a part is numbered otherwise.

use ggufix::format::{Array, TensorType, ValueType};
use ggufix::{Runtime, Verdict};
use ggufix_testkit::{Case, Gguf};

use crate::ollama::{labelled, respelled, with_norms, with_sizes, with_tensors, with_vision};

const DIALECT: &str = "foreign-dialect";
const ARCHITECTURE: &str = "general.architecture";
const PRE: &str = "tokenizer.ggml.pre";
const F32: TensorType = TensorType::F32;

fn renamed(model: Gguf, from: &str, to: &str) -> Gguf {
    respelled(model, &format!("{from}."), &format!("{to}.")).key(ARCHITECTURE, to)
}

fn written_projector(case: &Case) -> Gguf {
    Gguf::parse(&std::fs::read(case.folder.path().join("mmproj-fixed.gguf")).unwrap())
}

#[test]
fn qwen25vl_becomes_qwen2vl() {
    let text = labelled("qwen2vl").key("qwen2vl.rope.freq_base", 1e6f32).key(PRE, "qwen2");
    let blob = renamed(text.clone(), "qwen2vl", "qwen25vl").key(PRE, "default");
    let blob = with_vision(blob, "qwen25vl").key("qwen25vl.rope.mrope_section", Array::from_iter([4, 6, 6])).tensor(
        "v.merger.mlp.2.weight",
        &[16, 32],
        F32,
    );
    let case = Case::of(&blob);
    let expected = text.key("qwen2vl.rope.dimension_sections", Array::from_iter([4, 6, 6, 0]));
    case.repairs(DIALECT, "unknown model architecture: 'qwen25vl'", &expected);

    let projector = written_projector(&case);
    assert_eq!(projector.data_of("mm.2.weight"), blob.data_of("v.merger.mlp.2.weight"));
    assert_eq!(projector.header.get("clip.vision.n_wa_pattern"), Some(&8u32.into()));
}

#[test]
fn qwen3vls_mergers_are_named_after_the_blocks_that_they_follow() {
    let text = with_norms(labelled("qwen3vl"), &["attn_q_norm", "attn_k_norm"]);
    let text = text.key("qwen3vl.rope.freq_base", 5e6f32).key(PRE, "qwen2");
    let blob = with_vision(text.clone(), "qwen3vl")
        .key("qwen3vl.rope.mrope_section", Array::from_iter([6, 5, 5]))
        .key("qwen3vl.vision.deepstack_visual_indexes", Array::from_iter([1, 7]))
        .tensor("v.deepstack_merger.0.norm.weight", &[16], F32)
        .tensor("v.deepstack_merger.1.linear_fc1.weight", &[16, 16], F32);
    let case = Case::of(&blob);
    let expected = text
        .key("qwen3vl.rope.dimension_sections", Array::from_iter([6, 5, 5, 0]))
        .key("qwen3vl.n_deepstack_layers", 2u32);
    case.repairs(DIALECT, "wrong number of tensors", &expected);

    let projector = written_projector(&case);
    assert_eq!(projector.data_of("v.deepstack.1.norm.weight"), blob.data_of("v.deepstack_merger.0.norm.weight"));
    assert_eq!(projector.data_of("v.deepstack.7.fc1.weight"), blob.data_of("v.deepstack_merger.1.linear_fc1.weight"));

    let unlisted = Case::of(&blob.tensor("v.deepstack_merger.2.norm.weight", &[16], F32));
    assert!(unlisted.finds(DIALECT, "").repair.unwrap().summary.contains("has no number for v.deepstack_merger.2"));
}

#[test]
fn olmo3_becomes_olmo2() {
    let model = labelled("olmo2").without("blk.0.attn_norm.weight").without("blk.0.ffn_norm.weight");
    let model = with_norms(model, &["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"]);
    let model = model.key("olmo2.rope.freq_base", 5e5f32).key(PRE, "dbrx");
    let model = model.key("olmo2.rope.scaling.type", "yarn").key("olmo2.rope.scaling.factor", 8f32);
    let blob = renamed(model.clone(), "olmo2", "olmo3").key(PRE, "default");
    let blob = blob.key("olmo3.rope.scaling.attn_factor", 1.208f32);
    Case::of(&blob).repairs(DIALECT, "unknown model architecture: 'olmo3'", &model);
    Case::of(&blob.key(ARCHITECTURE, "olmo2")).repairs(DIALECT, "key not found in model", &model);
}

#[test]
fn a_forks_gemma_assistant_gets_the_names_of_llama_cpp() {
    let sizes = [("sliding_window", 8), ("key_length_swa", 32), ("value_length_swa", 32)];
    let mut model = with_sizes(labelled("gemma4-assistant"), "gemma4-assistant.attention", &sizes);
    model = with_norms(model, &["attn_q_norm", "post_attention_norm", "post_ffw_norm"]);
    model =
        with_tensors(model, "nextn", &[("pre_projection.weight", &[96, 32]), ("post_projection.weight", &[32, 48])])
            .tensor("blk.0.layer_output_scale.weight", &[1], F32)
            .without("output.weight")
            .without("blk.0.attn_k.weight")
            .without("blk.0.attn_v.weight")
            .key(
                "gemma4-assistant.attention.sliding_window_pattern",
                Array::new(ValueType::Bool, [true.into()]).unwrap(),
            )
            .key("gemma4-assistant.rope.freq_base", 1e6f32)
            .key("tokenizer.ggml.add_bos_token", true);
    let fork = respelled(renamed(model.clone(), "gemma4-assistant", "gemma4_assistant"), "nextn.", "mtp.");
    let fork = fork.tensor("mtp.centroids.weight", &[32, 4], F32);
    let expected = with_sizes(model, "gemma4-assistant", &[("embedding_length_out", 48), ("nextn_predict_layers", 1)]);
    Case::of(&fork.key("gemma4_assistant.n_embd_backbone", 48u32)).repairs(DIALECT, "'gemma4_assistant'", &expected);
}

#[test]
fn an_architecture_that_only_ollama_has_fails_in_llama_cpp() {
    let case = Case::of(&labelled("mllama")).runtimes(&[Runtime::LLAMA_CPP, Runtime::OLLAMA]);
    assert_eq!(case.check().verdicts, [(Runtime::LLAMA_CPP, Verdict::Fails), (Runtime::OLLAMA, Verdict::Unknown)]);
    Case::of(&labelled("mllama")).declines("untranslated-layout", "unknown model architecture: 'mllama'");
}
