//! A patch rebuilds its result byte for byte, holds little, and suits only its base.

use ggufix::format::{Strings, TensorType};
use ggufix::{Patch, Plan, WriteOptions};
use ggufix_testkit::{Case, Gguf, MERGES, TOKENS, assert_fails, output_of};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::properties::{any_file, config};

const TEMPLATE: &str = "tokenizer.chat_template";

fn patch_between(base: &Case, result: &Case) -> Vec<u8> {
    let folder = Case::of_bytes(b"");
    let size = Patch::create(&base.open(), &result.open(), folder.beside("p"), &WriteOptions::default()).unwrap();
    let patch = folder.contents()["p"].clone();
    assert_eq!(patch.len() as u64, size);
    patch
}

fn apply(patch: &[u8], base: &Case) -> ggufix::Result<Plan> {
    Patch::open(base.put("patch", patch))?.apply(&base.open())
}

/// Asserts that the patch gives `result`, as a copy and in place, and that it can be undone. Returns its size.
#[track_caller]
fn round_trip(base: &Case, result: &Case) -> usize {
    let (patch, expected) = (patch_between(base, result), result.contents());
    let plan = apply(&patch, base).unwrap();
    assert!(output_of(&plan).iter().eq(expected.values()));
    let before = base.contents();
    if expected.keys().all(|name| before.contains_key(name)) {
        let written = plan.in_place(&WriteOptions::default()).unwrap().write().unwrap();
        let now = base.contents();
        assert!(expected.iter().all(|(name, bytes)| now[name] == *bytes));
        written.undo.iter().for_each(|_| drop(base.undo().unwrap()));
        assert!(base.contents() == before);
    }
    patch.len()
}

#[track_caller]
fn size(base: &Gguf, result: &Gguf) -> usize {
    round_trip(&Case::of(base), &Case::of(result))
}

/// Four tensors of 256 KiB.
fn layers() -> Gguf {
    (0..4).fold(Gguf::default(), |model, layer| model.tensor(&format!("blk.{layer}"), &[1 << 16], TensorType::I32))
}

#[test]
fn a_template_costs_the_same_whatever_the_vocabulary() {
    for tokens in [100, 262_144u64] {
        let words = |odd: u64| Strings::from_iter((0..tokens).map(|id| format!("{:x}", id.wrapping_mul(odd) >> 24)));
        let model = layers().key(TEMPLATE, "{{ old }}").key(TOKENS, words(0x9e37_79b9_7f4a_7c15));
        let model = model.key(MERGES, words(0xd6e8_feb8_6659_fd93));
        assert!(size(&model, &model.clone().key(TEMPLATE, "{{ a longer one }}".repeat(300))) < 500);
    }
}

#[test]
fn a_patch_holds_only_what_the_base_lacks() {
    let (base, layer) = (layers(), |number: usize| layers().data_of(&format!("blk.{number}")));
    let with =
        |model: Gguf, name, bytes: Vec<u8>| model.tensor_of(name, &[bytes.len() as u64 / 4], TensorType::I32, bytes);
    let mut mended = base.clone();
    mended.data[1][0] ^= 1;
    mended.data[1][100_000] ^= 1;
    for (what, result, most) in [
        ("dropped", base.clone().without("blk.1"), 0),
        ("renamed", with(base.clone().without("blk.1"), "other", layer(1)), 0),
        ("renumbered", with(with(base.clone().without("blk.3"), "blk.1", layer(2)), "blk.2", layer(3)), 0),
        ("copied", with(base.clone(), "copy", layer(2)), 0),
        ("stacked", with(Gguf::default(), "all", [layer(3), layer(0)].concat()), 0),
        ("padded with zeros", with(base.clone(), "blk.0", [layer(0), vec![0; 1024]].concat()), 1024),
        ("realigned", base.clone().key("general.alignment", 4096u32), 0),
        ("mended", mended, 2 * 4096),
        ("added", base.clone().tensor("new", &[1000], TensorType::I8), 1000),
    ] {
        let size = size(&base, &result);
        assert!(size < most + 500, "{what}: {size} bytes");
    }
}

#[test]
fn sets_are_patched_split_and_merged() {
    let (model, renamed) = (layers().key("name", "old"), layers().key("name", "a new and much longer one".repeat(9)));
    assert!(round_trip(&Case::of_set(&model, 2), &Case::of_set(&renamed, 2)) < 1000);
    assert!(round_trip(&Case::of(&model), &Case::of_set(&renamed, 1)) < 1000);
    assert!(round_trip(&Case::of_set(&model, 3), &Case::of(&renamed)) < 1000);
}

#[test]
fn any_other_base_is_refused_and_nothing_is_written() {
    let base = layers().key("name", "old");
    let result = Case::of(&base.clone().key("name", "new").without("blk.3"));
    let (patch, bytes) = (patch_between(&Case::of(&base), &result), base.bytes());
    assert_fails(apply(&patch, &result), "it has been patched already");
    assert_fails(apply(&patch, &Case::of(&Gguf::sound())), "its base has 1,048,");
    assert_fails(apply(&patch, &Case::of_set(&base, 2)), "its base is in 1 file");
    for at in (50..bytes.len()).step_by(99_991) {
        let other = Case::of_bytes(&[&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat());
        let (plan, before, options) = (apply(&patch, &other), other.contents(), WriteOptions::default());
        if let Ok(plan) = plan {
            assert_fails(plan.write(other.beside("out.gguf"), &options), "not those of its base");
            assert_fails(plan.in_place(&options).and_then(|edit| edit.write()), "not those of its base");
        }
        assert!(other.contents() == before);
    }
}

#[test]
fn a_damaged_patch_is_refused() {
    let base = Case::of(&Gguf::default().floats("a", &[1.0]));
    let patch = patch_between(&base, &Case::of(&Gguf::default().floats("a", &[2.0, 3.0])));
    for at in 0..patch.len() {
        for damaged in [[&patch[..at], &[!patch[at]], &patch[at + 1..]].concat(), patch[..at].into()] {
            assert_fails(
                apply(&damaged, &base).and_then(|plan| plan.write(base.beside("out"), &Default::default())),
                "patch",
            );
        }
    }
    assert!(!base.beside("out").exists());
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn any_file_is_rebuilt_from_any_other(base in any_file(), result in any_file()) {
        size(&base, &result);
    }

    #[test]
    fn stray_bytes_are_rebuilt_too(base in any_file(), tail: Vec<u8>, at: Index) {
        let (header, mut bytes) = (base.header.to_bytes().unwrap().len(), [base.bytes(), tail, vec![0]].concat());
        *at.get_mut(&mut bytes[header..]) ^= 1;
        round_trip(&Case::of(&base), &Case::of_bytes(&bytes));
    }
}
