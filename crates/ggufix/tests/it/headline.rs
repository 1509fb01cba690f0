//! A report in one sentence, and the choice of single guesses.

use ggufix::format::ReadAt;
use ggufix::{CheckOptions, FixOptions, Model, Rule};
use ggufix_testkit::{Gguf, MERGES};

fn open(bytes: impl ReadAt + 'static) -> Model {
    Model::read("m.gguf", bytes).unwrap()
}

#[test]
fn the_headline_gives_the_verdict_and_the_prospect_of_a_repair() {
    let sound = Gguf::sound().bytes();
    for (bytes, headline) in [
        (sound.clone(), "This file runs in llama.cpp."),
        (b"<!doctype html><html></html>".to_vec(), "This is not a GGUF file."),
        (sound[..sound.len() - 1000].to_vec(), "This file does not work in llama.cpp."),
        (ggufix::broken_sample().unwrap(), "This file does not work in llama.cpp, and ggufix can repair it."),
        (
            Gguf::sound().without(MERGES).bytes(),
            "This file does not work in llama.cpp, and ggufix can repair it with a guess.",
        ),
    ] {
        let model = open(bytes);
        assert_eq!(ggufix::check(&model, &CheckOptions::default()).unwrap().headline(&model), headline);
    }
}

#[test]
fn guesses_can_be_allowed_for_one_rule() {
    let model = open(Gguf::sound().without(MERGES).bytes());
    let succeeds = |rule| {
        let mut options = FixOptions::default();
        options.guess_for = vec![Rule::named(rule).unwrap()];
        ggufix::fix(&model, &options).unwrap().succeeded()
    };
    assert!(succeeds("missing-merges"));
    assert!(!succeeds("duplicate-tensor"));
}
