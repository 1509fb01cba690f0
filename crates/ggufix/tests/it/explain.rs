use ggufix::{Blame, Rule, explain};
use ggufix_testkit::{Case, Gguf};

/// For each complaint, the rules that it names, with `other` for a cause outside the file.
fn causes(log: impl AsRef<[u8]>) -> Vec<Vec<&'static str>> {
    let name = |cause: &ggufix::Cause| cause.rule.map_or("other", Rule::name);
    explain(log).complaints.iter().map(|complaint| complaint.causes.iter().map(name).collect()).collect()
}

#[test]
fn every_message_of_every_rule_leads_to_it() {
    for rule in Rule::all() {
        for message in rule.messages() {
            assert!(causes(message.replace('*', "7"))[0].contains(&rule.name()), "{message}");
        }
    }
}

#[test]
fn an_old_wording_names_the_file_and_the_runtime() {
    let found = explain("done_getting_tensors: wrong number of tensors; expected 150, got 149");
    let [complaint] = &found.complaints[..] else { panic!("{found:?}") };
    assert!(complaint.causes[0].summary.contains("your runtime is too old"));
    assert!(complaint.causes[1..].iter().all(|cause| !cause.summary.contains("old")), "said twice: {complaint:?}");
    assert!(complaint.causes.iter().any(|cause| cause.rule == Rule::named("duplicate-tensor").ok()));
}

const LOG: &str = "\
llama_model_loader: loaded meta data with 30 key-value pairs and 272 tensors from /my models/a.gguf (version GGUF V3 (latest))
llama_model_loader: - kv   1:   general.description str = never out of memory
llama_model_load: error loading model: tensor 'output.weight' data is not within the file bounds, model is corrupted
llama_model_load_from_file_impl: failed to load model
";

#[test]
fn a_log_gives_its_one_cause_and_its_model_however_it_was_saved() {
    let utf16: Vec<u8> = format!("\u{feff}{LOG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        LOG.into(),
        LOG.replace('\n', "\r\n").into_bytes(),
        LOG.replace("not within the", "not wi\nthin the").into(),
        LOG.replace("tensor '", "\x1b[31mtensor ‘").replace("file bounds", "file\x1b[0m  bounds").into(),
        LOG.repeat(3).into(),
        utf16,
    ];
    for log in forms {
        assert_eq!(explain(&log).model.unwrap().to_str(), Some("/my models/a.gguf"));
        assert!(matches!(&causes(&log)[..], [only] if only.contains(&"truncated")), "{:?}", causes(&log));
    }
}

#[test]
fn a_vague_message_counts_only_alone() {
    assert_eq!(causes("error: failed to load model 'a.gguf'"), [["other"]]);
    assert_eq!(explain("error: failed to load model 'a.gguf'").model.unwrap().to_str(), Some("a.gguf"));
    assert!(causes("the cache was removed; all is well").is_empty());
}

#[test]
fn a_quantize_log_shows_a_tensor_twice() {
    let line = |number, name| {
        format!("[{number:4}/ 150] {name:>36} - [  768, 50257,     1,     1], type =    f16, size = 1 MB\n")
    };
    let sound = line(1, "output.weight") + &line(2, "token_embd.weight");
    assert!(causes(sound.repeat(2)).is_empty(), "two runs are no repeat");

    let log = sound + &line(150, "output.weight");
    assert_eq!(causes(&log), [["duplicate-tensor"]]);
    assert_eq!(explain(log).complaints[0].text, "output.weight is listed twice, as tensors 1 and 150 of 150");
}

#[test]
fn a_quoted_line_is_short_and_harmless() {
    let text = &explain(format!("{} \x1b]0;x\x07 invalid magic", "é".repeat(5000))).complaints[0].text;
    assert!(text.len() < 600 && !text.contains(['\x1b', '\x07']) && text.ends_with("invalid magic"));
}

