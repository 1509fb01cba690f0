//! Sound models are damaged at random, and given to every command that writes.
//!
//! Whatever `fix` calls repaired must be the sound model, and no command may turn a file that fails `check` into one
//! that passes without being the sound model. `GGUFIX_DAMAGES=10000` sets how many damages are tried, and
//! `--nocapture` shows the counts. Each damage has its number as its seed, and `GGUFIX_FIRST_DAMAGE` sets the first.
#![allow(clippy::print_stdout, reason = "the counts are a result")]

mod damages;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use ggufix::format::{TensorType, Text, Value};
use ggufix::{CheckOptions, Edit, Editor, FixOptions, MemoryStore, Model, Plan, Sharding};
use ggufix_testkit::{Case, Gguf};

use self::damages::{Damaged, Files};

const USUAL_DAMAGES: u64 = 300;
/// One damage in so many is also edited in place, which needs a disk.
const IN_PLACE_EVERY: u64 = 10;
/// The key that the edits set.
const EDITED_KEY: &str = "general.description";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    RepairedRightly,
    RepairedWrongly,
    Declined,
    /// `check` passes, and the keys and tensors are intact.
    Harmless,
    /// `check` passes a key or tensor that is damaged, before or after a right repair of something else.
    Undetected,
    /// Two wrong keys agree with each other. The file is, byte for byte, another sound model with one wrong key.
    TakenForAnotherModel,
}

/// What a model says, whatever files it lies in.
#[derive(PartialEq)]
struct Contents {
    keys: BTreeMap<Text, Value>,
    tensors: Vec<(Text, Vec<u64>, TensorType, Vec<u8>)>,
}

impl Contents {
    fn of(model: &Model) -> Self {
        let mut contents = Self { keys: BTreeMap::new(), tensors: Vec::new() };
        for key in model.keys() {
            if !key.name.starts_with(b"split.") && key.name != EDITED_KEY && key.name != "ggufix.padding" {
                contents.keys.insert(key.name.clone(), key.value.clone());
            }
        }
        for tensor in model.tensors() {
            let bytes = tensor.data().read_up_to(0, tensor.data().len() as usize).unwrap();
            contents.tensors.push((tensor.name().clone(), tensor.dims().into(), tensor.ty(), bytes));
        }
        contents
    }

    fn keys_that_differ<'a>(&'a self, other: &'a Self) -> Vec<&'a Text> {
        let added = other.keys.keys().filter(|name| !self.keys.contains_key(*name));
        self.keys.keys().filter(|name| self.keys.get(*name) != other.keys.get(*name)).chain(added).collect()
    }
}

fn open(files: &Files) -> Model {
    let mut store = MemoryStore::default();
    for (name, bytes) in files {
        store.insert(name, Arc::new(bytes.clone()));
    }
    Model::open_in(Arc::new(store), &files[0].0).unwrap()
}

fn written(plan: &Plan) -> Model {
    let mut files = Files::new();
    for (name, mut stream) in plan.file_names("out.gguf").into_iter().zip(plan.streams()) {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        files.push((name.to_str().unwrap().into(), bytes));
    }
    open(&files)
}

fn passes(model: &Model) -> bool {
    ggufix::check(model, &CheckOptions::default()).unwrap().is_sound()
}

/// Judges the repairs of `fix`, those that only `--partial` would write included.
fn judge_fix(input: &Model, sound: &Contents) -> Outcome {
    let fix = ggufix::fix(input, &FixOptions::default()).unwrap();
    let Some(plan) = fix.plan.as_ref() else { return Outcome::Declined };
    if fix.repaired.is_empty() {
        return Outcome::Declined;
    }
    let damaged = Contents::of(input);
    let output = Contents::of(&written(plan));
    let changed = output.keys_that_differ(&damaged);
    let damaged_keys = damaged.keys_that_differ(sound);
    if let ([only], [_, _]) = (&changed[..], &damaged_keys[..])
        && !damaged_keys.contains(only)
        && fix.succeeded()
    {
        return Outcome::TakenForAnotherModel;
    }
    let has_wrong_key = changed.iter().any(|&name| output.keys.get(name) != sound.keys.get(name));
    let is_foreign = |tensor| !sound.tensors.contains(tensor) && !damaged.tensors.contains(tensor);
    if has_wrong_key || output.tensors.iter().any(is_foreign) {
        Outcome::RepairedWrongly
    } else if !fix.succeeded() {
        Outcome::Declined
    } else if output == *sound {
        Outcome::RepairedRightly
    } else if output.tensors == sound.tensors && damaged_keys.len() == 2 {
        Outcome::Undetected
    } else {
        Outcome::RepairedWrongly
    }
}

