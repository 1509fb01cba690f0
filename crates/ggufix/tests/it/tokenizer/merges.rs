use super::*;

fn without_merges() -> Case {
    Case::of(&Gguf::sound().without(MERGES))
}

#[test]
fn merges_come_from_tokenizer_json_in_both_spellings() {
    let sound = Gguf::sound();
    let joined = strings(&sound, MERGES);
    let pairs: Vec<Vec<&str>> = joined.iter().map(|merge| merge.split(' ').collect()).collect();
    for merges in [json!(joined), json!(pairs)] {
        let file = json!({ "model": { "type": "BPE", "vocab": vocab(&sound), "merges": merges } });
        without_merges().source(&[("tokenizer.json", file.to_string())]).repairs("missing-merges", "no merges", &sound);
    }
}

#[test]
fn merges_come_from_a_merges_txt_as_people_save_it() {
    let sound = Gguf::sound();
    let lines = strings(&sound, MERGES).join("\r\n\r\n");
    for (last, remark) in [("Ġunfinis", "not a pair: \"Ġunfinis\""), ("Ġ th", "cut off")] {
        let text = format!("\u{feff}#version: 0.2\r\n{lines}\r\n{last}");
        let beside =
            [("vocab.json", vocab(&sound)), ("tokenizer.json", json!({ "model": { "vocab": vocab(&sound) } }))];
        for (name, json) in beside {
            let case = without_merges().source(&[("merges.txt", text.clone()), (name, json.to_string())]);
            case.repairs("missing-merges", remark, &sound);
        }
    }
}

#[test]
fn merges_come_from_another_gguf_but_not_another_models() {
    let sound = Gguf::sound();
    without_merges().source(&[("same.gguf", sound.bytes())]).pinned().repairs("missing-merges", "no merges", &sound);
    let other = sound.edit_items(TOKENS, |tokens| tokens.swap(256, 257));
    without_merges().source(&[("other.gguf", other.bytes())]).declines("missing-merges", "another model's");
    without_merges().source(&[("merges.txt", "x y\nxy z\nq r\n")]).declines("missing-merges", "another model's");
}

#[test]
fn merges_cut_short_in_the_source_are_written_with_a_warning() {
    let sound = Gguf::sound();
    let case = without_merges().source(&[("merges.txt", strings(&sound, MERGES)[..4].join("\n"))]);
    let cut = case.fixed(false).unwrap();
    assert_eq!(cut.items(MERGES).len(), 4);
    assert_eq!(Case::of(&cut).pinned().finds("unreachable-tokens", "2 tokens unreachable").severity, Severity::Warning);
    assert_same(&case.fixed(true).unwrap(), &sound);
    Case::of(&cut).source(&[("whole.gguf", sound.bytes())]).repairs("unreachable-tokens", "cut short", &sound);
}

#[test]
fn merges_are_guessed_only_where_the_order_explains_the_tokens() {
    without_merges().guesses("missing-merges", "no merges", &Gguf::sound());
    let shuffled = Gguf::sound().without(MERGES).edit_items(TOKENS, |tokens| tokens[256..262].reverse());
    Case::of(&shuffled).declines("missing-merges", "cannot be rebuilt");
}

#[test]
fn a_tag_among_the_learned_tokens_gets_its_merge_and_one_after_them_does_not() {
    let model = append(Gguf::sound(), &[("<s", 1), ("<s>", 1), ("<b", 1), ("<b>", 1)]);
    let model = resized(model.edit_items(MERGES, |merges| merges.extend(["< s", "<s >", "< b"].map(Value::from))));
    assert!(Case::of(&model).check().is_sound());
    Case::of(&model.clone().without(MERGES)).guesses("missing-merges", "no merges", &model);
}

#[test]
fn broken_merges_are_removed_taken_from_the_source_or_guessed() {
    let sound = Gguf::sound();
    let with = |merge: &str| sound.clone().edit_items(MERGES, |merges| merges.insert(0, merge.into()));
    assert_eq!(Case::of(&with("#version: 0.2")).pinned().finds("broken-merges", "ever apply").severity, Severity::Note);
    Case::of(&with("x y")).repairs("broken-merges", "makes no token", &sound);

    let joined = sound.clone().edit_items(MERGES, |merges| merges[3] = "in".into());
    Case::of(&joined).guesses("broken-merges", "is not a pair", &sound);
    Case::of(&joined).source(&[("same.gguf", sound.bytes())]).repairs("broken-merges", "merge 3", &sound);
}

#[test]
fn merges_in_another_order_differ_from_the_source() {
    let sorted = chatty().edit_items(MERGES, |merges| merges.reverse());
    assert!(Case::of(&sorted).check().is_sound());
    against_source(&sorted).pinned().repairs("different-merges", "merge 0", &chatty());
}

#[test]
fn merges_are_not_asked_of_tokenizers_that_use_none() {
    assert!(Case::of(&pieces()).check().is_sound());
    assert!(Case::of(&Gguf::sound().without(MERGES).key(PRE, "kimi-k2")).check().is_sound());
}

#[test]
fn a_pre_tokenizer_is_named_by_the_sources_rules() {
    against_source(&chatty().key(PRE, "qwen2")).pin("wrong-pre-tokenizer");
    for (model, rule, text) in [
        (chatty().without(PRE), "missing-pre-tokenizer", "is missing"),
        (chatty().key(PRE, "default"), "missing-pre-tokenizer", "default"),
        (chatty().key(PRE, "mine"), "unknown-pre-tokenizer", "mine"),
        (chatty().key(PRE, "qwen2"), "wrong-pre-tokenizer", "Qwen"),
    ] {
        against_source(&model).repairs(rule, text, &chatty());
    }
    assert!(against_source(&chatty().key(PRE, "mpt")).check().is_sound(), "it has the same rules");
    Case::of(&chatty().key(PRE, "mine")).pinned().declines("unknown-pre-tokenizer", "--source");
}

#[test]
fn splitting_rules_tell_the_family() {
    let split = |digits: &str| {
        let words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+";
        let rest = r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
        let step = json!({ "type": "Split", "behavior": "Isolated", "pattern": { "Regex": format!("{words}|{digits}|{rest}") } });
        json!([step, { "type": "ByteLevel", "use_regex": false }])
    };
    let digits = json!([{ "type": "Digits", "individual_digits": true }, { "type": "ByteLevel" }]);
    let model = chatty().key(ADD_BOS, false);
    for (steps, ignores_merges, name) in [
        (digits, false, Some("starcoder")),
        (split(r"\p{N}"), false, Some("qwen2")),
        (split(r"\p{N}{1,3}"), false, Some("dbrx")),
        (split(r"\p{N}{1,3}"), true, Some("llama-bpe")),
        (split(r"\p{N}{1,7}"), false, None),
    ] {
        let mut file = tokenizer_json();
        file["pre_tokenizer"] = json!({ "type": "Sequence", "pretokenizers": steps });
        file["model"]["ignore_merges"] = ignores_merges.into();
        let case = Case::of(&model.clone().without(PRE)).source(&[("tokenizer.json", file.to_string())]);
        match name {
            Some(name) => case.repairs("missing-pre-tokenizer", "missing", &model.clone().key(PRE, name)),
            None => case.pinned().declines("missing-pre-tokenizer", "does not know the source's splitting"),
        }
    }
}
