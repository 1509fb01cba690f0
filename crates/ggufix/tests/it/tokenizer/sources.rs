use base64::prelude::{BASE64_STANDARD, Engine};
use ggufix::Source;

use super::*;

const UNK: &str = "tokenizer.ggml.unknown_token_id";
const ADDS_SPACE: &str = "tokenizer.ggml.add_space_prefix";

/// Asserts that `files` give `model` its tokenizer back, and have nothing against it.
#[track_caller]
fn rebuilds(model: &Gguf, files: &[(&str, impl AsRef<[u8]>)]) {
    assert_same(&Case::of(&stripped(model.clone())).source(files).fixed(false).expect("fix declined"), model);
    assert_eq!(Case::of(model).source(files).faults(), [""; 0]);
}

fn replacing(mut case: Case) -> ggufix::Result<Gguf> {
    case.options.check.replace_tokenizer = true;
    ggufix::fix(&case.open(), &case.options)?;
    Ok(case.fixed(false).expect("fix declined"))
}

fn refusal(name: &str, bytes: impl AsRef<[u8]>) -> String {
    Source::open(Case::of_files(&[(name, bytes)]).folder.path()).err().expect("it was read").to_string()
}

/// A `tokenizer.model` with the tokens of `model`. Its algorithm is 1 for unigram, or 2 for BPE.
fn sentencepiece(model: &Gguf, algorithm: u8) -> Vec<u8> {
    let field = |tag: u8, body: &[u8]| [&[tag, body.len() as u8], body].concat();
    let piece = |((text, score), ty): ((String, Value), Value)| {
        let (score, ty) = (score.as_f64().unwrap() as f32, ty.as_u64().unwrap() as u8);
        field(0x0a, &[&field(0x0a, text.as_bytes())[..], &[0x15], &score.to_le_bytes(), &[0x18, ty]].concat())
    };
    let pieces = strings(model, TOKENS).into_iter().zip(model.items(SCORES)).zip(model.items(TYPES));
    pieces.flat_map(piece).chain(field(0x12, &[0x18, algorithm])).collect()
}

#[test]
fn special_tokens_may_be_spelled_in_every_usual_way() {
    let object = |text: &str| json!({ "content": text, "lstrip": false, "__type": "AddedToken" });
    for (name, file) in [
        (
            "tokenizer_config.json",
            json!({ "bos_token": "<|endoftext|>", "eos_token": "<|im_end|>", "pad_token": null }),
        ),
        ("tokenizer_config.json", json!({ "bos_token": object("<|endoftext|>"), "eos_token": object("<|im_end|>") })),
        ("special_tokens_map.json", json!({ "bos_token": object("<|endoftext|>"), "eos_token": "<|im_end|>" })),
        ("generation_config.json", json!({ "bos_token_id": 262, "eos_token_id": [264, 262] })),
        ("config.json", json!({ "bos_token_id": 262, "eos_token_id": 264, "pad_token_id": -1 })),
        ("generation_config.json", json!({ "bos_token_id": 262.0, "eos_token_id": "264" })),
        ("config.json", json!({ "text_config": { "bos_token_id": 262, "eos_token_id": 264 } })),
    ] {
        let files = [("tokenizer.json", tokenizer_json().to_string()), (name, file.to_string())];
        rebuilds(&chatty().without(TEMPLATE), &files);
    }
}

#[test]
fn the_token_that_is_really_appended_is_the_eos_token() {
    let single = json!([{ "Sequence": { "id": "A" } }, { "SpecialToken": { "id": "<|endoftext|>" } }]);
    let case = against_changed_source(&stripped(chatty()), |it, _| it["post_processor"] = json!({ "single": single }));
    assert_same(&case.fixed(false).unwrap(), &chatty().key(EOS, 262u32).key("tokenizer.ggml.add_eos_token", true));
}

