//! Ollama's own layouts, and the limits of its parser. Each layout is made from the file that llama.cpp wants.

use ggufix::format::{Array, TensorType, Text, Value, ValueType};
use ggufix::{RepairKind, Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, TOKENS, TYPES, assert_same};

use crate::dialect::values;

const DIALECT: &str = "foreign-dialect";
const PRE: &str = "tokenizer.ggml.pre";
const F32: TensorType = TensorType::F32;

/// Replaces `from` in the names of all keys and tensors.
pub fn respelled(mut model: Gguf, from: &str, to: &str) -> Gguf {
    let respell = |name: &mut Text| *name = name.to_string_lossy().replace(from, to).into();
    model.header.keys.iter_mut().for_each(|key| respell(&mut key.name));
    model.header.tensors.iter_mut().for_each(|tensor| respell(&mut tensor.name));
    model
}

pub fn labelled(architecture: &str) -> Gguf {
    respelled(Gguf::sound(), "llama.", &format!("{architecture}.")).key("general.architecture", architecture)
}

pub fn with_sizes(model: Gguf, prefix: &str, sizes: &[(&str, u32)]) -> Gguf {
    sizes.iter().fold(model, |model, (name, size)| model.key(&format!("{prefix}.{name}"), *size))
}

pub fn with_tensors(model: Gguf, prefix: &str, tensors: &[(&str, &[u64])]) -> Gguf {
    tensors.iter().fold(model, |model, (name, dims)| model.tensor(&format!("{prefix}.{name}"), dims, F32))
}

pub fn with_norms(model: Gguf, names: &[&str]) -> Gguf {
    names.iter().fold(model, |model, name| model.tensor(&format!("blk.0.{name}.weight"), &[32], F32))
}

/// Adds a copy of the first block.
fn with_two_blocks(model: Gguf, architecture: &str) -> Gguf {
    let copies = respelled(model.clone(), "blk.0.", "blk.1.").header.tensors;
    let model = model.key(&format!("{architecture}.block_count"), 2u32);
    let new = copies.iter().filter(|tensor| tensor.name.starts_with(b"blk.1."));
    new.fold(model, |model, tensor| model.tensor(&tensor.name.to_string(), &tensor.dims, tensor.ty))
}

/// The keys of a vision encoder, and the Q, K and V of its first block.
pub fn with_vision(model: Gguf, architecture: &str) -> Gguf {
    let sizes = [("block_count", 1), ("embedding_length", 4), ("feed_forward_length", 4), ("attention.head_count", 1)];
    let prefix = format!("{architecture}.vision");
    let model = with_sizes(with_sizes(model, &prefix, &sizes), &prefix, &[("image_size", 8), ("patch_size", 2)]);
    let attention = ["attn_q.weight", "attn_k.weight", "attn_v.weight"].map(|name| (name, &[4, 4][..]));
    with_tensors(model.key(&format!("{prefix}.attention.layer_norm_epsilon"), 1e-6f32), "v.blk.0", &attention)
}

/// The projector that the last `fix` wrote. The made-up encoders have only a few tensors, but must get every key.
fn projector(case: &Case) -> Gguf {
    let bytes = std::fs::read(case.folder.path().join("mmproj-fixed.gguf")).unwrap();
    assert!(!Case::of_bytes(&bytes).faults().contains(&"projector-keys"));
    Gguf::parse(&bytes)
}

fn names(model: &Gguf) -> Vec<String> {
    model.header.tensors.iter().map(|tensor| tensor.name.to_string()).collect()
}

fn summary(case: &Case) -> String {
    case.finds(DIALECT, "").repair.unwrap().summary
}

pub fn gemma3() -> Gguf {
    with_norms(labelled("gemma3"), &["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"])
        .key("gemma3.context_length", 131_072u32)
        .key("gemma3.attention.layer_norm_rms_epsilon", 1e-6f32)
        .key("gemma3.rope.freq_base", 1e6f32)
        .key("gemma3.rope.scaling.type", "linear")
        .key("gemma3.rope.scaling.factor", 8f32)
        .key("tokenizer.ggml.add_bos_token", true)
}