#[test]
fn the_name_in_a_message_decides_whose_fault_it_is() {
    for (log, blame, words) in [
        ("build: 4589 (0a1b2c3d) with cc\nunknown model architecture: 'qwen3'", Blame::Runtime, "yours is b4589"),
        ("unknown model architecture: 'qwen3'", Blame::Runtime, "newer than b4980, such as b5"),
        ("unknown model architecture: ''", Blame::File, "architecture"),
        ("unknown model architecture: 'wan'", Blame::Usage, "diffusion model"),
        ("unknown model architecture: 'clip'", Blame::Usage, "projector"),
        ("unknown model architecture: 'gptoss'", Blame::Usage, "Ollama"),
        ("ollama[7]: unknown model architecture: 'gptoss'", Blame::Runtime, "Ollama is too old"),
        ("unknown model architecture: 'novel'", Blame::Runtime, "so does the newest"),
        ("unknown pre-tokenizer type: \\\"gpt-4o\\\"", Blame::Runtime, "pre-tokenizer gpt-4o needs"),
        ("tensor 'a' has invalid ggml type 39 (NONE)", Blame::Runtime, "MXFP4 needs"),
        ("Unexpected architecture type in GGUF file: 'qwen2vl'", Blame::Usage, "text encoder"),
        ("Unexpected text model architecture type in GGUF file: 'gemma3'", Blame::Runtime, "nodes"),
        ("missing tensor 'blk.3.attn_q.weight'", Blame::Unknown, "Either"),
        ("version: 5000 (abcdef12)\nmissing tensor 'blk.3.attn_q.weight'", Blame::Runtime, "b5000"),
        ("with 20 key-value pairs and 0 tensors\nmissing tensor 'token_embd.weight'", Blame::Usage, "no weights"),
        ("tensor 'token_embd.weight' has wrong shape; expected 8, 9, got 8, 10", Blame::File, "vocabulary"),
        (r"failed to open C:\Users\Zoë\m.gguf: No such file or directory", Blame::Runtime, "ASCII"),
        (r"failed to open C:\Users\Zoe\m.gguf: No such file or directory", Blame::Usage, "no file"),
    ] {
        let answer = explain(log).answer.unwrap();
        assert!(answer.blame == blame && answer.summary.contains(words), "{log}: {answer:?}");
    }
}

#[test]
fn a_reason_outweighs_the_warnings_before_it_and_the_crash_after_it() {
    let log = "missing pre-tokenizer type, using: 'default'\nggml_vulkan: No devices found.\nCUDA error\n\
               failed to allocate buffer for kv cache\nSegmentation fault\nfailed to load model";
    let answer = explain(log).answer.unwrap();
    assert!(answer.blame == Blame::Memory && answer.summary.contains("context"), "{answer:?}");
    assert_eq!(explain("CUDA error: no kernel image is available for execution").blame(), Blame::Machine);
    assert_eq!(explain("error loading model: unknown model\narchitecture: 'flux'").blame(), Blame::Usage);
}

#[test]
fn the_advice_names_the_program_that_wrote_the_log() {
    let advice = explain("[LM Studio] wrong number of tensors; expected 292, got 291").answer.unwrap().advice.unwrap();
    assert!(advice.contains("In LM Studio"), "{advice}");
}

#[test]
fn the_model_decides_what_the_log_cannot() {
    let decided = |log: &str, model: &Gguf| {
        let mut explanation = explain(log);
        explanation.decide_by(&Case::of(model).check());
        (explanation.blame(), explanation.answer.unwrap().rule.map(Rule::name))
    };
    let (log, broken) = ("missing tensor 'blk.0.attn_k.weight'", Gguf::sound().without("blk.0.attn_k.weight"));
    assert_eq!(decided(log, &broken), (Blame::File, Some("missing-tensor")));
    assert_eq!(decided(log, &Gguf::sound()), (Blame::Runtime, None));
    assert_eq!(decided("failed to load model", &Gguf::sound()), (Blame::Unknown, None));
    assert_eq!(decided("cudaMalloc failed: out of memory", &broken), (Blame::Memory, None));
}