/// The commands other than `fix` whose output passes `check` and is not the sound model.
fn commands_that_hide(damaged: &Damaged, input: &Model, sound: &Contents, with_disk: bool) -> Vec<&'static str> {
    let hides = |output: &Model| passes(output) && Contents::of(output) != *sound;
    let edited = |edit: &Edit| {
        let mut editor = Editor::new(input.clone());
        editor.apply(edit).and_then(|()| Plan::of(&editor))
    };
    let set_key = Edit::set_key(EDITED_KEY, "edited");
    let mut sharding = Sharding::default();
    sharding.max_tensors = Some(10);

    let mut commands = Vec::new();
    let plans =
        [("edit", edited(&set_key)), ("split", edited(&Edit::SplitShards(sharding))), ("merge", Plan::merged(input))];
    for (command, plan) in plans {
        if plan.is_ok_and(|plan| hides(&written(&plan))) {
            commands.push(command);
        }
    }
    if with_disk {
        let case = Case::of_files(&damaged.files);
        if case.edit_in_place(&[set_key]).is_ok() && hides(&case.open()) {
            commands.push("edit --in-place");
        }
    }
    commands
}

fn number_from(variable: &str, usual: u64) -> u64 {
    std::env::var(variable).map_or(usual, |number| number.parse().unwrap())
}

#[test]
fn no_damage_is_repaired_wrongly_or_hidden() {
    let mut models = Vec::new();
    for architecture in Gguf::ARCHITECTURES {
        for ty in [TensorType::F16, TensorType::Q8_0] {
            let model = Gguf::sound_as(architecture, ty);
            models.push((Contents::of(&open(&vec![("m.gguf".into(), model.bytes())])), model));
        }
    }
    let first = number_from("GGUFIX_FIRST_DAMAGE", 0);
    let count = number_from("GGUFIX_DAMAGES", USUAL_DAMAGES);
    let mut counts: BTreeMap<Outcome, u64> = BTreeMap::new();
    let mut failures = Vec::new();
    for seed in first..first + count {
        let (sound, model) = &models[seed as usize % models.len()];
        let damaged = damages::damage(model, seed);
        let input = open(&damaged.files);
        let outcome = if !passes(&input) {
            for command in commands_that_hide(&damaged, &input, sound, seed % IN_PLACE_EVERY == 0) {
                failures.push(format!("{seed}: {command} hides {}", damaged.description));
            }
            judge_fix(&input, sound)
        } else if Contents::of(&input) == *sound {
            Outcome::Harmless
        } else {
            Outcome::Undetected
        };
        if outcome > Outcome::Harmless {
            println!("{seed}: {outcome:?}: {}", damaged.description);
        }
        if outcome == Outcome::RepairedWrongly {
            failures.push(format!("{seed}: fix is wrong about {}", damaged.description));
        }
        *counts.entry(outcome).or_default() += 1;
    }
    println!("{counts:?}");
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(counts[&Outcome::RepairedRightly] > count / 5, "fix declines too much: {counts:?}");
}

#[test]
fn head_sizes_are_not_changed_to_suit_head_counts_that_are_both_wrong() {
    let sound = Gguf::sound_as("gemma", TensorType::F16);
    let heads = sound.clone().key("gemma.attention.head_count", 16u32).key("gemma.attention.head_count_kv", 8u32);
    assert!(Case::of(&heads).fixed(false).is_none());
}

#[test]
fn a_small_tensor_whose_label_became_q8_1_is_not_decoded_as_that() {
    let sound = Gguf::sound_as("qwen3moe", TensorType::Q8_0);
    let router = sound.position("blk.0.ffn_gate_inp.weight").unwrap();
    let case = Case::of_bytes(&sound.bytes_with(|header| header.tensors[router].ty = TensorType::Q8_1));
    assert!(!case.check().is_sound() && case.fixed(false).is_none());
}
