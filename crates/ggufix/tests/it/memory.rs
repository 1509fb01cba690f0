//! The library without a disk: a model and its source in a `MemoryStore`, and the output as a stream.

use std::io::Read;
use std::sync::Arc;

use ggufix::format::ReadAt;
use ggufix::{FixOptions, MemoryStore, Model, Source};
use ggufix_testkit::{Gguf, MERGES, assert_fails, assert_same};

#[test]
fn a_set_of_shards_is_repaired_from_a_source_and_streamed() {
    let mut store = MemoryStore::default();
    for (name, bytes) in Gguf::sound().without(MERGES).set("m", 7) {
        store.insert(name, Arc::new(bytes));
    }
    store.insert("original/sound.gguf", Arc::new(Gguf::sound().bytes()));
    let store = Arc::new(store);

    let model = Model::open_in(store.clone(), "m-00002-of-00002.gguf").unwrap();
    let mut options = FixOptions::default();
    options.check.source = Some(Source::open_in(store, "original/sound.gguf").unwrap());
    let plan = ggufix::fix(&model, &options).unwrap().plan.unwrap();

    assert_eq!(plan.file_names("new.gguf")[1].to_str(), Some("new-00002-of-00002.gguf"));
    assert_eq!(plan.streams().count(), 2);
    for (mut stream, expected) in plan.streams().zip(Gguf::sound().shards(7)) {
        let mut bytes = Vec::new();
        stream.read_to_end(&mut bytes).unwrap();
        assert_same(&Gguf::parse(&bytes), &expected);
    }
}

#[test]
fn an_output_is_composed_of_pieces_and_verified() {
    let input: Arc<dyn ReadAt> = Arc::new(ggufix::broken_sample().unwrap());
    let mut store = MemoryStore::default();
    store.insert("m.gguf", input.clone());
    let model = Model::open_in(Arc::new(store), "m.gguf").unwrap();
    let plan = ggufix::fix(&model, &FixOptions::default()).unwrap().plan.unwrap();

    let mut bytes = Vec::new();
    let mut copied = Vec::new();
    for piece in plan.pieces(0, 0..u64::MAX) {
        let len = piece.range.end - piece.range.start;
        bytes.extend(piece.source.read_up_to(piece.range.start, len as usize).unwrap());
        if Arc::ptr_eq(&piece.source, &input) {
            copied.push(len);
        }
    }
    let weights: u64 = plan.preview().unwrap().tensors().iter().map(|tensor| tensor.size()).sum();
    assert_eq!(copied, [weights]);

    let verify = |bytes: &[u8]| plan.verify(&[("new.gguf".into(), Arc::new(bytes.to_vec()))], &());
    assert_eq!(verify(&bytes).unwrap().identical, 12);
    assert_fails(verify(&bytes[1..]), "the length is not the planned one");
    *bytes.last_mut().unwrap() ^= 1;
    assert_fails(verify(&bytes), "tensor output.weight reads back differently");
    assert_fails(plan.verify(&[], &()), "the output has 1 file, not 0");
}

#[test]
fn a_folder_in_memory_is_a_source() {
    let mut store = MemoryStore::default();
    store.insert("original/config.json", Arc::new(b"{}".to_vec()));
    let source = Source::open_in(Arc::new(store), "original").unwrap();
    assert_eq!(source.paths(), [std::path::Path::new("original/config.json")]);
}
