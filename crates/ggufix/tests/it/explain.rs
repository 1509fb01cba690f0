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
        ("unknown model architecture: 'qwen3'", Blame::Runtime, "needs a llama.cpp newer than b"),
        ("unknown model architecture: ''", Blame::File, "architecture"),
        ("unknown model architecture: 'wan'", Blame::Usage, "diffusion model"),
        ("unknown model architecture: 'clip'", Blame::Usage, "projector"),
        ("unknown model architecture: 'gptoss'", Blame::Usage, "Ollama"),
        ("ollama[7]: unknown model architecture: 'gptoss'", Blame::Runtime, "needs Ollama 0.11.0"),
        ("unknown model architecture: 'novel'", Blame::Runtime, "so does the newest"),
        ("unknown pre-tokenizer type: \\\"gpt-4o\\\"", Blame::Runtime, "pre-tokenizer gpt-4o needs"),
        ("tensor 'a' has invalid ggml type 39 (NONE)", Blame::Runtime, "MXFP4 needs"),
        ("Unexpected architecture type in GGUF file: 'qwen2vl'", Blame::Usage, "text encoder"),
        ("Unexpected text model architecture type in GGUF file: 'gemma3'", Blame::Runtime, "nodes"),
        ("missing tensor 'blk.3.attn_q.weight'", Blame::Unknown, "Either"),
        ("version: 5000 (abcdef12)\nmissing tensor 'blk.3.attn_q.weight'", Blame::Runtime, "b5000"),
        (
            "loaded meta data with 20 key-value pairs and 0 tensors\nmissing tensor 'token_embd.weight'",
            Blame::Usage,
            "no weights",
        ),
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

fn answer(log: &str) -> (Blame, String) {
    let answer = explain(log).answer.unwrap_or_else(|| panic!("no answer for {log}"));
    (answer.blame, format!("{} {}", answer.summary, answer.advice.unwrap_or_default()))
}

#[track_caller]
fn assert_answer(log: &str, blame: Blame, words: &str) {
    let (found, text) = answer(log);
    assert!(found == blame && text.contains(words), "{log}\n{found}: {text}");
}

#[test]
fn the_build_is_read_in_each_of_its_spellings() {
    for line in [
        "main: build = 4589 (eb7cf15a)",
        "build: 4589 (eb7cf15a) with cc",
        "common_params_print_info: build 4589 (eb7cf15a) with MSVC",
        "version: 4589 (eb7cf15a)",
        "version: 0.1.0 (build 4589, commit eb7cf15a)",
        "build_info: b4589-eb7cf15a",
        "build      : b4589-eb7cf15a",
        r#"timestamp=1722417880 build=4589 commit="eb7cf15a""#,
        r#"{"msg":"build info","build":4589,"commit":"eb7cf15a"}"#,
    ] {
        let found = explain(format!("{line}\nunknown model architecture: 'qwen3'"));
        assert_eq!(found.runtime.map(|runtime| runtime.name()), Some("llama.cpp@4589"), "{line}");
    }
}

#[test]
fn a_program_with_known_releases_is_told_which_it_needs() {
    let error = "unknown model architecture: 'qwen3'";
    assert_answer(&format!("ollama version is 0.5.7\n{error}"), Blame::Runtime, "or newer, and yours is 0.5.7");
    assert_answer(&format!("llama_cpp_python==0.3.4\n{error}"), Blame::Runtime, "needs llama-cpp-python 0.3.");
    let own_engine = "Listening on 127.0.0.1:11434 (version 0.9.0) OLLAMA_HOST\nunknown model architecture: 'gptoss'";
    assert_answer(own_engine, Blame::Runtime, "needs Ollama 0.11.0 or newer, and yours is 0.9.0");
    assert_answer(&format!("build: 7000 (abcdef12)\n{error}"), Blame::Runtime, "older libllama");
}

