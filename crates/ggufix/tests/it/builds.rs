//! Versions of runtimes, and the range of builds that run a model.

use ggufix::format::{Array, TensorType};
use ggufix::{Build, Builds, Runtime, Severity, Verdict};
use ggufix_testkit::{Case, Gguf, interleave};

fn case(model: &Gguf, runtime: &str) -> Case {
    Case::of(model).runtimes(&[runtime.parse().unwrap()])
}

#[track_caller]
fn assert_verdicts(model: &Gguf, expected: Verdict, runtimes: &[&str]) {
    for &name in runtimes {
        let report = case(model, name).check();
        let [(runtime, verdict)] = report.verdicts[..] else { panic!("one verdict") };
        assert_eq!((runtime.name(), verdict), (name, expected), "{:?}", report.findings);
        assert!(report.findings.iter().all(|finding| finding.runtimes == [runtime]), "{:?}", report.findings);
    }
}

fn builds(model: &Gguf) -> Builds {
    Case::of(model).check().builds.unwrap()
}

/// It was merged as b5092.
fn qwen3() -> Gguf {
    Gguf::sound_as("qwen3", TensorType::F32)
}

#[test]
fn a_build_is_named_by_its_number_version_or_date() {
    let older = ["llama.cpp@4589", "llama.cpp@b4589", "llama.cpp@B4980", "llama.cpp@2025-03-01", "llama.cpp@100"];
    assert_verdicts(&qwen3(), Verdict::Fails, &older);
    let newer = ["llama.cpp@6301", "llama.cpp@v0.9.0", "llama.cpp@0.6", "llama.cpp@2025-08-27", "llama.cpp@99999"];
    assert_verdicts(&qwen3(), Verdict::Runs, &newer);
    assert_eq!(case(&qwen3(), "llama.cpp@4589").faults(), ["runtime-too-old"]);
}

#[test]
fn a_program_goes_by_the_build_inside_it() {
    assert_verdicts(&qwen3(), Verdict::Fails, &["llama-cpp-python@0.3.8", "ollama@0.5.7", "ollama@0.1.0"]);
    let newer = ["llama-cpp-python", "llama-cpp-python@0.3.16", "ollama@0.12.3", "ollama@v0.33.0-rc2"];
    assert_verdicts(&qwen3(), Verdict::Runs, &newer);
    let b6301 = Build::named("b6301").unwrap();
    assert_eq!(Runtime::OLLAMA.first_version_with(b6301).unwrap(), "0.12.4");
    assert_eq!(Runtime::LLAMA_CPP_PYTHON.first_version_with(b6301).unwrap(), "0.3.17");
}

#[test]
fn a_version_that_cannot_be_read_is_refused_with_the_forms_that_can() {
    for name in ["llama.cpp@", "llama.cpp@new", "llama.cpp@2025-13-01", "llama.cpp@-1", "llama.cpp@99999999999"] {
        assert!(name.parse::<Runtime>().unwrap_err().to_string().contains("llama.cpp@2025-03-01"), "{name}");
    }
    for (name, words) in [
        ("ollama@4589", "ollama@0.12.3"),
        ("ollama@0.12.3-\x1b[0m", "ollama@0.12.3"),
        ("comfyui@1.0", "only one version"),
        ("LM Studio", "LM Studio names"),
        ("koboldcpp@1.90", "the day of your release"),
        ("jan", "Jan names"),
    ] {
        assert!(name.parse::<Runtime>().unwrap_err().to_string().contains(words), "{name}");
    }
}

#[test]
fn between_builds_that_disagree_the_verdict_is_unknown() {
    assert_verdicts(&qwen3(), Verdict::Unknown, &["llama.cpp@5092", "llama.cpp@2025-04-09", "llama-cpp-python@0.3.9"]);
    let between = case(&qwen3(), "llama.cpp@5092");
    let note = between.pinned().finds("unmeasured-build", "nearest builds disagree");
    assert_eq!(note.severity, Severity::Note);
    assert!(between.faults().is_empty());
}

