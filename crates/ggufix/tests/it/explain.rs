use ggufix::{Rule, explain};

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
