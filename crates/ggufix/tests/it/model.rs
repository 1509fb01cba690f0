//! Keys and tensors, held to the profiles of llama.cpp.

use ggufix::format::{Array, TensorType, Value};
use ggufix::{Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, TOKENS, assert_same, build_9222};

const ARCHITECTURE: &str = "general.architecture";
const BLOCKS: &str = "llama.block_count";
const HEADS: &str = "llama.attention.head_count";
const KV_HEADS: &str = "llama.attention.head_count_kv";
const EPSILON: &str = "llama.attention.layer_norm_rms_epsilon";
const BASE: &str = "llama.rope.freq_base";

const F32: TensorType = TensorType::F32;

/// Two blocks, with four heads of which two are for keys and values.
fn llama() -> Gguf {
    let model = Gguf::sound().key(BLOCKS, 2u32).key(HEADS, 4u32).key(KV_HEADS, 2u32).key(BASE, 500_000f32);
    with_block(with_block(model.key("llama.feed_forward_length", 64u32), 0), 1)
}

fn with_block(model: Gguf, block: u32) -> Gguf {
    let shapes: [(&str, &[u64]); 9] = [
        ("attn_norm", &[32]),
        ("attn_q", &[32, 32]),
        ("attn_k", &[32, 16]),
        ("attn_v", &[32, 16]),
        ("attn_output", &[32, 32]),
        ("ffn_norm", &[32]),
        ("ffn_gate", &[32, 64]),
        ("ffn_up", &[32, 64]),
        ("ffn_down", &[64, 32]),
    ];
    shapes.iter().fold(model, |model, (name, dims)| model.tensor(&format!("blk.{block}.{name}.weight"), dims, F32))
}

/// The same keys, under the name of another architecture.
fn renamed(mut model: Gguf, architecture: &str) -> Gguf {
    for key in &mut model.header.keys {
        key.name = key.name.to_string_lossy().replacen("llama.", &format!("{architecture}."), 1).into();
    }
    model.key(ARCHITECTURE, architecture)
}

fn with_tensor_renamed(mut model: Gguf, from: &str, to: &str) -> Gguf {
    let at = model.position(from).unwrap();
    model.header.tensors[at].name = to.into();
    model
}