#[test]
fn nothing_is_promised_for_a_build_before_the_oldest() {
    assert_verdicts(&Gguf::sound(), Verdict::Unknown, &["llama.cpp@3000", "llama.cpp@2024-01-01", "ollama@0.3.0"]);
    assert_verdicts(&Gguf::sound(), Verdict::Runs, &["llama.cpp@3889"]);
}

#[test]
fn an_ollama_with_its_own_engine_is_not_blamed_for_its_llama_cpp() {
    let mut gemma3 = Gguf::sound_as("gemma", TensorType::F32).key("general.architecture", "gemma3");
    for key in &mut gemma3.header.keys {
        key.name = key.name.to_string_lossy().replace("gemma.", "gemma3.").into();
    }
    assert_verdicts(&gemma3, Verdict::Fails, &["ollama@0.5.7"]);
    assert_verdicts(&gemma3, Verdict::Unknown, &["ollama@0.6.0"]);
    case(&gemma3, "ollama@0.6.0").pin("ollama-engine");
    assert!(case(&qwen3(), "ollama@0.12.3").check().not_checked.contains(&"Ollama's own engine".into()));
}

#[test]
fn the_range_names_what_holds_a_file_back() {
    assert_eq!(builds(&Gguf::sound()).to_string(), "runs in llama.cpp b3889 (October 2024) and newer");
    assert_eq!(
        builds(&qwen3()).to_string(),
        "runs in llama.cpp b5590 (June 2025) and newer; b4980 is too old for the architecture qwen3"
    );
    let mxfp4 = builds(&Gguf::sound().tensor("blk.0.attn_q.weight", &[32, 32], TensorType::MXFP4));
    assert_eq!((mxfp4.from, mxfp4.to), (Build::named("b6122"), None));
    assert_eq!(mxfp4.needs, ["tensors in MXFP4"]);
    assert_eq!(builds(&Gguf::sound().key("tokenizer.ggml.pre", "qwen35")).needs, ["the pre-tokenizer \"qwen35\""]);
    assert_eq!(builds(&Gguf::sound().without("blk.0.attn_norm.weight")), Builds::default());
}

#[test]
fn the_range_agrees_with_the_verdict_for_each_build() {
    let models = [
        Gguf::sound(),
        qwen3(),
        Gguf::sound().key("tokenizer.ggml.pre", "gpt-4o"),
        Gguf::sound().key("tokenizer.chat_template", "{{ messages[0].content | nonsense }}"),
        Gguf::sound().key("", 1u32),
        Gguf::sound().without("output_norm.weight"),
    ];
    for model in &models {
        let range = builds(model);
        for build in Build::all().rev().step_by(8) {
            let is_inside = range.from.is_some_and(|from| from <= build)
                && range.to.is_none_or(|to| build <= to)
                && !range.except.contains(&build);
            let report = Case::of(model).runtimes(&[Runtime::of_build(build)]).check();
            assert_eq!(
                matches!(report.verdicts[0].1, Verdict::Runs | Verdict::Misbehaves),
                is_inside,
                "{build}: {range}"
            );
            assert_eq!(report.builds.as_ref(), Some(&range));
        }
    }
}

#[test]
fn the_advice_names_the_release_that_has_the_build() {
    let finding = case(&qwen3(), "llama-cpp-python@0.3.8").finds("runtime-too-old", "update");
    assert_eq!(finding.advice.unwrap(), "update to llama-cpp-python 0.3.10 or newer, which has llama.cpp b5590");
}

#[test]
fn an_older_build_refuses_what_it_had_not_learned() {
    let fused = Gguf::sound_as("llama", TensorType::F32).with_fused_attention();
    assert_eq!(builds(&fused).needs, ["llama models without the tensor blk.N.attn_q.weight"]);
    assert_verdicts(&fused, Verdict::Fails, &["llama.cpp@6301"]);
    assert_verdicts(&fused, Verdict::Runs, &["llama.cpp@9222", "llama.cpp@10068"]);
}

