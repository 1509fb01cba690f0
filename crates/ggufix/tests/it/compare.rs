//! Differences, hashes, statistics and exports.

use ggufix::format::{Array, Strings, TensorType};
use ggufix::{Algorithm, Comparison, Hash, HashOptions, Manifest, WriteOptions};
use ggufix_testkit::{Case, Gguf, TOKENS, assert_fails};
use sha2::{Digest, Sha256};

fn compare(a: &[u8], b: &[u8]) -> Comparison {
    ggufix::compare(&Case::of_bytes(a).open(), &Case::of_bytes(b).open(), &()).unwrap()
}

/// Each change, followed by its details.
fn lines(a: &Gguf, b: &Gguf) -> Vec<String> {
    let differences = compare(&a.bytes(), &b.bytes()).differences.into_iter();
    differences.flat_map(|it| [vec![it.change.to_string()], it.details].concat()).collect()
}

#[test]
fn only_the_same_bytes_have_no_difference() {
    let model = Gguf::default().key("a", 1u8).key("b", 2u8).floats("x", &[1.0]).floats("y", &[2.0]);
    let bytes = model.bytes();
    assert!(compare(&bytes, &bytes).differences.is_empty());
    for at in 0..bytes.len() {
        let other = Case::of_bytes(&[&bytes[..at], &[bytes[at] ^ 1], &bytes[at + 1..]].concat());
        let comparison = ggufix::compare(&Case::of(&model).open(), &other.open(), &());
        assert!(!comparison.is_ok_and(|it| it.differences.is_empty()), "byte {at} went unnoticed");
    }
    assert_eq!(compare(&bytes, &[&bytes[..], &[0]].concat()).differences.len(), 1);
    assert!(lines(&model, &model.clone().without("a").key("a", 1u8))[0].ends_with("the keys in another order"));
}

#[test]
fn keys_are_compared_with_their_types_templates_as_text_and_tokens_by_id() {
    let with =
        |template: &str, tokens: &[&str]| Gguf::default().key("t", template).key(TOKENS, Strings::from_iter(tokens));
    let old = with("one\ntwo\x1b\nthree", &["a", "b"]).key("gone", true).key("typed", 1u32);
    let lines = lines(&old, &with("one\n2\nthree", &["a", "c", "d"]).key("typed", 1i32).key("new", 2u8));
    assert_eq!(lines[1..6], ["@@ -1,3 +1,3 @@", " one", "-two\\u{1b}", "+2", " three"]);
    assert_eq!(lines[7..9], ["[1]: \"b\" -> \"c\"", "[2]: (absent) -> \"d\""]);
    assert_eq!(
        lines[9..],
        ["key gone: bool true -> (removed)", "key typed: u32 1 -> i32 1", "key new: (absent) -> u8 2"]
    );
}

#[test]
fn renamed_and_renumbered_tensors_are_spotted() {
    let old = Gguf::default().floats("a", &[1.0]).floats("b", &[2.0]).floats("c", &[3.0]);
    let lines = lines(&old, &Gguf::default().floats("z", &[1.0]).floats("b", &[3.0]));
    assert_eq!(lines[..2], ["tensor a: F32 [1] -> F32 [1], renamed to z", "tensor b: F32 [1] -> other bytes"]);
    assert_eq!(lines[3..], ["the second has here the bytes that the first has as c", "tensor c: F32 [1] -> (removed)"]);
}

#[test]
fn quantizations_are_compared_by_their_values() {
    // A Q8_0 block with a scale of 0.5 and quants of 4, against values of 2 but for one 6.
    let block = [&[0x00, 0x38][..], &[4; 32]].concat();
    let quantized = Gguf::default().tensor_of("t", &[32], TensorType::Q8_0, block).bytes();
    let error = |last: f32| {
        let plain = Gguf::default().floats("t", &[&[2.0; 31][..], &[last]].concat());
        let error = compare(&quantized, &plain.bytes()).differences[0].error.unwrap();
        (error.rms, error.relative, error.max, error.not_finite)
    };
    assert_eq!(error(6.0), (0.5f64.sqrt(), 0.125f64.sqrt(), 4.0, 0));
    assert_eq!([error(2.0), error(f32::NAN)], [(0.0, 0.0, 0.0, 0), (0.0, 0.0, 0.0, 1)]);
}

