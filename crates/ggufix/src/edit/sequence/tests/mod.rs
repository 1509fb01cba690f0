use ggufix_format::{Array, TensorType};
use ggufix_testkit::Gguf;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::{Literal, Plan, Select};

/// Few names, so that edits meet each other's results.
const NAMES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

fn editor() -> Editor {
    let mut model = Gguf::default().key("a", 1u32).key("b", Array::from_iter([1, 2, 3])).key("c", 1u32);
    model = model.key("comfy.gguf.orig_shape.a", 1u32).key("comfy.gguf.orig_shape.f", 2u32).key("last", 0u32);
    model.header.keys.push(Key::new("a", 2u32));
    let model = model.weights("a", 128).weights("b", 128).weights("c", 128).weights("b", 256).weights("last", 128);
    let donor = Gguf::default().key("e", "donor").key("a", 7u32).weights("e", 128).weights("a", 256);
    let mut editor = Editor::new(Model::read("m.gguf", model.bytes()).unwrap());
    editor.take_from(Model::read("donor.gguf", donor.bytes()).unwrap());
    editor
}

fn edit_of(kind: usize, [x, y, z]: [&str; 3], number: usize) -> Edit {
    let literal = Literal::word(number.to_string());
    let pairs = [(x.into(), y.into()), (y.into(), z.into())];
    match kind {
        0 => Edit::Set([(x.into(), literal.clone()), (y.into(), literal)].into()),
        1 => Edit::set_key(x, Array::from_iter([4, 5])),
        2 => Edit::CopyKey { from: x.into(), to: y.into() },
        3 => Edit::RemoveKeys(Select::names([x, y])),
        4 => Edit::RenameKeys(pairs.into_iter().take(1 + number % 2).collect()),
        5 => Edit::CopyKeys(Select::names([x, y])),
        6 => Edit::SetItem { name: x.into(), index: number, value: literal },
        7 => Edit::Append { name: x.into(), value: literal },
        8 => Edit::TrimItems { name: x.into(), len: number },
        9 => Edit::DropTensors(x.parse().unwrap()),
        10 => Edit::RenameTensors(pairs.into_iter().take(1 + number % 2).collect()),
        11 => Edit::Cast { tensors: Select::names([x, y]), to: TensorType::F16 },
        12 => Edit::Reshape { name: x.into(), dims: vec![16, 2] },
        13 => Edit::Stack { parts: vec![x.into(), y.into()], into: z.into() },
        14 => Edit::Graft(Select::names([x, y])),
        15 => Edit::Relabel { tensors: Select::names([x]), to: TensorType::I32 },
        _ => Edit::Cast { tensors: "*".parse().unwrap(), to: TensorType::F32 },
    }
}

fn bytes_of(editor: &Editor) -> Option<Vec<u8>> {
    Plan::of(editor).ok()?.files[0].bytes.read_up_to(0, 1 << 20).ok()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_sequence_does_what_single_edits_do(steps in prop::collection::vec((0..17usize, [0..6usize, 0..6, 0..6], 0..4usize), 1..12)) {
        let (mut one_by_one, mut in_sequence) = (editor(), editor());
        let mut sequence = in_sequence.sequence();
        for (kind, names, number) in steps {
            let edit = edit_of(kind, names.map(|index| NAMES[index]), number);
            let expected = one_by_one.apply(&edit).map_err(|error| error.to_string());
            prop_assert_eq!(sequence.apply(&edit).map_err(|error| error.to_string()), expected);
        }
        drop(sequence);
        prop_assert_eq!(&in_sequence.changes, &one_by_one.changes);
        prop_assert_eq!(&in_sequence.model.keys, &one_by_one.model.keys);
        prop_assert!(bytes_of(&in_sequence) == bytes_of(&one_by_one));
    }
}

/// This is what keeps the time of an edit from growing with the model.
#[test]
fn an_edit_by_name_never_sees_the_rest_of_the_model() {
    for kind in 0..16 {
        let names = match kind {
            4 => ["c", "e", "d"],
            6..=8 => ["b"; 3],
            13 => ["a", "c", "d"],
            _ => ["a", "e", "d"],
        };
        let edit = edit_of(kind, names, 2);
        let mut editor = editor();
        let made = editor.sequence().run(&edit, |editor| {
            assert!(editor.model.get("last").is_none() && editor.model.tensor("last").is_none(), "{edit:?}");
            editor.make(&edit)
        });
        assert!(made.is_ok() && !editor.changes.is_empty(), "{edit:?}");
    }
}