fn ollamas_gemma3() -> Gguf {
    let implied = ["attention.layer_norm_rms_epsilon", "rope.freq_base", "rope.scaling.type", "rope.scaling.factor"];
    with_vision(implied.iter().fold(gemma3(), |model, key| model.without(&format!("gemma3.{key}"))), "gemma3")
        .tensor("v.patch_embedding.weight", &[2, 2, 3, 4], TensorType::BF16)
        .tensor("mm.mm_input_projection.weight", &[32, 4], F32)
        .edit_items(TOKENS, |tokens| tokens.push("<image_soft_token>".into()))
        .edit_items(TYPES, |types| types.push(Value::I32(4)))
}

#[test]
fn what_gemma3_leaves_out_is_guessed_and_its_encoder_becomes_a_projector() {
    let case = Case::of(&ollamas_gemma3());
    case.pin("implied-value");
    assert_eq!(case.faults(), [DIALECT, "implied-value"]);
    assert!(case.check().findings[0].evidence[0].contains("<image_soft_token>"));
    assert!(case.fixed(false).is_none());
    assert_same(&case.fixed(true).unwrap(), &gemma3());

    let projector = projector(&case);
    assert_eq!(names(&projector)[3..], ["v.patch_embd.weight", "mm.input_projection.weight"]);
    assert_eq!(projector.data[4], ollamas_gemma3().data_of("mm.mm_input_projection.weight"));
    assert_eq!(projector.header.tensors[3].ty, F32);
    assert_eq!(projector.header.get("clip.vision.projection_dim"), Some(&32u32.into()));
    assert_eq!(projector.header.get(TOKENS), None);
}