#[test]
fn statistics_leave_out_what_is_not_finite() {
    let model = Gguf::default().floats("t", &[0.0, f32::NAN, 4.0, f32::INFINITY]).big_endian();
    let it = Case::of(&model).open().tensors()[0].statistics().unwrap();
    assert_eq!(
        ([it.min, it.max, it.mean, it.deviation], [it.zeros, it.nans, it.infinities]),
        ([0.0, 4.0, 2.0, 2.0], [1; 3])
    );
}

fn hashes(case: &Case, algorithms: &[Algorithm], whole_set: bool) -> Vec<Hash> {
    let mut options = HashOptions::default();
    (options.algorithms, options.whole_set) = (algorithms.into(), whole_set);
    ggufix::hash(&case.open(), &options).unwrap()
}

fn text(name: &str, bytes: &str) -> Gguf {
    Gguf::default().tensor_of(name, &[bytes.len() as u64], TensorType::I8, bytes.into())
}

#[test]
fn the_hash_of_the_whole_is_that_of_the_tensors_without_padding() {
    let case = Case::of(&text("t", "a").push("empty", &[0], TensorType::I8, vec![]).push(
        "u",
        &[2],
        TensorType::I8,
        "bc".into(),
    ));
    let hashes = hashes(&case, &[Algorithm::Uuid, Algorithm::Sha256, Algorithm::Sha1, Algorithm::Xxh64], false);
    // The published test vectors for "abc"; the last is Python's uuid5 of it in llama.cpp's namespace.
    let expected = [
        "44bc2cf5ad770999",
        "a9993e364706816aba3e25717850c26c9cd0d89d",
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "9f2200fc-45e8-5a39-9535-c3ea5c0e0cef",
    ];
    assert_eq!(hashes[9..].iter().map(|hash| &hash.digest).collect::<Vec<_>>(), expected);
    assert_eq!(hashes[3].digest, "ef46db3751d8e999");
}

#[test]
fn tensors_are_hashed_across_chunks_and_shards() {
    let sizes = [300_001, 7, 224_280, 1 << 18];
    let model =
        sizes.iter().fold(Gguf::default(), |model, size| model.tensor(&size.to_string(), &[*size], TensorType::I8));
    let expected = |data: &[Vec<u8>]| -> Vec<String> {
        data.iter().chain([&data.concat()]).map(|bytes| format!("{:x}", Sha256::digest(bytes))).collect()
    };
    let found = |case: &Case, whole_set| {
        Vec::from_iter(hashes(case, &[Algorithm::Sha256], whole_set).into_iter().map(|it| it.digest))
    };
    assert_eq!(found(&Case::of(&model), false), expected(&model.data));
    assert_eq!(found(&Case::of_set(&model, 3), true), expected(&model.data));
    assert_eq!(found(&Case::of_set(&model, 3), false), expected(&model.data[..3]));
    assert_fails(
        ggufix::hash(&Case::of_bytes(&model.bytes()[..9000]).open(), &HashOptions::default()),
        "the file ends",
    );
}

