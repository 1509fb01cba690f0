use super::*;

const ADD_EOS: &str = "tokenizer.ggml.add_eos_token";

/// Its turns end with token 265, which llama.cpp does not know by its text.
fn ending_with_done() -> Gguf {
    chatty().key(TEMPLATE, CHATML.replace("<|im_end|>", "<|done|>"))
}

#[test]
fn an_id_out_of_range_is_replaced_or_removed() {
    let model = chatty().key(EOS, 128_009u32);
    against_source(&model).pinned().repairs("token-id-range", "128,009", &chatty());
    Case::of(&model).guesses("token-id-range", "uses 11", &chatty());
    Case::of(&chatty().key("tokenizer.ggml.mask_token_id", 266u32)).guesses("token-id-range", "266", &chatty());
}

#[test]
fn a_default_must_not_land_on_an_ordinary_token() {
    Case::of(&chatty().without(EOS)).pinned().guesses("missing-special-token", "defaults to 11 \",\"", &chatty());
    against_source(&chatty().without(EOS)).repairs("missing-special-token", "EOS", &chatty());
    assert!(Case::of(&chatty().without(BOS)).check().is_sound(), "nothing uses it");
    against_source(&chatty().without(BOS)).repairs("missing-special-token", "empty prompt", &chatty());
    let special = set_type(chatty(), 11, CONTROL);
    against_source(&special.clone().without(EOS)).repairs("missing-special-token", "not the source's", &special);
    Case::of(&special.clone().without(EOS)).guesses("missing-special-token", "another purpose", &special);
    let adding = chatty().key(ADD_BOS, true);
    Case::of(&adding.clone().without(BOS)).guesses("missing-special-token", "begins every prompt", &adding);
}

#[test]
fn a_learned_tag_is_not_taken_for_the_special_token_of_that_name() {
    let with_tag = append(chatty().key(ADD_BOS, true), &[("<s", 1), ("<s>", 1)]);
    let with_tag = resized(with_tag.edit_items(MERGES, |merges| merges.extend(["< s", "<s >"].map(Value::from))));
    Case::of(&with_tag.clone().without(BOS)).guesses("missing-special-token", "begins every prompt", &with_tag);
}

#[test]
fn special_tokens_are_compared_with_the_sources() {
    against_source(&chatty().key(EOS, 265u32)).pinned().repairs("wrong-special-token", "the source has 264", &chatty());
    Case::of(&chatty().key(EOS, 2u32)).guesses("wrong-special-token", "ordinary", &chatty());
    let base = against_changed_source(&chatty(), |_, settings| settings["eos_token"] = "<|endoftext|>".into());
    assert!(base.check().is_sound(), "the publisher chose the token that ends a turn");
}

#[test]
fn flags_are_compared_with_the_sources() {
    let flagged = |flag: bool| chatty().key(ADD_BOS, flag);
    against_source(&flagged(true)).pinned().repairs("wrong-bos-flag", "adds no BOS", &flagged(false));
    against_changed_source(&chatty(), |_, settings| settings["add_bos_token"] = true.into()).repairs(
        "wrong-bos-flag",
        "it is missing",
        &flagged(true),
    );

    let processor = json!({ "single": [{ "SpecialToken": { "id": "<|endoftext|>" } }, { "Sequence": { "id": "A" } }] });
    against_changed_source(&flagged(false), |tokenizer, _| tokenizer["post_processor"] = processor.clone()).repairs(
        "wrong-bos-flag",
        "it is false",
        &flagged(true),
    );
    let disputed = against_changed_source(&flagged(false), |tokenizer, settings| {
        (tokenizer["post_processor"], settings["add_bos_token"]) = (processor, false.into());
    });
    assert_eq!(disputed.finds("wrong-bos-flag", "disagree").severity, Severity::Note);
}

#[test]
fn a_template_may_write_the_bos_token_too_but_excuses_no_added_eos() {
    let template = format!("{{{{ bos_token }}}}{}", CHATML.replace("<|im_end|>", "{{ eos_token }}"));
    let model = chatty().key(TEMPLATE, template.as_str()).key(ADD_BOS, true);
    let case = |model: &Gguf| against_changed_source(model, |_, it| it["chat_template"] = template.as_str().into());
    assert!(case(&model).check().is_sound());
    case(&model.clone().key(ADD_EOS, true)).repairs("wrong-bos-flag", "EOS", &model.key(ADD_EOS, false));
}

#[test]
fn a_marker_may_have_any_type_but_normal() {
    Case::of(&set_type(chatty(), 263, 1)).pinned().repairs("normal-marker", "<|im_start|>", &chatty());
    assert!(Case::of(&set_type(chatty(), 263, 4)).check().is_sound());
    assert!(against_source(&set_type(chatty(), 263, 4)).check().is_sound());
    assert_eq!(Case::of(&set_type(chatty(), 264, 1)).finds("normal-marker", "overridden").severity, Severity::Note);
    against_source(&set_type(chatty(), 265, 1)).repairs("normal-marker", "<|done|>", &chatty());

    let unchecked = chatty().key(TEMPLATE, format!("{{{{ 'a' * 99999999999 }}}}{CHATML}"));
    Case::of(&set_type(unchecked.clone(), 263, 1)).repairs("normal-marker", "<|im_start|>", &unchecked);
}

#[test]
fn a_turn_must_end_with_a_token_that_stops() {
    Case::of(&ending_with_done()).pinned().repairs("endless-turn", "265", &ending_with_done().key(EOT, 265u32));
    let taken = ending_with_done().key(EOT, 262u32);
    Case::of(&taken).repairs("endless-turn", "265", &taken.clone().key("tokenizer.ggml.eom_token_id", 265u32));
    assert!(Case::of(&chatty().key(EOS, 262u32)).check().is_sound(), "llama.cpp knows <|im_end|> by its text");
}

#[test]
fn each_build_has_its_own_stop_tokens() {
    let model = set_token(chatty(), 265, "<|eot|>").key(TEMPLATE, CHATML.replace("<|im_end|>", "<|eot|>"));
    assert!(Case::of(&model).check().is_sound());
    let older = Case::of(&model).runtimes(&[build_9222()]);
    older.repairs("endless-turn", "<|eot|>", &model.key(EOT, 265u32));
}

#[test]
fn a_further_stop_token_of_the_source_is_added_on_request() {
    let mut case = Case::of(&chatty()).source(&[("generation_config.json", r#"{"eos_token_id": [265, 264]}"#)]);
    assert_eq!(case.finds("endless-turn", "also stops at 265").severity, Severity::Note);
    case.options.only = vec![ggufix::Rule::named("endless-turn").unwrap()];
    assert_same(&case.fixed(true).unwrap(), &chatty().key(EOT, 265u32));
}

#[test]
fn gemma_needs_its_bos_token() {
    let gemma = |flag: bool| without_weights(pieces(), "gemma3").key(ADD_BOS, flag);
    Case::of(&gemma(false)).guesses("wrong-bos-flag", "Gemma needs", &gemma(true));
}

#[test]
fn an_id_of_minus_one_is_like_a_missing_key() {
    for role in ["unknown", "seperator", "padding", "eot", "bos"] {
        let model = chatty().key(&format!("tokenizer.ggml.{role}_token_id"), u32::MAX);
        assert!(Case::of(&model).check().is_sound(), "{role}");
    }
    Case::of(&chatty().key(EOS, u32::MAX)).guesses("missing-special-token", "names no token", &chatty());
}