/// What llama.cpp prints as it loads a small llama with these further keys.
fn dump(tensors: u32, more: &[(&str, &str, &str)]) -> String {
    let keys = [
        ("general.architecture", "str", "llama"),
        ("llama.block_count", "u32", "2"),
        ("llama.context_length", "u32", "128"),
        ("llama.embedding_length", "u32", "64"),
        ("llama.feed_forward_length", "u32", "96"),
        ("llama.attention.head_count", "u32", "4"),
        ("llama.attention.layer_norm_rms_epsilon", "f32", "0.000010"),
        ("tokenizer.ggml.model", "str", "llama"),
        ("tokenizer.ggml.tokens", "arr[str,300]", r#"["<unk>", "<s>", "</s>", "<0x00>", "<..."#),
    ];
    let count = keys.len() + more.len();
    let mut log = format!("llama_model_loader: loaded meta data with {count} key-value pairs and {tensors} tensors\n");
    for (number, (name, ty, value)) in keys.iter().chain(more).enumerate() {
        log += &format!("llama_model_loader: - kv {number:3}: {name:>42} {ty:16} = {value}\n");
    }
    log
}

#[test]
fn the_dumped_keys_decide_between_the_file_and_the_runtime() {
    let plain = dump(15, &[]);
    let narrow_heads = dump(21, &[("llama.attention.key_length", "u32", "8")]);
    let shape = "tensor 'blk.0.attn_q.weight' has wrong shape; expected 64, 64, got 64, 32, 1, 1";
    for (dump, error, blame, words) in [
        (&plain, "missing tensor 'blk.1.ffn_up.weight'", Blame::File, "has 15 tensors, and its keys call for 20"),
        (&plain, "missing tensor 'blk.0.attn_q.bias'", Blame::Runtime, "do without"),
        (&plain, "missing tensor 'blk.2.attn_norm.weight'", Blame::File, "ends after 2 blocks"),
        (&narrow_heads, shape, Blame::Runtime, "takes this shape"),
        (&dump(21, &[("llama.attention.key_length", "u32", "16")]), shape, Blame::File, "contradicts"),
        (&String::new(), shape, Blame::Unknown, "Either"),
        (&plain, "key not found in model: llama.a_fork_wants_this", Blame::Runtime, "do without"),
        (&plain, "key not found in model: qwen2.context_length", Blame::File, "calls itself qwen2"),
        (&dump(4, &[("general.type", "str", "adapter")]), "missing tensor 'token_embd.weight'", Blame::Usage, "--lora"),
        (
            &dump(90, &[("llama.vision.block_count", "u32", "4")]),
            "wrong number of tensors; expected 90, got 21",
            Blame::Usage,
            "69 tensors stay unread",
        ),
    ] {
        assert_answer(&format!("{dump}error loading model: {error}"), blame, words);
    }
}

#[test]
fn the_sizes_of_buffers_explain_a_crash() {
    let log = |context: u32| {
        format!(
            "using device CUDA0 (A card) - 8000 MiB free\nload_tensors:  CUDA0 model buffer size =  4000.00 MiB\n\
             llama_context: n_ctx = 131072\nllama_kv_cache:  CUDA0 KV buffer size = {context}.00 MiB\n"
        )
    };
    assert_answer(&(log(16000) + "Segmentation fault"), Blame::Memory, "take 21.0 GB, and it had only 8.4 GB free");
    assert_answer(&(log(1000) + "Segmentation fault"), Blame::Unknown, "crashed");
    let refused = log(1000) + "allocating 4096.00 MiB on device 0: cudaMalloc failed: out of memory";
    assert_answer(&refused, Blame::Memory, "a request for 4.3 GB that failed, a context of 131,072 tokens");
}

#[test]
fn text_that_a_log_only_quotes_is_no_complaint() {
    for log in [
        "chat_template: {{ raise_exception('Conversation roles must alternate user/assistant') }}",
        "    52     raise ValueError(f\"Model path does not exist: {path_model}\")",
        "llama_model_loader: - kv   3:   general.name str = Out Of Memory 7B",
        "nobody was killed",
        "ggml_metal_device_init: has tensor = false\nggml_metal_library_init: default.metallib not found",
    ] {
        assert!(explain(log).answer.is_none(), "{log}");
    }
    assert_eq!(explain("loading\nKilled\n").blame(), Blame::Memory);
}

#[test]
fn what_the_program_has_survived_is_not_the_cause() {
    for (log, blame) in [
        ("failed to allocate 64.00 MiB of pinned memory: out of memory\nimage input is not supported", Blame::Usage),
        ("failed to initialize CUDA: CUDA driver version is insufficient\nfailed to load model", Blame::Unknown),
        ("No module named 'insightface'\ngot prompt\nmat1 and mat2 shapes cannot be multiplied", Blame::Usage),
        ("failed to load model\nAttributeError: 'Llama' object has no attribute 'model'", Blame::Unknown),
        ("Listening on a\ncudaMalloc failed\nListening on a\nunknown model architecture: 'qwen3'", Blame::Runtime),
        ("greater than the recommended max working set size\nSegmentation fault", Blame::Memory),
    ] {
        assert_eq!(explain(log).blame(), blame, "{log}");
    }
}

#[test]
fn a_name_is_read_wherever_a_terminal_has_wrapped_the_line() {
    let line = "llama_model_load: error loading model: unknown model architecture: 'qwen3moe'";
    for at in 1..line.len() {
        let log = format!("{}\r\n{}\r\nfailed to load model", &line[..at], &line[at..]);
        assert_answer(&log, Blame::Runtime, "architecture qwen3moe needs");
    }
}

#[test]
fn a_wrapped_message_replaces_its_first_half() {
    let log = "error while handling argument \"--chat-template-file\": error: failed to open file\n'C:\\lmstudio-a\\b'";
    assert_answer(log, Blame::Runtime, "a file of its own");
}

#[test]
fn a_log_on_one_line_is_read_too() {
    let log = dump(15, &[]) + "error loading model: cannot find tokenizer merges in model file\n";
    for separator in [" ", r"\n"] {
        assert_answer(&log.replace('\n', separator), Blame::File, "merges");
    }
    assert_eq!(explain(r"invalid \u001b[31mmagic").blame(), Blame::File);
}

#[test]
fn two_sizes_name_the_type_that_was_not_decoded() {
    let message = |bytes| format!("The size of tensor a (128) must match the size of tensor b ({bytes})");
    assert_answer(&message(136), Blame::File, "Q8_0");
    assert_answer(&message(77), Blame::Unknown, "another size");
}

#[test]
fn an_unknown_reason_is_not_called_missing() {
    assert_answer("error loading model: the moon is in the wrong phase", Blame::Unknown, "does not know that message");
    assert_answer("ollama run a\nError: unable to load model", Blame::Unknown, "journalctl");
}

#[test]
fn an_early_end_blames_the_file_only_while_ollama_reads_it() {
    assert_answer("parsing GGUF\nError: unexpected EOF", Blame::File, "incomplete");
    assert_answer("Error: (line 4): unexpected EOF", Blame::Usage, "Modelfile");
    assert_answer("Error: max retries exceeded: unexpected EOF", Blame::Machine, "network");
    assert_answer("an error was encountered while running the model: unexpected EOF", Blame::Unknown, "ended early");
}

#[test]
fn a_refused_flag_is_the_fault_of_whoever_passed_it() {
    let refusal = "error: invalid argument: --old-flag";
    assert_answer(refusal, Blame::Usage, "--help");
    assert_answer(&format!("[LM Studio] starting\n{refusal}"), Blame::Runtime, "LM Studio passed a flag");
}

#[test]
fn the_clean_up_after_a_failed_load_is_not_its_cause() {
    assert_answer("AttributeError: 'LlamaCppModel' object has no attribute 'model'", Blame::Unknown, "says only");
    assert_answer("AttributeError: 'Patcher' object has no attribute 'size'", Blame::Runtime, "older than the rest");
}

#[test]
fn the_words_of_an_unknown_error_give_a_guess() {
    for (error, blame) in [
        ("RuntimeError: sliding experts are not supported here", Blame::Runtime),
        ("Error: these weights are too large for the card", Blame::Memory),
        ("error: cannot start backend.dll", Blame::Machine),
        ("Error: the archive is corrupt", Blame::File),
        ("Error: 400 Bad Request: say something", Blame::Usage),
    ] {
        assert_answer(&format!("failed to load model\n{error}"), blame, "its words point to");
    }
}

#[test]
fn a_guess_gives_way_to_everything_that_is_known() {
    let error = "error: cannot start backend.dll";
    assert_eq!(causes(format!("{error}\ncudaMalloc failed")), [["other"]]);
    assert_answer(&format!("{error}\nSegmentation fault"), Blame::Unknown, "crashed");
    assert_answer("error: double free or corruption (out)", Blame::Unknown, "crashed");
    assert!(explain(format!("level=WARN {error}")).answer.is_none());
    assert!(explain(format!("{error}\nmain: model loaded")).answer.is_none());

    let mut explanation = explain(error);
    explanation.decide_by(&Case::of(&Gguf::sound().without("blk.0.attn_k.weight")).check());
    assert_eq!(explanation.blame(), Blame::File);
}

#[test]
fn a_later_shard_that_cannot_be_opened_is_missing() {
    let log = |shard| format!("failed to open GGUF file 'a-0000{shard}-of-00004.gguf'\n");
    assert_answer(&(log(3) + "failed to load GGUF split from a-00003-of-00004.gguf"), Blame::File, "shard 3");
    assert_answer(&log(1), Blame::Usage, "no file at that path");
}