#[test]
fn a_manifest_agrees_disagrees_or_lacks_the_model() {
    let case = Case::of(&text("t", "abc"));
    let verdict = |manifest: &str| {
        let manifest = Manifest::open(case.put("manifest", manifest.replace("SUM", "44bc2cf5ad770999")))?;
        Ok::<_, ggufix::Error>(manifest.check("my m.gguf", &hashes(&case, &[], false)).verdict())
    };
    for (manifest, expected) in [
        ("xxh64     SUM  my m.gguf:t\nxxh64     SUM  my m.gguf\n", Some(true)),
        ("\u{feff}# mine\r\nXXH64\t44BC2CF5AD770999\tC:\\models\\my m.gguf:t \r\n", Some(true)),
        ("xxh64 00 my m.gguf:t\nxxh64 SUM my m.gguf", Some(false)),
        ("xxh64 SUM my m.gguf:t\nxxh64 SUM my m.gguf:absent", Some(false)),
        ("xxh64 SUM my m.gguf.old\nxxh64 SUM other.gguf:t", None),
        ("xxh64 SUM a/my m.gguf\nxxh64 00 b/my m.gguf", None),
    ] {
        assert_eq!(verdict(manifest).unwrap(), expected, "{manifest}");
    }
    assert_fails(verdict("SUM  my m.gguf"), "no line in it begins with");
    assert_fails(verdict("\nxxh64 SUM"), "line 2");
}

fn export(model: &Gguf, to: Option<TensorType>, name: &str) -> ggufix::Result<Vec<u8>> {
    let case = Case::of(model);
    let model = case.open();
    model.export(&Vec::from_iter(model.tensors()), to, &case.beside(name), &WriteOptions::default())?;
    Ok(case.contents()[name].clone())
}

#[test]
fn a_npy_file_has_numpys_shape_and_decoded_values() {
    let blocks = [&[0x00, 0x38][..], &[4; 32]].concat().repeat(2);
    let model = Gguf::default().tensor_of("t", &[32, 2], TensorType::Q8_0, blocks);
    let file = export(&model.clone().big_endian(), None, "t.npy").unwrap();
    assert!(
        file.starts_with(b"\x93NUMPY\x01\x00\x76\x00{'descr': '<f4', 'fortran_order': False, 'shape': (2,32,), } ")
    );
    assert_eq!(file[127..], [&b"\n"[..], &2f32.to_le_bytes().repeat(64)].concat());
    assert_eq!(export(&model, Some(TensorType::F16), "t.npy").unwrap()[128..], [0x00, 0x40].repeat(64));
    assert_fails(export(&model, Some(TensorType::BF16), "t.npy"), "has no type BF16");
    assert_fails(export(&model, None, "t.bin"), "must end with .npy or .safetensors");
    assert_fails(export(&model.floats("u", &[1.0]), None, "t.npy"), "holds one tensor");
}

#[test]
fn a_safetensors_file_has_aligned_tensors_in_their_true_shapes() {
    let model = text("bytes", "abc").floats("t", &[1.0, 2.0]).key("comfy.gguf.orig_shape.t", Array::from_iter([2, 1]));
    let file = export(&model, None, "m.safetensors").unwrap();
    let (header, data) = file[8..].split_at(u64::from_le_bytes(file[..8].try_into().unwrap()) as usize);
    let expected = serde_json::json!({
        "__metadata__": { "format": "pt" },
        "t": { "dtype": "F32", "shape": [2, 1], "data_offsets": [0, 8] },
        "bytes": { "dtype": "I8", "shape": [3], "data_offsets": [8, 11] },
    });
    assert_eq!(serde_json::from_slice::<serde_json::Value>(header).unwrap(), expected);
    assert_eq!((header.len() % 8, data), (0, &[model.data_of("t"), model.data_of("bytes")].concat()[..]));
}

#[test]
fn a_manifest_that_is_cut_short_does_not_vouch_for_the_rest() {
    let case = Case::of(&text("t", "abc").weights("u", 64));
    let manifest = Manifest::open(case.put("manifest", "xxh64 44bc2cf5ad770999 m.gguf:t")).unwrap();
    let check = manifest.check("m.gguf", &hashes(&case, &[], false));
    assert_eq!(check.agrees[0], Some(true));
    assert_eq!(check.verdict(), None);
    assert_eq!(check.unlisted, ["u"]);
}