#[test]
fn templates_come_from_each_of_their_files() {
    let with = |name: &'static str, text: String| {
        let ids = json!({ "bos_token_id": 262, "eos_token_id": 264 }).to_string();
        [("tokenizer.json", tokenizer_json().to_string()), ("generation_config.json", ids), (name, text)]
    };
    rebuilds(&chatty(), &with("tokenizer_config.json", settings().to_string()));
    rebuilds(&chatty(), &with("chat_template.json", json!({ "chat_template": CHATML }).to_string()));
    rebuilds(&chatty(), &with("chat_template.jinja", format!("\u{feff}{}", CHATML.replace('\n', "\r\n"))));

    let several =
        chatty().key("tokenizer.chat_template.rag", "R").key("tokenizer.chat_templates", Strings::from_iter(["rag"]));
    let list = json!([{ "name": "default", "template": CHATML }, { "name": "rag", "template": "R" }]);
    for field in [list, json!({ "default": CHATML, "rag": "R" })] {
        rebuilds(&several, &with("tokenizer_config.json", json!({ "chat_template": field }).to_string()));
    }
    let mut case = Case::of(&stripped(chatty())).source(&with("chat_template.jinja", CHATML.into()));
    let further = case.folder.path().join("source/additional_chat_templates");
    std::fs::create_dir(&further).unwrap();
    std::fs::write(further.join("rag.jinja"), "R").unwrap();
    case.options.check.source = Some(Source::open(further.parent().unwrap()).unwrap());
    assert_same(&case.fixed(false).unwrap(), &several);
}

#[test]
fn bare_bpe_vocabularies_get_their_added_tokens() {
    let sound = Gguf::sound();
    // The bytes in the order of the tokens that spell them.
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let bytes =
        (0..=255).filter(is_printable).chain((0..=255).filter(|byte| !is_printable(byte))).map(|byte| vec![byte]);
    let tokens = bytes.chain([" t", "he", " the", "in", " a", "ing"].map(Vec::from));
    let ranks: String =
        tokens.zip(0..).map(|(token, rank)| format!("{} {rank}\r\n", BASE64_STANDARD.encode(token))).collect();
    let added = json!({ "<|endoftext|>": 262, "<|im_start|>": 263, "<|im_end|>": 264, "<|done|>": 265 }).to_string();
    for mut files in [
        vec![("vocab.json", vocab(&sound).to_string()), ("merges.txt", strings(&sound, MERGES).join("\n"))],
        vec![("qwen.tiktoken", ranks.clone())],
        vec![("tokenizer.model", ranks)],
    ] {
        files.extend([("added_tokens.json", added.clone()), ("tokenizer_config.json", settings().to_string())]);
        // No such file has splitting rules.
        assert_same(&Case::of(&stripped(chatty()).key(PRE, "gpt-2")).source(&files).fixed(false).unwrap(), &chatty());
        assert!(Case::of(&chatty()).source(&files).check().is_sound());
    }
}

#[test]
fn sentencepiece_comes_from_its_model() {
    let model = pieces().key(UNK, 0u32).key(ADDS_SPACE, true);
    rebuilds(&model, &[("tokenizer.model", sentencepiece(&model, 2))]);
    let unigram = model.key(LABEL, "t5").key("tokenizer.ggml.remove_extra_whitespaces", true);
    rebuilds(&unigram, &[("spiece.model", sentencepiece(&unigram, 1))]);
}

#[test]
fn sentencepiece_comes_from_tokenizer_json_with_scores_in_the_order_of_the_merges() {
    let model = json!({ "vocab": vocab(&pieces()), "merges": ["h e", "▁ t", "▁t he"], "unk_token": "<unk>" });
    let files = [("tokenizer.json", json!({ "model": model, "normalizer": { "type": "Prepend" } }).to_string())];
    let rebuilt = Case::of(&stripped(pieces())).source(&files).fixed(false).unwrap();
    assert_eq!(rebuilt.items(SCORES)[259..263], [-1.0, -0.0, -2.0, -3.0].map(Value::F32));
    assert_eq!(
        (rebuilt.items(TOKENS), &rebuilt.items(TYPES)[3..]),
        (pieces().items(TOKENS), &pieces().items(TYPES)[3..])
    );
    assert_eq!(
        [LABEL, ADDS_SPACE].map(|key| rebuilt.header.get(key).cloned()),
        [Some("llama".into()), Some(true.into())]
    );
}

