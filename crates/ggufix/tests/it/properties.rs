//! What must hold of any file. The seed is fixed, so a failure repeats.

use ggufix::format::{Key, TensorType, Value};
use ggufix::{Edit, Plan, Runtime, WriteOptions};
use ggufix_testkit::{Case, Gguf};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A well-formed file of any version, byte order, alignment, types and ranks.
pub fn any_file() -> impl Strategy<Value = Gguf> {
    let tensor = (select(TensorType::current().collect::<Vec<_>>()), prop::collection::vec(1u64..4, 1..6));
    (1u32..=3, any::<bool>(), 3u32..9, prop::collection::vec(tensor, 0..6)).prop_map(|(version, big, bits, tensors)| {
        let mut model = Gguf::default().key("general.alignment", 1u32 << bits).key("a.text", "é\0");
        for (index, (ty, mut dims)) in tensors.into_iter().enumerate() {
            dims[0] *= ty.block().unwrap().weights as u64;
            model = model.tensor(&format!("t{index}"), &dims, ty);
        }
        model.header.version = version;
        if big { model.big_endian() } else { model }
    })
}

/// Faults that have a repair, to be combined freely.
const FAULTS: [fn(Gguf) -> Gguf; 6] = [
    |model| model.clone().push("output.weight", &[32, 263], TensorType::Q8_0, model.data_of("output.weight")),
    |model| model.key("split.no", 0u16).key("split.count", 2u16).key("split.tensors.count", 12i32),
    |mut model| {
        model.header.keys.push(Key::new("general.architecture", "llama"));
        model
    },
    |mut model| {
        model.header.version = 1;
        model
    },
    Gguf::big_endian,
    |mut model| {
        model.data[1].extend([0; 96]);
        model
    },
];

/// Runs everything that reads a model, and writes the repair if there is one.
fn exercise(case: Case) {
    let case = case.deep().runtimes(Runtime::all());
    case.open().overview();
    case.check();
    let mut options = case.options.clone();
    options.guess = true;
    let plan = ggufix::fix(&case.open(), &options).ok().and_then(|fix| fix.plan);
    if let Some(plan) = plan.filter(|plan| plan.size() < 1 << 20) {
        plan.write(case.folder.path().join("out.gguf"), &WriteOptions::default()).unwrap();
    }
}

proptest! {
    #![proptest_config(config(64))]

    #[test]
    fn reading_and_writing_gives_the_same_bytes(file in any_file()) {
        let case = Case::of(&file);
        let mut model = case.open();
        model.apply(&Edit::Repack).unwrap();
        let written = Plan::new(&model).unwrap().write(case.folder.path().join("out.gguf"), &WriteOptions::default());
        prop_assert!(std::fs::read(&written.unwrap().paths[0]).unwrap() == file.bytes());
    }

    /// `fixed` asserts that the second `fix` repairs nothing.
    #[test]
    fn faults_in_any_combination_are_repaired_at_once(chosen in any::<[bool; 6]>()) {
        let faults = FAULTS.iter().zip(chosen).filter(|(_, chosen)| *chosen);
        let broken = faults.fold(Gguf::sound(), |model, (fault, _)| fault(model));
        prop_assert!(Case::of(&broken).fixed(false) == Some(Gguf::sound()));
    }
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn damaged_bytes_cause_no_panic(hits in prop::collection::vec(any::<(Index, u8)>(), 1..5), cut in any::<Option<Index>>()) {
        let model = Gguf::sound();
        let (mut bytes, header) = (model.bytes(), model.header.to_bytes().unwrap().len());
        hits.iter().for_each(|(at, byte)| bytes[at.index(header)] = *byte);
        bytes.truncate(cut.map_or(usize::MAX, |cut| cut.index(bytes.len())));
        exercise(Case::of_bytes(&bytes));
    }

    #[test]
    fn extreme_numbers_cause_no_panic(
        key in any::<Index>(),
        tensor in any::<Option<(Index, Index)>>(),
        [value, dim] in [(); 2].map(|()| select(vec![0, 1, 31, 1 << 31, u32::MAX.into(), 1 << 62, u64::MAX])),
    ) {
        let bytes = Gguf::sound().bytes_with(|header| {
            key.get_mut(&mut header.keys).value = u32::try_from(value).map_or(Value::U64(value), Value::U32);
            if let Some((tensor, axis)) = tensor {
                *axis.get_mut(&mut tensor.get_mut(&mut header.tensors).dims) = dim;
            }
        });
        exercise(Case::of_bytes(&bytes));
    }
}
