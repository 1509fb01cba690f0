use super::*;

#[test]
fn a_short_vocabulary_is_padded_with_scores_in_step() {
    let mut short = Gguf::sound().key("tokenizer.ggml.scores", Array::from_iter([0f32; 263]));
    for name in ["token_embd.weight", "output.weight"] {
        short = short.tensor(name, &[32, 265], TensorType::F16);
    }
    let padded = short
        .clone()
        .edit_items(TOKENS, |tokens| tokens.extend(["[PAD263]", "[PAD264]"].map(Value::from)))
        .edit_items(TYPES, |types| types.extend([5; 2].map(Value::I32)))
        .edit_items("tokenizer.ggml.scores", |scores| scores.extend([-1000.0; 2].map(Value::F32)));
    Case::of(&short).pinned().repairs("short-vocabulary", "265 rows", &padded);
}

#[test]
fn a_short_vocabulary_gets_the_sources_tokens_before_padding() {
    let short =
        chatty().edit_items(TOKENS, |tokens| tokens.truncate(265)).edit_items(TYPES, |types| types.truncate(265));
    against_source(&short).repairs("short-vocabulary", "266 rows", &chatty());
}

#[test]
fn surplus_tokens_are_removed_unless_something_uses_them() {
    let long = append(chatty(), &[("<|more|>", CONTROL)]);
    Case::of(&long).pinned().repairs("long-vocabulary", "<|more|>", &chatty());
    Case::of(&long.clone().key(EOT, 266u32)).declines("long-vocabulary", "eot_token_id uses 266");
    Case::of(&long.key(TEMPLATE, format!("<|more|>{CHATML}"))).declines("long-vocabulary", "template uses 266");
}

#[test]
fn types_and_scores_are_kept_as_long_as_the_tokens() {
    let short = chatty().edit_items(TYPES, |types| types.truncate(260));
    Case::of(&short).pinned().guesses("token-arrays", "260 items, for 266 tokens", &chatty());
    against_source(&short).repairs("token-arrays", "toktypes", &chatty());
    let long = chatty().edit_items(TYPES, |types| types.push(Value::I32(1)));
    assert_eq!(Case::of(&long).finds("token-arrays", "267 items").severity, Severity::Note);

    let unscored = || Case::of(&pieces().without(SCORES));
    unscored().declines("token-arrays", "no scores");
    unscored().source(&[("same.gguf", pieces().bytes())]).repairs("token-arrays", "no scores", &pieces());
}

#[test]
fn keys_of_the_wrong_type_are_converted() {
    let numbers = |model: &Gguf, key| Vec::from_iter(model.items(key).iter().map(|item| item.as_f64().unwrap()));
    let sound = chatty().key(ADD_BOS, false);
    for (key, value) in [
        (EOS, Value::I32(264)),
        (EOS, "264".into()),
        (EOT, Value::I32(-1)),
        (ADD_BOS, Value::U8(0)),
        (TYPES, Array::from_iter(numbers(&sound, TYPES).into_iter().map(|ty| ty as u8)).into()),
    ] {
        Case::of(&sound.clone().key(key, value)).repairs("tokenizer-key-type", key, &sound);
    }

    let whole = pieces().key(SCORES, Array::from_iter(numbers(&pieces(), SCORES).into_iter().map(|it| it as i32)));
    assert!(Case::of(&whole).check().is_sound(), "the newest build reads them");
    Case::of(&whole).runtimes(&[build_9222()]).pinned().repairs("tokenizer-key-type", "as floats", &pieces());
}

#[test]
fn a_duplicate_token_is_restored_or_renamed_in_its_place() {
    let ordinary = set_token(chatty(), 259, "he");
    against_source(&ordinary).pinned().repairs("duplicate-token", "repeats token 257", &chatty());
    Case::of(&ordinary).guesses("duplicate-token", "259", &chatty());

    let renamed = set_type(set_token(chatty(), 265, "[PAD265]"), 265, 5);
    for copy in ["<|im_end|>", "<|im_end|>\0cut"] {
        Case::of(&set_token(chatty(), 265, copy)).guesses("duplicate-token", "repeats token 264", &renamed);
    }
}

#[test]
fn a_token_that_repeats_both_whole_and_cut_counts_once() {
    let damaged = resized(append(chatty(), &[("he\0cut", 1), ("he\0cut", 1)]));
    let renamed = resized(append(chatty(), &[("[PAD266]", 5), ("[PAD267]", 5)]));
    Case::of(&damaged).guesses("duplicate-token", "2 duplicate tokens", &renamed);
}

#[test]
fn an_invalid_token_is_restored_from_the_source_or_the_merges() {
    for text in [&b""[..], b"i\xff"] {
        let damaged = set_token(chatty(), 259, text);
        against_source(&damaged).repairs("invalid-token", "259", &chatty());
        Case::of(&damaged).guesses("invalid-token", "without a valid text", &chatty());
    }
    assert_eq!(Case::of(&set_token(chatty(), 265, "")).pinned().finds("invalid-token", "265").severity, Severity::Note);
    Case::of(&set_type(chatty(), 5, 9)).guesses("invalid-token", "type 9", &chatty());
    against_source(&set_type(chatty(), 5, 6)).repairs("invalid-token", "BYTE", &chatty());
}