#[test]
fn wordpiece_marks_the_tokens_that_begin_a_word() {
    let list = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[unused0]", "the", "##ing"];
    let tokens = [&list[..4], &["▁[unused0]", "▁the", "ing"]].concat();
    let mut model = with_vocabulary("bert", &Vec::from_iter(tokens.into_iter().zip([3, 3, 3, 3, 1, 1, 1])));
    for (role, id) in ["padding", "unknown", "bos", "seperator"].into_iter().zip(0u32..) {
        model = model.key(&format!("tokenizer.ggml.{role}_token_id"), id);
    }
    let table: Json = list.into_iter().zip(0..).collect();
    let file = json!({ "model": { "vocab": table, "continuing_subword_prefix": "##" } });
    for files in [[("vocab.txt", list.join("\r\n"))], [("tokenizer.json", file.to_string())]] {
        rebuilds(&model, &files);
        assert!(
            Case::of(&set_token(model.clone(), 4, "[unused0]")).source(&files).check().is_sound(),
            "as older files"
        );
    }
}

#[test]
fn another_gguf_file_is_a_source() {
    rebuilds(&chatty(), &[("other.gguf", chatty().bytes())]);
}

#[test]
fn a_repair_copies_only_what_its_finding_names() {
    let model = chatty().key(TEMPLATE, format!("{CHATML}{{# kept #}}")).key(PRE, "mpt");
    let case = against_changed_source(&model.clone().without(MERGES), |_, it| it["pad_token"] = "<|done|>".into());
    case.repairs("missing-merges", "no merges", &model);
}

#[test]
fn a_tokenizer_is_replaced_whole_if_it_fits_the_embedding() {
    let wrong = pieces().key(ADDS_SPACE, false).key(EOT, 7u32);
    assert_same(&replacing(against_source(&wrong)).unwrap(), &chatty());
    assert_same(&replacing(against_source(&chatty())).unwrap(), &chatty());
    let smaller = with_vocabulary("llama", &[("a", 1)]);
    assert!(replacing(against_source(&smaller)).unwrap_err().to_string().contains("another model's"));
}

#[test]
fn replacing_keeps_the_added_tokens_that_the_source_leaves_out() {
    let case = against_changed_source(&chatty().without(MERGES), |it, _| it["added_tokens"] = json!([]));
    assert_same(&replacing(case).unwrap(), &chatty());
}

#[test]
fn a_damaged_source_is_refused_with_the_cause() {
    let model = sentencepiece(&pieces(), 2);
    for (said, cause) in [
        (refusal("tokenizer.json", "{\n\"model\": {"), "line 2"),
        (refusal("tokenizer.json", "version https://git-lfs.github.com/spec/v1\n"), "git-LFS"),
        (refusal("tokenizer.model", &model[..model.len() / 2]), "cut short"),
        (refusal("qwen.tiktoken", "YQ== 0\nYg==\n"), "line 2"),
        (refusal("vocab.txt", "a\n\nb\n"), "line 2 is empty"),
        (refusal("merges.txt", b"a b\n\xe9 c\n"), "line 2 is not UTF-8"),
        (refusal("README.md", "text"), "it has no tokenizer.json"),
    ] {
        assert!(said.contains(cause), "{said}");
    }
}