/// The model with a `config.json` of its size, which also has these `settings`.
fn with_config(model: &Gguf, settings: &str) -> Case {
    let config =
        format!(r#"{{"architectures": ["LlamaForCausalLM"], "hidden_size": 32, "num_hidden_layers": 2, {settings}}}"#);
    Case::of(model).source(&[("config.json", config)])
}

fn verdicts(case: &Case) -> Vec<Verdict> {
    case.check().verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

#[test]
fn a_sound_model_runs_in_every_build() {
    for model in [llama(), llama().without("output.weight"), llama().key(KV_HEADS, Array::from_iter([2, 2]))] {
        let case = Case::of(&model).runtimes(&[Runtime::LLAMA_CPP, build_9222(), Runtime::OLLAMA]);
        assert_eq!(verdicts(&case), [Verdict::Runs; 3], "{:#?}", case.check());
    }
}

#[test]
fn the_architecture_comes_from_the_keys() {
    Case::of(&llama().without(ARCHITECTURE)).pinned().repairs("missing-architecture", "missing", &llama());
    Case::of(&llama().key(ARCHITECTURE, 1u32)).repairs("missing-architecture", "not a string", &llama());
    for name in ["Llama", "llama ", "lama", "LlamaForCausalLM", "gpt2"] {
        Case::of(&llama().key(ARCHITECTURE, name)).repairs("mismatched-architecture", name, &llama());
    }
    Case::of(&llama().key(ARCHITECTURE, "mistral3")).pinned().guesses("mismatched-architecture", "fit both", &llama());
}

#[test]
fn an_unknown_architecture_is_never_relabelled() {
    Case::of(&renamed(llama(), "llama9")).pin("unknown-architecture");
    for model in [renamed(llama(), "llama9"), renamed(llama(), "Llama"), llama().key(ARCHITECTURE, "llama9")] {
        let case = Case::of(&model.clone().without(TOKENS));
        assert_eq!(case.finds("unknown-architecture", "update llama.cpp").severity, Severity::Note);
        assert_eq!(verdicts(&case), [Verdict::Unknown]);
        assert_same(&Case::of(&model).fixed(true).unwrap(), &model);
    }
}

#[test]
fn a_file_for_the_newer_build_is_sound() {
    let newer_architecture = renamed(llama(), "nanbeige");
    let newer_tensor = llama().tensor("blk.0.attn_k.k_scale", &[1], F32);
    for model in [newer_architecture, newer_tensor] {
        let case = Case::of(&model).runtimes(&both_builds());
        case.declines("runtime-too-old", "the file is sound; update llama.cpp");
        assert_eq!(verdicts(&case), [Verdict::Runs, Verdict::Fails]);
    }
    let broken = Case::of(&renamed(llama(), "nanbeige").without("output_norm.weight")).runtimes(&[build_9222()]);
    assert!(!broken.pinned().finds("runtime-too-old", "needs a newer").message.contains("sound"));
}

#[test]
fn keys_get_the_type_that_the_loader_wants() {
    let context = "llama.context_length";
    let as_array = Array::from_iter([128]).into();
    for value in [Value::I32(128), Value::U64(128), Value::F32(128.0), "128".into(), as_array] {
        Case::of(&llama().key(context, value)).runtimes(&both_builds()).repairs("key-type", context, &llama());
    }
    Case::of(&llama().key(EPSILON, Value::F64(1e-5))).pinned().repairs("key-type", "f64", &llama());
    Case::of(&llama().key(KV_HEADS, -1)).repairs("key-type", "-1", &llama());
    Case::of(&llama().key(context, "long")).declines("key-type", "--set llama.context_length");
    Case::of(&llama().key("llama.rope.scaling.type", 1u32)).guesses("key-type", "scaling.type", &llama());
    Case::of(&llama().key("llama.pooling_type", -1)).guesses("key-type", "pooling_type", &llama());
}

#[test]
fn arrays_get_the_length_that_the_loader_wants() {
    let heads = |items: &[i32]| llama().key(KV_HEADS, Array::from_iter(items.to_vec()));
    Case::of(&heads(&[2, 2, 2])).pinned().repairs("key-length", "expected 2, got 3", &heads(&[2, 2]));
    Case::of(&heads(&[2, 1, 4])).repairs("key-length", KV_HEADS, &llama());
    let sections = |items: &[i32]| {
        renamed(llama(), "qwen2vl").key("qwen2vl.rope.dimension_sections", Array::from_iter(items.to_vec()))
    };
    Case::of(&sections(&[2, 1, 1])).repairs("key-length", "expected 4, got 3", &sections(&[2, 1, 1, 0]));
}

#[test]
fn missing_keys_come_from_the_shapes_or_the_source() {
    for key in [BLOCKS, "llama.embedding_length"] {
        Case::of(&llama().without(key)).repairs("missing-key", key, &llama());
    }
    Case::of(&llama().without(EPSILON)).pinned().guesses("missing-key", "key not found", &llama());
    let repaired = llama().key(EPSILON, 1e-6f32);
    with_config(&llama().without(EPSILON), r#""rms_norm_eps": 1e-6"#).repairs("missing-key", EPSILON, &repaired);
    let misspelt = |model: Gguf| model.key("llama.attention.layer_norm_rms_eps", 1e-6f32);
    Case::of(&misspelt(llama().without(EPSILON))).guesses("missing-key", EPSILON, &misspelt(repaired));
}

#[test]
fn keys_that_contradict_the_shapes_are_derived_from_them() {
    for key in [KV_HEADS, HEADS, "llama.feed_forward_length"] {
        Case::of(&llama().without(key)).runtimes(&both_builds()).repairs("contradicted-key", key, &llama());
    }
    let sized = llama().key("llama.rope.dimension_count", 8u32);
    Case::of(&sized.clone().key(KV_HEADS, 4u32)).pinned().repairs("contradicted-key", "the tensors need 2", &sized);
    Case::of(&llama().key("llama.embedding_length", 64u32)).repairs("contradicted-key", "is 64", &llama());
    let two = llama().without(KV_HEADS).key("llama.feed_forward_length", 7u32);
    assert_same(&Case::of(&two).fixed(false).unwrap(), &llama());
}

#[test]
fn two_keys_that_would_both_do_make_a_guess_unless_the_source_decides() {
    // Eight heads of 4 fit the same tensors as four of 8, if four are for keys and values.
    let eight = llama().key(HEADS, 8u32);
    let finding = Case::of(&eight).finds("contradicted-key", "would fit too");
    assert_eq!(finding.repair.unwrap().kind, ggufix::RepairKind::Guess);
    with_config(&eight, r#""num_attention_heads": 4"#).repairs("contradicted-key", HEADS, &llama());
}

#[test]
fn values_that_no_tensor_explains_are_described() {
    let model = llama().key("llama.expert_group_count", 3u32).key("llama.expert_group_used_count", 1u32);
    Case::of(&model).pinned().finds("impossible-values", "llama.expert_group_count = 3");
    let scaled = llama().key("llama.rope.scaling.type", "dynamic");
    Case::of(&scaled).runtimes(&both_builds()).declines("impossible-values", "the kind of RoPE scaling");
}

#[test]
fn the_count_of_blocks_follows_the_tensors() {
    for count in [3u32, 600, u32::MAX] {
        Case::of(&llama().key(BLOCKS, count)).guesses("missing-block", "has 2 blocks", &llama());
    }
    with_config(&llama().key(BLOCKS, 3u32), r#""a": 0"#).pinned().repairs("missing-block", BLOCKS, &llama());
    with_config(&llama().key(BLOCKS, 3u32), r#""num_hidden_layers": 3"#).declines("missing-block", "were lost");
    let heads = |items: &[i32]| llama().key(BLOCKS, items.len() as u32).key(KV_HEADS, Array::from_iter(items.to_vec()));
    Case::of(&heads(&[2, 2, 2])).guesses("missing-block", BLOCKS, &heads(&[2, 2]));
    Case::of(&llama().key(BLOCKS, 1u32)).pin("unannounced-block");
    for count in [0u32, 1] {
        Case::of(&llama().key(BLOCKS, count)).repairs("unannounced-block", "has 2 blocks", &llama());
    }
}

#[test]
fn blocks_for_multi_token_prediction_may_be_absent_or_alone() {
    const EXTRA: &str = "llama.nextn_predict_layers";
    let announced = Case::of(&llama().key(BLOCKS, 3u32).key(EXTRA, 1u32));
    assert_eq!(announced.finds("missing-block", "1 MTP block").severity, Severity::Note);
    assert_eq!(verdicts(&announced), [Verdict::Runs]);
    let builds: [Runtime; 3] = ["llama.cpp", "llama.cpp@10361", "llama.cpp@9222"].map(|name| name.parse().unwrap());
    let mut announced = announced.runtimes(&builds);
    assert_eq!(verdicts(&announced), [Verdict::Runs, Verdict::Fails, Verdict::Fails]);
    for older in &builds[1..] {
        announced = announced.runtimes(&[*older]);
        announced.guesses("missing-block", "has 2 blocks", &llama().key(EXTRA, 0u32));
    }

    let draft = llama().key(EXTRA, 1u32).tensor("blk.1.nextn.eh_proj.weight", &[64, 32], F32);
    let draft = Case::of(&draft.without("blk.0.attn_norm.weight"));
    draft.pinned().finds("outside-profile", "--model-draft");
    assert_eq!(verdicts(&draft), [Verdict::Unknown]);
}

#[test]
fn experts_are_stacked_in_their_order() {
    const EXPERTS: u64 = 11;
    let mut split = llama().key("llama.expert_count", EXPERTS as u32).key("llama.expert_used_count", 2u32);
    for block in 0..2 {
        split = split.tensor(&format!("blk.{block}.ffn_gate_inp.weight"), &[32, EXPERTS], F32);
    }
    let mut stacked = split.clone();
    for (block, (part, dims)) in
        (0..2).flat_map(|i| [("gate", [32, 64]), ("up", [32, 64]), ("down", [64, 32])].map(|it| (i, it)))
    {
        let name = |middle: &str| format!("blk.{block}.ffn_{part}{middle}.weight");
        let names: Vec<String> = (0..EXPERTS).map(|expert| name(&format!(".{expert}"))).collect();
        split = names.iter().fold(split.without(&name("")), |model, name| model.tensor(name, &dims, TensorType::Q8_0));
        let data = names.iter().flat_map(|name| split.data_of(name)).collect();
        stacked = stacked.without(&name("")).push(&name("_exps"), &[dims[0], dims[1], EXPERTS], TensorType::Q8_0, data);
    }
    Case::of(&split).runtimes(&both_builds()).pinned().repairs("unstacked-experts", "expert", &stacked);
    Case::of(&split.clone().without("blk.1.ffn_up.10.weight")).declines("unstacked-experts", "needs 11 experts");
    Case::of(&split.tensor("blk.1.ffn_up.3.weight", &[32, 64], F32)).declines("unstacked-experts", "no repair");

    Case::of(&stacked.clone().without("llama.expert_count")).repairs("contradicted-key", "expert_count", &stacked);
    let uncounted = stacked.clone().without("llama.expert_used_count");
    Case::of(&uncounted).declines("impossible-values", "expert_used_count");
    with_config(&uncounted, r#""num_experts_per_tok": 2"#).repairs("contradicted-key", "is missing", &stacked);
}

#[test]
fn a_head_becomes_the_embedding_only_if_they_are_tied() {
    let headless = llama().without("token_embd.weight");
    let tied = with_tensor_renamed(headless.clone(), "output.weight", "token_embd.weight");
    Case::of(&headless).pinned().guesses("tied-head", "token_embd.weight", &tied);
    with_config(&headless, r#""tie_word_embeddings": true"#).repairs("tied-head", "one matrix", &tied);
    with_config(&headless, r#""tie_word_embeddings": false"#).pinned().declines("missing-tensor", "token_embd.weight");
    with_config(&tied, r#""tie_word_embeddings": false"#).declines("tied-head", "nonsense");
    assert_eq!(with_config(&tied, r#""tie_word_embeddings": true"#).faults(), [""; 0]);
}

#[test]
fn tensors_that_are_missing_misnamed_or_misshapen() {
    let down = "blk.1.ffn_down.weight";
    Case::of(&llama().without(down)).declines("missing-tensor", down);
    Case::of(&with_tensor_renamed(llama(), down, "blk.1.ffn_down")).pinned().repairs("misnamed-tensor", down, &llama());
    Case::of(&with_tensor_renamed(llama(), down, "blk.1.mlp.w2")).guesses("misnamed-tensor", "mlp.w2", &llama());
    Case::of(&llama().tensor(down, &[96, 32], F32))
        .pinned()
        .declines("misshapen-tensor", "expected 64, 32, got 96, 32");
    Case::of(&llama().tensor("blk.0.ffn_norm.weight", &[1, 32], F32)).repairs("misshapen-tensor", "[1, 32]", &llama());
    Case::of(&llama().tensor(down, &[32, 64], F32)).declines("misshapen-tensor", down);
}

#[test]
fn only_known_leftovers_are_dropped_unasked() {
    let with = |name| Case::of(&llama().tensor(name, &[4], F32));
    with("blk.1.attn_rot_embd.weight").pinned().repairs("unread-tensor", "expected 22, got 21", &llama());
    with("blk.1.gate_of_a_fork.weight").guesses("unread-tensor", "gate_of_a_fork", &llama());
    let gemma = renamed(llama(), "gemma");
    let tied = gemma.clone().without("output.weight");
    let dims = gemma.header.tensors[gemma.position("output.weight").unwrap()].dims.clone();
    let repeated =
        gemma.clone().tensor_of("output.weight", &dims, TensorType::Q8_0, gemma.data_of("token_embd.weight"));
    Case::of(&repeated).repairs("unread-tensor", "output.weight", &tied);
    Case::of(&gemma).guesses("unread-tensor", "output.weight", &tied);
}

#[test]
fn norms_are_widened_and_keep_their_values() {
    let ones = |ty, bytes: &[u8]| llama().tensor_of("blk.1.ffn_norm.weight", &[32], ty, bytes.repeat(32));
    let wide = ones(F32, &1f32.to_le_bytes());
    Case::of(&ones(TensorType::F16, &[0, 0x3c])).runtimes(&both_builds()).pinned().repairs(
        "kernel-type",
        "ffn_norm",
        &wide,
    );
    Case::of(&ones(TensorType::BF16, &[0x80, 0x3f])).repairs("kernel-type", "BF16", &wide);
    Case::of(&ones(TensorType::I8, &[1])).declines("kernel-type", "I8");
}

#[test]
fn one_check_gives_every_reason() {
    let model = llama().key("llama.context_length", 128).without(KV_HEADS).without("blk.0.ffn_up.weight");
    let model = model.tensor("output_norm.weight", &[32], TensorType::F16).tensor("rotary.inv_freq", &[4], F32);
    let expected = ["key-type", "contradicted-key", "missing-tensor", "kernel-type", "unread-tensor"];
    assert_eq!(Case::of(&model).runtimes(&both_builds()).faults(), expected);
}

#[test]
fn silent_values_are_compared_with_the_source() {
    for settings in [
        r#""rope_theta": 500000"#,
        r#""rope_parameters": {"rope_type": "default", "rope_theta": 5e5}"#,
        r#""text_config": {"rope_theta": 500000.0}, "limit": [0.0, Infinity], "name": "NaN""#,
    ] {
        assert_eq!(with_config(&llama(), settings).faults(), [""; 0]);
        let case = with_config(&llama().without(BASE), settings);
        case.repairs("differs-from-source", BASE, &llama());
        assert_eq!(verdicts(&case), [Verdict::Misbehaves]);
    }
    Case::of(&llama().key(BASE, 1e4f32)).source(&[("a.gguf", llama().bytes())]).pinned().repairs(
        "differs-from-source",
        BASE,
        &llama(),
    );
    with_config(&llama().key(EPSILON, 1e-3f32), r#""rms_norm_eps": 1e-05"#).repairs(
        "differs-from-source",
        EPSILON,
        &llama(),
    );
    assert_eq!(with_config(&llama().without(BASE), r#""rope_theta": 10000"#).faults(), [""; 0]);
    assert_eq!(with_config(&llama(), r#""hidden_size": 64, "rope_theta": 7"#).faults(), ["foreign-source"]);
}

#[test]
fn the_window_is_compared_with_the_source() {
    let norms =
        ["post_attention_norm", "post_ffw_norm"].map(|norm| (0..2).map(move |i| format!("blk.{i}.{norm}.weight")));
    let gemma = renamed(llama(), "gemma2").without("output.weight");
    let gemma = norms.into_iter().flatten().fold(gemma, |model, name| model.tensor(&name, &[32], F32));
    assert_eq!(with_config(&gemma, r#""sliding_window": 4096"#).faults(), [""; 0]);
    let windowed = gemma.clone().key("gemma2.attention.sliding_window", 512u32);
    with_config(&gemma, r#""sliding_window": 512"#).repairs("differs-from-source", "sliding_window", &windowed);
    assert_eq!(with_config(&llama(), r#""sliding_window": 512"#).faults(), [""; 0]);
}

#[test]
fn scaling_is_compared_with_the_source() {
    let yarn = r#""rope_scaling": {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32}"#;
    let scaled = llama().key("llama.rope.scaling.type", "yarn").key("llama.rope.scaling.factor", 4f32);
    let scaled = scaled.key("llama.rope.scaling.original_context_length", 32u32);
    with_config(&llama(), yarn).repairs("differs-from-source", "scaling.factor is missing", &scaled);
    with_config(&scaled, r#""rope_scaling": null"#).guesses("differs-from-source", "scales RoPE by 4", &llama());

    let table = r#""rope_scaling": {"rope_type": "llama3", "factor": 8.0}"#;
    with_config(&llama(), table).pinned().declines("missing-rope-factors", "rope_freqs.weight");
    assert_eq!(with_config(&llama().tensor("rope_freqs.weight", &[4], F32), table).faults(), [""; 0]);
}

#[test]
fn what_a_publisher_may_have_meant_is_only_a_guess_to_undo() {
    let longer = || llama().key("llama.context_length", 512u32);
    let yarn = |factor: f32| longer().key("llama.rope.scaling.type", "yarn").key("llama.rope.scaling.factor", factor);
    let plain = r#""max_position_embeddings": 128, "rope_parameters": {"rope_theta": 5e5}"#;
    with_config(&yarn(4.0), plain).guesses("differs-from-source", "scales RoPE by 4", &llama());
    with_config(&longer().key(BASE, 2e6f32), plain).guesses("differs-from-source", BASE, &longer());
    with_config(&longer().without(BASE), plain).repairs("differs-from-source", BASE, &longer());

    let scaled = r#""max_position_embeddings": 256, "rope_scaling": {"type": "yarn", "factor": 2}"#;
    with_config(&yarn(4.0), scaled).guesses("differs-from-source", "factor is 4", &yarn(2.0));
    let unscaled = with_config(&llama(), scaled).finds("differs-from-source", "factor is missing");
    assert_eq!(unscaled.repair.unwrap().kind, ggufix::RepairKind::Guess);
}

#[test]
fn lost_blocks_are_found_and_do_not_end_the_comparison() {
    with_config(&llama(), r#""num_hidden_layers": 3"#)
        .declines("differs-from-source", "2 blocks, but the source has 3");
    let whole = with_block(llama().key(BLOCKS, 3u32), 2);
    let case = Case::of(&llama().key(BASE, 1e4f32)).source(&[("a.gguf", whole.bytes())]);
    assert_eq!(case.faults(), ["differs-from-source"; 2]);
    assert!(case.fixed(false).is_none(), "a pruned model may have settings of its own");

    let predicting = whole.key("llama.nextn_predict_layers", 1u32);
    assert_eq!(Case::of(&llama()).source(&[("a.gguf", predicting.bytes())]).faults(), [""; 0]);
}

#[test]
fn a_key_that_only_the_source_states_is_held_against_the_default() {
    let granite = renamed(llama(), "granite").key("granite.logit_scale", 8f32);
    let scaled = granite.clone().key("granite.residual_scale", 0.25f32);
    with_config(&granite, r#""residual_multiplier": 0.25"#).repairs("differs-from-source", "is missing", &scaled);
    Case::of(&granite).source(&[("a.gguf", scaled.bytes())]).repairs("differs-from-source", "is missing", &scaled);
    let defaults = r#""residual_multiplier": 1, "attention_multiplier": 0.35355339"#;
    assert_eq!(with_config(&granite, defaults).faults(), [""; 0]);
    assert_eq!(with_config(&llama(), r#""routed_scaling_factor": 2.5, "n_group": 8"#).faults(), [""; 0]);
}

#[test]
fn what_cannot_be_judged_is_a_note() {
    let long = Case::of(&llama().without(BASE).key("llama.context_length", 32_768u32));
    assert_eq!(long.pinned().finds("default-rope-base", "10,000").severity, Severity::Note);
    assert_eq!(verdicts(&long), [Verdict::Runs]);
    let odd = Case::of(&crate::ollama::gemma3().key("gemma3.attention.key_length_swa", 4u32));
    assert_eq!(odd.finds("outside-profile", "sliding_heads_differ").severity, Severity::Note);
    assert_eq!(verdicts(&odd), [Verdict::Unknown]);
}

fn both_builds() -> [Runtime; 2] {
    [Runtime::LLAMA_CPP, build_9222()]
}