#[test]
fn an_older_build_does_not_mind_a_key_that_it_never_reads() {
    let model = Gguf::sound().key("llama.rope.scaling.alpha", "none");
    assert_verdicts(&model, Verdict::Runs, &["llama.cpp@4589"]);
    assert_verdicts(&model, Verdict::Fails, &["llama.cpp@9222", "llama.cpp"]);
}

#[test]
fn a_file_that_has_stopped_working_runs_in_the_builds_of_its_time() {
    let model = Gguf::sound().tensor("blk.0.attn_q.weight", &[32, 32], TensorType::Q4_0);
    let rows = interleave(&model.data_of("blk.0.attn_q.weight"), 32, 4, 4);
    let retired = model.tensor_of("blk.0.attn_q.weight", &[32, 32], TensorType(31), rows);
    assert_eq!(
        builds(&retired).to_string(),
        "runs in llama.cpp b3889 (October 2024) to b4234 (December 2024); it stopped working by b4291: the retired \
         type Q4_0_4_4 is used by 1 tensor"
    );
    assert_verdicts(&retired, Verdict::Runs, &["llama.cpp@4000"]);
    assert_verdicts(&retired, Verdict::Fails, &["llama.cpp@4291"]);
    let old = case(&retired, "llama.cpp@4000");
    assert_eq!(old.finds("interleaved-q4", "retired").severity, Severity::Note);
    let both = Case::of(&retired).runtimes(&["llama.cpp@4000".parse().unwrap(), Runtime::LLAMA_CPP]).check();
    assert_eq!([both.verdicts[0].1, both.verdicts[1].1], [Verdict::Runs, Verdict::Fails]);
}

#[test]
fn a_pre_tokenizer_gets_an_older_name_only_if_that_means_the_same() {
    let named = |name: &str| Gguf::sound().key("tokenizer.ggml.pre", name);
    case(&named("deepseek-r1-qwen"), "llama.cpp@4435").repairs("unknown-pre-tokenizer", "unknown", &named("qwen2"));
    case(&named("qwen35"), "llama.cpp@4435").declines("unknown-pre-tokenizer", "unknown");
}

/// Tensors may stand in another order after a repair.
#[track_caller]
fn assert_rewritten(model: &Gguf, runtime: &str, expected: &Gguf) {
    assert_verdicts(model, Verdict::Fails, &[runtime]);
    let fixed = case(model, runtime).fixed(false).unwrap();
    assert_eq!(fixed.header.keys, expected.header.keys);
    assert_eq!(fixed.header.tensors.len(), expected.header.tensors.len());
    for tensor in &expected.header.tensors {
        let name = tensor.name.as_str().unwrap();
        let found = &fixed.header.tensors[fixed.position(name).unwrap()];
        assert_eq!((&found.dims, found.ty, fixed.data_of(name)), (&tensor.dims, tensor.ty, expected.data_of(name)));
    }
    assert_verdicts(&fixed, Verdict::Runs, &[runtime, "llama.cpp"]);
}

#[test]
fn a_newer_layout_is_rewritten_without_loss() {
    let sound = |architecture| Gguf::sound_as(architecture, TensorType::Q8_0);
    assert_rewritten(&sound("qwen2").with_fused_attention(), "llama.cpp@4589", &sound("qwen2"));

    let tied = sound("phi3").key("phi3.attention.sliding_window", 64u32).without("output.weight");
    let dims = tied.header.tensors[tied.position("token_embd.weight").unwrap()].dims.clone();
    let with_head = tied.clone().tensor_of("output.weight", &dims, TensorType::Q8_0, tied.data_of("token_embd.weight"));
    assert_rewritten(&tied, "llama.cpp@4589", &with_head);

    let key = "qwen3moe.expert_feed_forward_length";
    let experts = sound("qwen3moe");
    let count = experts.header.tensors[experts.position("blk.0.ffn_up_exps.weight").unwrap()].dims[1] as u32;
    let with_array = experts.clone().key(key, Array::from_iter([count; 2]));
    assert_rewritten(&with_array, "llama.cpp@6301", &experts.key(key, count));
}