#[test]
fn bert_gets_the_number_of_its_segments() {
    let mut case = Case::of(&without_weights(pieces(), "bert"))
        .source(&[("vocab.txt", "[UNK]\n[CLS]\n[SEP]\nthe\n"), ("config.json", r#"{"type_vocab_size": 2}"#)]);
    case.options.check.replace_tokenizer = true;
    assert_eq!(case.fixed(false).unwrap().header.get("tokenizer.ggml.token_type_count"), Some(&Value::U32(2)));
}

#[test]
fn replacing_the_tokenizer_is_reported() {
    let mut case = super::against_source(&super::chatty().without(ggufix_testkit::MERGES));
    case.options.check.replace_tokenizer = true;
    case.pin("replace-tokenizer");
}

#[test]
fn added_tokens_get_the_types_that_the_converter_gives() {
    const USER_DEFINED: i32 = 4;
    // The family, the token, whether its source calls it special, and its type.
    for (family, text, is_special, ty) in [
        ("gemma4", "<|\"|>", true, USER_DEFINED),
        ("gemma4", "<|tool_call>", true, USER_DEFINED),
        ("gemma4", "<|turn>", true, CONTROL),
        ("gemma2", "<2mass>", false, CONTROL),
        ("laguna", "</assistant>", false, CONTROL),
        ("other", "</assistant>", false, USER_DEFINED),
        ("nemotron_h", "<spk:1>", true, USER_DEFINED),
    ] {
        let (mut tokenizer, mut settings) = (tokenizer_json(), settings());
        tokenizer["added_tokens"][3] = json!({ "id": 265, "content": text, "special": is_special });
        settings["additional_special_tokens"] = json!([text]);
        let config = json!({ "model_type": family });
        let files = [("tokenizer.json", tokenizer), ("tokenizer_config.json", settings), ("config.json", config)];
        let case = Case::of(&stripped(chatty())).source(&files.map(|(name, json)| (name, json.to_string())));
        assert_same(&replacing(case).unwrap(), &set_type(set_token(chatty(), 265, text), 265, ty));
    }
}

#[test]
fn gemmas_markers_must_show_in_an_answer() {
    let hidden = set_token(chatty(), 265, "<|\"|>");
    assert!(Case::of(&hidden).check().is_sound());
    let case = against_changed_source(&hidden, |it, _| it["added_tokens"][3]["content"] = "<|\"|>".into());
    case.pinned().repairs("hidden-marker", "lose their quotes", &set_type(hidden, 265, 4));
}

#[test]
fn another_size_of_the_family_lends_its_tokenizer_only_on_request() {
    let files = [
        ("tokenizer.json", tokenizer_json().to_string()),
        ("tokenizer_config.json", settings().to_string()),
        ("config.json", json!({ "hidden_size": 64 }).to_string()),
    ];
    let damaged = || Case::of(&chatty().without(MERGES)).source(&files);
    assert!(damaged().fixed(false).is_none());
    assert_same(&replacing(damaged()).unwrap(), &chatty());
    assert!(replacing(Case::of(&pieces()).source(&files)).unwrap_err().to_string().contains("width"));
}

#[test]
fn xlm_robertas_pieces_are_numbered_as_the_converter_numbers_them() {
    let unigram = |special: &[(&str, i32)]| {
        let tokens = [special, &[("▁the", 1), ("▁a", 1), ("ing", 1)]].concat();
        with_vocabulary("t5", &tokens).key(SCORES, Array::from_iter(vec![0f32; tokens.len()]))
    };
    let converted = unigram(&[("<s>", CONTROL), ("<pad>", CONTROL), ("</s>", CONTROL), ("<unk>", 2)]);
    let usual = sentencepiece(&unigram(&[("<unk>", 2), ("<s>", CONTROL), ("</s>", CONTROL)]), 1);
    // The trainer's field 43 gives the padding token an id.
    let mut padded = sentencepiece(&unigram(&[("<pad>", CONTROL), ("</s>", CONTROL), ("<unk>", 2)]), 1);
    padded.extend([0x12, 3, 0xd8, 0x02, 0]);
    let config = br#"{"model_type": "xlm-roberta"}"#.to_vec();
    for files in [
        vec![("sentencepiece.bpe.model", usual.clone())],
        vec![("sentencepiece.bpe.model", padded)],
        vec![("tokenizer.model", usual), ("config.json", config)],
    ] {
        assert_eq!(Case::of(&converted).source(&files).faults(), [""; 0]);
    }
}
