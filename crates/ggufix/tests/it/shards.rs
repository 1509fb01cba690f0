use ggufix::format::TensorType;
use ggufix::{Model, WriteOptions};
use ggufix_testkit::{Case, Gguf, assert_same};

/// The three files of `model` as a set.
fn set(model: &Gguf) -> Vec<(String, Vec<u8>)> {
    (1..).zip(model.shards(5)).map(|(no, shard)| (format!("m-{no:05}-of-00003.gguf"), shard.bytes())).collect()
}

#[test]
fn any_shard_stands_for_the_set() {
    let mut files = set(&Gguf::sound());
    assert!(Case::of_files(&files).check().is_sound());
    files.rotate_left(1);
    let case = Case::of_files(&files);
    assert_eq!((case.open().tensors().len(), case.faults()), (12, vec![]));
    case.pinned().finds("later-shard", "m-00001-of-00003.gguf");
}

#[test]
fn a_missing_or_renamed_shard_is_named() {
    let mut files = set(&Gguf::sound());
    files.remove(1);
    Case::of_files(&files).pinned().declines("missing-shard", "m-00002-of-00003.gguf is not there");
    Case::of_bytes(&files[1].1).declines("missing-shard", "NAME-00003-of-00003.gguf");
}

#[test]
fn shards_out_of_order_or_cut_are_declined() {
    let whole = set(&Gguf::sound());
    let mut files = whole.clone();
    (files[1].1, files[2].1) = (whole[2].1.clone(), whole[1].1.clone());
    Case::of_files(&files).pinned().declines("shard-mismatch", "split.no = 2");

    let mut files = whole;
    files[1].1.truncate(2000);
    Case::of_files(&files).declines("truncated", "m-00002-of-00003.gguf has 2,000 bytes");
}

#[test]
fn shards_joined_with_cat_are_merged_in_any_order() {
    let files = set(&Gguf::sound());
    let joined =
        |order: &[usize]| Case::of_bytes(&order.iter().flat_map(|&at| files[at].1.clone()).collect::<Vec<_>>());
    joined(&[0, 1, 2]).pinned().repairs("joined-shards", "3 shards", &Gguf::sound());
    joined(&[1, 0, 2]).repairs("joined-shards", "3 shards", &Gguf::sound());
    joined(&[0, 2]).declines("missing-shard", "shard 1 and 3 of 3");
}

#[test]
fn byte_slices_are_joined_wherever_they_were_cut() {
    let bytes = Gguf::sound().bytes();
    Case::of_files(&[("m.gguf.part1of2", &bytes[..100]), ("m.gguf.part2of2", &bytes[100..])]).pin("byte-slices");
    for cut in [100, 20_000] {
        let slices = [("m.gguf.part2of2", &bytes[cut..]), ("m.gguf.part1of2", &bytes[..cut])];
        Case::of_files(&slices).repairs("byte-slices", "2 byte slices", &Gguf::sound());
        Case::of_files(&slices[1..]).declines("byte-slices", "m.gguf.part2of2 is not there");
    }
}

#[test]
fn stale_split_keys_are_removed() {
    let with_count =
        |count: u16| Gguf::sound().key("split.no", 0u16).key("split.count", count).key("split.tensors.count", 12i32);
    Case::of(&with_count(3)).pinned().repairs("stale-split-keys", "split.count is 3", &Gguf::sound());
    assert!(Case::of(&with_count(0)).check().is_sound());
}

#[test]
fn a_repaired_set_is_a_set() {
    let sound = Gguf::sound();
    let twice = sound.clone().push("output.weight", &[32, 263], TensorType::Q8_0, sound.data_of("output.weight"));
    let case = Case::of_files(&set(&twice));
    let plan = ggufix::fix(&case.open(), &case.options).unwrap().plan.unwrap();
    let written = plan.write(case.folder.path().join("new.gguf"), &WriteOptions::default()).unwrap();

    assert_eq!((written.paths.len(), written.identical), (3, 12));
    for (path, expected) in written.paths.iter().zip(sound.shards(5)) {
        assert_same(&Gguf::parse(&std::fs::read(path).unwrap()), &expected);
    }
    assert!(ggufix::check(&Model::open(&written.paths[0]).unwrap(), &case.options.check).unwrap().is_sound());
}

#[cfg(target_os = "linux")]
#[test]
fn the_files_of_a_set_are_found_whatever_the_encoding_of_their_names() {
    use std::os::unix::ffi::OsStrExt;
    let in_latin_1 = |ending: &str| std::ffi::OsStr::from_bytes(&[b"mod\xe8le", ending.as_bytes()].concat()).to_owned();
    let whole = Gguf::sound().bytes();
    let slices = vec![
        (".gguf.part1of2".to_owned(), whole[..9000].to_vec()),
        (".gguf.part2of2".to_owned(), whole[9000..].to_vec()),
    ];
    for set in [Gguf::sound().set("", 5), slices] {
        let files: Vec<_> = set.iter().map(|(ending, bytes)| (in_latin_1(ending), bytes)).collect();
        let case = Case::of_files(&files);
        assert_eq!(case.open().paths().len(), files.len());
        assert!(!case.faults().contains(&"missing-shard"));
        assert!(ggufix_testkit::output_of(&ggufix::Plan::merged(&case.open()).unwrap())[0] == whole);
    }
}