#[test]
fn missing_bytes_are_a_fault_only_for_sentencepiece() {
    let bpe = Case::of(&set_type(set_token(chatty(), 0, "<|x|>"), 0, CONTROL));
    assert_eq!(bpe.pinned().finds("missing-byte-tokens", "0x21").severity, Severity::Note);
    let control_character = chatty().items(TOKENS).iter().position(|token| token.as_str() == Some("Ą")).unwrap();
    let harmless = set_type(set_token(chatty(), control_character, "<|x|>"), control_character, CONTROL);
    assert!(Case::of(&harmless).check().findings.is_empty());
    Case::of(&set_type(set_token(pieces(), 3 + 0xe2, "x"), 3 + 0xe2, 1)).declines("missing-byte-tokens", "0xE2");
}

#[test]
fn byte_tokens_must_be_typed_as_bytes() {
    Case::of(&set_type(pieces(), 3 + 0x0a, 1)).pinned().repairs("normal-byte-tokens", "<0x0A>", &pieces());
    let untyped = Case::of(&pieces().without(TYPES)).source(&[("same.gguf", pieces().bytes())]);
    untyped.repairs("normal-byte-tokens", "256 byte tokens", &pieces());
}

#[test]
fn the_label_follows_how_the_tokens_are_spelled() {
    Case::of(&chatty().key(LABEL, "llama")).pinned().repairs(
        "wrong-tokenizer-model",
        "byte not found in vocab",
        &chatty(),
    );
    Case::of(&pieces().key(LABEL, "gpt2")).repairs("wrong-tokenizer-model", "SentencePiece's", &pieces());
    Case::of(&pieces().key(LABEL, "gpt2").without(SCORES)).declines("wrong-tokenizer-model", "no scores");
    Case::of(&chatty().key(LABEL, "bpe")).pinned().guesses("unknown-tokenizer", "bpe", &chatty());
    against_source(&chatty().key(LABEL, "bpe")).repairs("unknown-tokenizer", "bpe", &chatty());
}

#[test]
fn tokens_are_compared_with_the_sources() {
    against_source(&set_token(chatty(), 265, "<|other|>")).pinned().guesses("different-tokens", "<|done|>", &chatty());
    let padded = set_type(set_token(chatty(), 263, "[PAD263]"), 263, 5);
    against_source(&padded).repairs("different-tokens", "padding", &chatty());
    let other = chatty().edit_items(TOKENS, |tokens| tokens.swap(0, 1));
    against_source(&other).pinned().declines("foreign-tokenizer", "2 of its 266 tokens differ");
}

#[test]
fn bpe_never_reads_its_scores() {
    let model = chatty().key(SCORES, Array::from_iter([0i32; 266]));
    assert!(Case::of(&model).runtimes(&[build_9222()]).check().is_sound());
}

#[test]
fn a_vocabulary_that_its_loader_wants_short_is_never_padded() {
    let inkling = |tokens: Gguf| {
        let model = without_weights(tokens, "inkling2").key("inkling2.vocab_size_unpadded", 266u32);
        Case::of(&model.tensor("token_embd.weight", &[32, 267], TensorType::F16))
    };
    assert!(!inkling(chatty()).faults().iter().any(|rule| rule.ends_with("vocabulary")));
    let findings = inkling(append(chatty(), &[("[PAD266]", 5)])).check().findings;
    let padded = findings.iter().find(|finding| finding.rule == "long-vocabulary").unwrap();
    assert_eq!(padded.repair.as_ref().unwrap().summary, "remove the padding");
}

#[test]
fn keys_that_only_the_newest_build_reads_are_judged_for_it() {
    const SUPPRESSED: &str = "tokenizer.ggml.suppress_tokens";
    let unsigned = chatty().key(SUPPRESSED, Array::from_iter([5u32]));
    Case::of(&unsigned).repairs("tokenizer-key-type", SUPPRESSED, &chatty().key(SUPPRESSED, Array::from_iter([5i32])));
    let prepending = chatty().key("tokenizer.ggml.metaspace.prepend_scheme", "always");
    Case::of(&prepending).declines("broken-normalizer", "not supported for BPE");
    for model in [unsigned, prepending] {
        assert!(Case::of(&model).runtimes(&[build_9222()]).check().is_sound());
    }
}

#[test]
fn a_character_map_must_be_as_long_as_it_says() {
    let with_map = |bytes: &[u8]| {
        pieces().key(LABEL, "t5").key("tokenizer.ggml.precompiled_charsmap", Array::from_iter(bytes.to_vec()))
    };
    let whole = with_map(&[4, 0, 0, 0, 0, 0, 0, 0, 0]);
    let cut = Case::of(&with_map(&[4, 0, 0, 0, 0, 0])).source(&[("a.gguf", whole.bytes())]);
    cut.pinned().repairs("broken-normalizer", "cut short", &whole);
    Case::of(&with_map(&[])).declines("broken-normalizer", "too small");
}