#[test]
fn a_source_makes_exact_what_it_states_of_the_same_model() {
    let with_config = |fields: &str| {
        Case::of(&ollamas_gemma3()).source(&[("config.json", format!(r#"{{"text_config": {{{fields}}}}}"#))])
    };
    let stated = r#""hidden_size": 32, "rms_norm_eps": 1e-6, "rope_theta": 1e6, "rope_local_base_freq": 1e4"#;
    let unscaled = gemma3().without("gemma3.rope.scaling.type").without("gemma3.rope.scaling.factor");
    assert_same(&with_config(stated).fixed(false).unwrap(), &unscaled);
    let scaled = format!(r#"{stated}, "rope_scaling": {{"rope_type": "linear", "factor": 8.0}}"#);
    assert_same(&with_config(&scaled).fixed(false).unwrap(), &gemma3());
    let other = Case::of(&ollamas_gemma3()).source(&[("other.gguf", gemma3().bytes())]);
    assert_same(&other.fixed(false).unwrap(), &gemma3());

    for fields in [r#""hidden_size": 32"#.to_owned(), format!(r#"{scaled}, "hidden_size": 64"#)] {
        let findings = with_config(&fields).check().findings;
        let implied = findings.iter().find(|finding| finding.rule == "implied-value").unwrap();
        assert_eq!(implied.repair.as_ref().unwrap().kind, RepairKind::Guess, "{fields}");
    }
}

fn gemma4() -> Gguf {
    let sizes = [("sliding_window", 8), ("key_length", 32), ("value_length", 32), ("shared_kv_layers", 0)];
    let model = with_sizes(labelled("gemma4"), "gemma4.attention", &sizes);
    let model = with_sizes(model, "gemma4.attention", &[("key_length_swa", 32), ("value_length_swa", 32)]);
    let model = with_norms(model, &["attn_q_norm", "attn_k_norm", "post_attention_norm", "post_ffw_norm"]);
    with_two_blocks(model, "gemma4")
        .key(
            "gemma4.attention.sliding_window_pattern",
            Array::new(ValueType::Bool, [true.into(), true.into()]).unwrap(),
        )
        .key("gemma4.embedding_length_per_layer_input", 0u32)
        .key("gemma4.rope.freq_base", 1e6f32)
        .key("tokenizer.ggml.add_bos_token", true)
}

#[test]
fn gemma4s_eyes_and_ears_go_to_one_projector() {
    let sizes = [("block_count", 1), ("embedding_length", 4), ("feed_forward_length", 4), ("attention.head_count", 1)];
    let blob = with_sizes(with_vision(gemma4(), "gemma4"), "gemma4.audio", &sizes)
        .key("gemma4.audio.attention.layer_norm_epsilon", 1e-6f32)
        .tensor("model.vision_tower.std_bias", &[4], F32);
    let audio = ["a.blk.0.ln2", "a.blk.0.layer_pre_norm", "a.pre_encode.out", "mm.a.fc"];
    let blob = audio.iter().fold(blob, |blob, name| blob.tensor(&format!("{name}.weight"), &[4], F32));
    let case = Case::of(&blob);
    case.repairs(DIALECT, "wrong number of tensors; expected 37, got 29", &gemma4());

    // Two of the new names are the old names of other tensors.
    let (projector, new) = (projector(&case), ["a.blk.0.attn_post_norm", "a.blk.0.ln2", "a.input_projection"]);
    for (old, new) in audio.iter().zip(new.iter().chain(&["a.pre_encode.out"])) {
        assert_eq!(projector.data_of(&format!("{new}.weight")), blob.data_of(&format!("{old}.weight")), "{new}");
    }
    assert!(projector.position("v.std_bias").is_some());
}

/// One recurrent layer and one with attention.
pub fn qwen35() -> Gguf {
    let model = with_norms(labelled("qwen35"), &["attn_q_norm", "attn_k_norm", "post_attention_norm"]);
    let model = model.without("blk.0.ffn_norm.weight").tensor("blk.0.attn_q.weight", &[32, 64], F32);
    let model = with_norms(respelled(model, "blk.0.", "blk.1."), &["attn_norm", "post_attention_norm"]);
    let square = ["attn_gate.weight", "ssm_out.weight", "ffn_gate.weight", "ffn_up.weight", "ffn_down.weight"];
    let model = with_tensors(model, "blk.0", &square.map(|name| (name, &[32, 32][..])));
    let recurrent: [(&str, &[u64]); 7] = [
        ("attn_qkv.weight", &[32, 64]),
        ("ssm_conv1d.weight", &[4, 64]),
        ("ssm_alpha.weight", &[32, 2]),
        ("ssm_beta.weight", &[32, 2]),
        ("ssm_norm.weight", &[16]),
        ("ssm_dt.bias", &[2]),
        ("ssm_a", &[2]),
    ];
    let sizes = [("conv_kernel", 4), ("group_count", 1), ("inner_size", 32), ("state_size", 16), ("time_step_rank", 2)];
    let model = with_sizes(with_tensors(model, "blk.0", &recurrent), "qwen35.ssm", &sizes);
    with_sizes(model, "qwen35", &[("block_count", 2), ("full_attention_interval", 2), ("attention.head_count_kv", 1)])
        .key("qwen35.rope.freq_base", 1e7f32)
        .key("qwen35.rope.dimension_sections", Array::from_iter([6, 5, 5, 0]))
}

fn ollamas_qwen35() -> Gguf {
    respelled(qwen35(), "ssm_dt.bias", "ssm_dt")
        .without("qwen35.full_attention_interval")
        .key("qwen35.attention.head_count_kv", Array::from_iter([0u32, 1]))
        .key("qwen35.rope.dimension_sections", Array::from_iter([6, 5, 5]))
}

#[test]
fn qwen35_gets_other_arrays_and_says_what_it_loses() {
    Case::of(&ollamas_qwen35()).repairs(DIALECT, "expected 4, got 3", &qwen35());
    let case = Case::of(&ollamas_qwen35().tensor("mtp.fc.weight", &[64, 32], F32));
    case.repairs(DIALECT, "mtp.fc.weight", &qwen35());
    assert!(summary(&case).contains("leave out the multi-token prediction head"));

    let irregular = ollamas_qwen35().key("qwen35.attention.head_count_kv", Array::from_iter([1u32, 0]));
    Case::of(&irregular).declines(DIALECT, "every n-th layer");

    let moe = respelled(ollamas_qwen35(), "qwen35.", "qwen35moe.").key("general.architecture", "qwen35moe");
    assert!(Case::of(&moe).check().findings[0].evidence[0].contains("qwen35moe.rope.dimension_sections"));
}

#[test]
fn qwen35s_attention_is_joined_and_its_kernel_is_cut_into_frames() {
    let kernel = (0..96).flat_map(|at| (at as f32).to_le_bytes()).collect();
    let blob = with_vision(ollamas_qwen35(), "qwen35").tensor_of("v.patch_embed.weight", &[2, 2, 2, 12], F32, kernel);
    let case = Case::of(&blob);
    case.repairs(DIALECT, "in a projector", &qwen35());

    let projector = projector(&case);
    let parts = ["q", "k", "v"].map(|part| blob.data_of(&format!("v.blk.0.attn_{part}.weight")));
    assert_eq!(projector.data_of("v.blk.0.attn_qkv.weight"), parts.concat());
    let projector = Case::of(&projector).open();
    assert_eq!(projector.tensor("v.patch_embd.weight").unwrap().dims(), [2, 2, 3, 4]);
    assert_eq!(values(&projector, "v.patch_embd.weight.1")[..6], [4., 5., 6., 7., 12., 13.]);
}

#[test]
fn an_encoder_that_cannot_be_translated_is_kept_and_named() {
    let lacking_a_part = with_vision(ollamas_qwen35(), "qwen35").without("v.blk.0.attn_k.weight");
    let lacking_keys = ollamas_qwen35().tensor("v.blk.0.norm1.weight", &[4], F32);
    for (blob, why, tensors) in [(lacking_a_part, "one of 3 parts", 2), (lacking_keys, "the projector lacks", 1)] {
        let case = Case::of(&blob);
        assert!(summary(&case).contains("which llama.cpp will refuse") && summary(&case).contains(why), "{why}");
        assert_same(&case.fixed(false).unwrap(), &qwen35());
        let kept = std::fs::read(case.folder.path().join("mmproj-fixed.gguf")).unwrap();
        assert_eq!(Gguf::parse(&kept).data.len(), tensors);
    }
}

fn gpt_oss() -> Gguf {
    let dense = ["ffn_gate", "ffn_up", "ffn_down", "ffn_norm"];
    let model = dense.iter().fold(labelled("gpt-oss"), |model, name| model.without(&format!("blk.0.{name}.weight")));
    let sizes = [("expert_count", 2), ("expert_used_count", 1), ("expert_feed_forward_length", 32)];
    let tensors: [(&str, &[u64]); 10] = [
        ("attn_output.bias", &[32]),
        ("attn_sinks.weight", &[1]),
        ("ffn_gate_inp.weight", &[32, 2]),
        ("ffn_gate_inp.bias", &[2]),
        ("ffn_down_exps.weight", &[32, 32, 2]),
        ("ffn_down_exps.bias", &[32, 2]),
        ("ffn_gate_exps.weight", &[32, 32, 2]),
        ("ffn_up_exps.weight", &[32, 32, 2]),
        ("ffn_gate_exps.bias", &[32, 2]),
        ("ffn_up_exps.bias", &[32, 2]),
    ];
    with_tensors(with_norms(with_sizes(model, "gpt-oss", &sizes), &["post_attention_norm"]), "blk.0", &tensors)
        .key("gpt-oss.attention.sliding_window", 8u32)
        .key("gpt-oss.rope.freq_base", 150_000f32)
        .key("gpt-oss.rope.scaling.factor", 32f32)
        .key("gpt-oss.rope.scaling.type", "yarn")
        .key(PRE, "gpt-4o")
}

fn ollamas_gptoss() -> Gguf {
    let model = gpt_oss().without("gpt-oss.expert_feed_forward_length").without("gpt-oss.rope.scaling.type");
    let spellings =
        [("gpt-oss.", "gptoss."), ("attn_output", "attn_out"), ("sinks.weight", "sinks"), ("post_attention", "ffn")];
    let model = spellings.iter().fold(model, |model, (from, to)| respelled(model, from, to));
    model.key("general.architecture", "gptoss").key(PRE, "default")
}

#[test]
fn gptoss_is_renamed_whole_also_after_a_start_by_hand() {
    Case::of(&ollamas_gptoss()).repairs(DIALECT, "unknown model architecture: 'gptoss'", &gpt_oss());
    let relabelled = ollamas_gptoss().key("general.architecture", "gpt-oss").without(PRE);
    Case::of(&relabelled).repairs(DIALECT, "key not found in model: gpt-oss.", &gpt_oss());
}

#[test]
fn the_first_gptoss_files_have_gate_and_up_rows_in_turns() {
    let mut blob = ollamas_gptoss();
    for (part, dims, row_bytes) in [("weight", &[32, 64, 2][..], 128), ("bias", &[64, 2], 4)] {
        let [gate, up, both] = ["gate", "up", "gate_up"].map(|name| format!("blk.0.ffn_{name}_exps.{part}"));
        let (gates, ups) = (blob.data_of(&gate), blob.data_of(&up));
        let turns = gates.chunks(row_bytes).zip(ups.chunks(row_bytes)).flat_map(|(gate, up)| [gate, up].concat());
        blob = blob.without(&gate).without(&up).tensor_of(&both, dims, F32, turns.collect());
    }
    assert_same(&Case::of(&blob).fixed(false).unwrap(), &gpt_oss());
}

fn mistral3() -> Gguf {
    labelled("mistral3").key("mistral3.rope.freq_base", 1e6f32).key(PRE, "tekken")
}

#[test]
fn mistral3s_scaling_is_renamed_or_removed() {
    let yarn = mistral3().key("mistral3.rope.scaling.type", "yarn").key("mistral3.rope.scaling.factor", 16f32);
    let yarn = yarn.key("mistral3.rope.scaling.yarn_beta_fast", 32f32);
    let overlooked = Case::of(&respelled(yarn.clone(), "yarn_beta", "beta").key(PRE, "default"));
    assert_eq!(overlooked.finds(DIALECT, "beta_fast").severity, Severity::Warning);
    overlooked.repairs(DIALECT, "tekken", &yarn);

    let unscaled = mistral3().key("mistral3.rope.scaling.type", "").key("mistral3.rope.scaling.beta_fast", 0f32);
    Case::of(&unscaled).repairs(DIALECT, "GGML_ASSERT", &mistral3());
}

#[test]
fn mistral3s_projector_gets_paired_rows_and_a_copy_of_a_token() {
    let text = mistral3().edit_items(TOKENS, |tokens| tokens[262] = "[IMG_BREAK]".into());
    let blob = with_vision(text.clone(), "mistral3");
    let case = Case::of(&blob);
    case.repairs(DIALECT, "wrong number of tensors", &text);

    let (before, after) = (case.open(), Case::of(&projector(&case)).open());
    assert_eq!(values(&after, "v.token_embd.img_break"), values(&before, "token_embd.weight")[262 * 32..]);
    assert_eq!(values(&after, "v.blk.0.attn_q.weight")[4..8], values(&before, "v.blk.0.attn_q.weight")[8..12]);
    assert_eq!(values(&after, "v.blk.0.attn_v.weight"), values(&before, "v.blk.0.attn_v.weight"));
}

/// One layer with attention and one with a convolution.
pub fn lfm2() -> Gguf {
    let model = with_two_blocks(respelled(labelled("lfm2"), "output_norm", "token_embd_norm"), "lfm2");
    let attention = ["q", "k", "v", "output"].map(|name| format!("blk.1.attn_{name}.weight"));
    let model = attention.iter().fold(model, |model, name| model.without(name));
    let convolution = [("conv.weight", &[3, 32][..]), ("in_proj.weight", &[32, 96]), ("out_proj.weight", &[32, 32])];
    with_tensors(with_norms(model, &["attn_q_norm", "attn_k_norm"]), "blk.1.shortconv", &convolution)
        .key("lfm2.shortconv.l_cache", 3u32)
        .key("lfm2.attention.head_count_kv", Array::from_iter([1u32, 0]))
        .key("lfm2.rope.freq_base", 1e6f32)
        .key(PRE, "lfm2")
}

#[test]
fn lfm2s_last_norm_is_renamed_and_its_width_measured() {
    let blob = respelled(lfm2(), "token_embd_norm", "output_norm").key("lfm2.feed_forward_length", 48u32);
    Case::of(&blob.key(PRE, "default")).repairs(DIALECT, "missing tensor 'token_embd_norm.weight'", &lfm2());
}

#[test]
fn llama_cpps_own_files_are_no_dialect() {
    for model in [gemma3(), gemma4(), qwen35(), gpt_oss(), mistral3(), lfm2()] {
        let findings = Case::of(&model).runtimes(&[Runtime::LLAMA_CPP, Runtime::OLLAMA]).check().findings;
        assert!(findings.iter().all(|it| it.severity == Severity::Note && it.rule != DIALECT), "{findings:#?}");
    }
}

#[test]
fn ollama_runs_its_own_layouts_and_gets_them_unchanged() {
    for blob in [ollamas_gemma3(), ollamas_gptoss()] {
        let both = Case::of(&blob).runtimes(&[Runtime::OLLAMA, Runtime::LLAMA_CPP]).check();
        assert_eq!(both.verdicts, [(Runtime::OLLAMA, Verdict::Runs), (Runtime::LLAMA_CPP, Verdict::Fails)]);
        let own = Case::of(&blob).runtimes(&[Runtime::OLLAMA]);
        assert_eq!(own.finds(DIALECT, "Ollama runs it").severity, Severity::Note);
        assert_eq!(own.fixed(true), Some(blob));
    }
}

#[test]
fn gemma3n_gets_zeros_for_the_tokens_that_its_second_embedding_lacks() {
    const SECOND: &str = "per_layer_token_embd.weight";
    let rows = Gguf::sound().items(TOKENS).len() as u64 - 2;
    let blob = labelled("gemma3n").key("gemma3n.head_dim", 16u32).tensor(SECOND, &[32, rows], TensorType::Q8_0);
    // The made-up model lacks most of what Gemma 3n has, so the translation leaves errors and is a guess.
    let mut options = ggufix::FixOptions::default();
    options.guess = true;
    options.only = vec![ggufix::Rule::named(DIALECT).unwrap()];
    let plan = ggufix::fix(&Case::of(&blob).open(), &options).unwrap().plan.unwrap();
    let fixed = Gguf::parse(&ggufix_testkit::output_of(&plan)[0]);
    assert_eq!(fixed.data_of(SECOND), [blob.data_of(SECOND), vec![0; 2 * 34]].concat());
    assert_eq!(fixed.header.get("gemma3n.attention.value_length"), Some(&16u32.into()));
}

#[test]
fn a_layout_without_a_translation_is_no_alarm_for_ollama() {
    let embedding = gemma3().tensor("dense.0.weight", &[32, 32], F32).key("tokenizer.ggml.add_padding_token", false);
    Case::of(&embedding).pin("untranslated-layout");
    for blob in [with_vision(labelled("mllama"), "mllama"), embedding] {
        let own = Case::of(&blob).runtimes(&[Runtime::OLLAMA]);
        own.finds("untranslated-layout", "cannot translate");
        assert_eq!(own.check().verdicts, [(Runtime::OLLAMA, Verdict::Unknown)]);
        assert_eq!(Case::of(&blob).check().verdicts, [(Runtime::LLAMA_CPP, Verdict::Fails)]);
    }
}

#[test]
fn ollamas_parser_has_limits_of_its_own() {
    let long = |bytes: usize| Gguf::sound().key("general.description", "x".repeat(bytes).as_str());
    let ternary = Gguf::sound().tensor("rope_freqs.weight", &[256], TensorType::from_name("TQ2_0").unwrap());
    let found = |model: &Gguf, runtime| {
        let findings = Case::of(model).runtimes(&[runtime]).check().findings;
        findings.into_iter().find(|finding| finding.rule == "ollama-limit").map(|finding| finding.message)
    };
    assert_eq!(found(&long(16 << 20), Runtime::OLLAMA), None);
    assert!(found(&ternary, Runtime::OLLAMA).unwrap().contains("does not know TQ2_0"));
    assert_eq!(found(&ternary, Runtime::LLAMA_CPP), None);

    let case = Case::of(&long((16 << 20) + 1)).runtimes(&[Runtime::LLAMA_CPP, Runtime::OLLAMA]);
    case.pinned().declines("ollama-limit", "exceeds maximum 16777216");
    assert_eq!(case.check().verdicts, [(Runtime::LLAMA_CPP, Verdict::Runs), (Runtime::OLLAMA, Verdict::Fails)]);
}

#[test]
fn a_projector_in_the_store_is_named_with_its_flag() {
    let mut case = Case::of_bytes(b"");
    let [model, projector] = ["a", "b"].map(|digit| digit.repeat(64));
    let layer =
        |kind, hash| format!(r#"{{"mediaType": "application/vnd.ollama.image.{kind}", "digest": "sha256:{hash}"}}"#);
    for folder in ["blobs", "manifests/host/library/seeing"] {
        std::fs::create_dir_all(case.beside(folder)).unwrap();
    }
    let manifest = format!(r#"{{"layers": [{}, {}]}}"#, layer("model", &model), layer("projector", &projector));
    case.put("manifests/host/library/seeing/latest", manifest);
    case.path = case.put(&format!("blobs/sha256-{model}"), Gguf::sound().bytes());
    case.pinned().finds("ollama-layers", "--mmproj");
}
