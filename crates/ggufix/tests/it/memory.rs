//! The library without a disk: a model and its source in a `MemoryStore`, and the output as a stream.

use std::io::Read;
use std::sync::Arc;

use ggufix::{FixOptions, MemoryStore, Model, Source};
use ggufix_testkit::{Gguf, MERGES, assert_same};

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
fn a_folder_in_memory_is_a_source() {
    let mut store = MemoryStore::default();
    store.insert("original/config.json", Arc::new(b"{}".to_vec()));
    let source = Source::open_in(Arc::new(store), "original").unwrap();
    assert_eq!(source.paths(), [std::path::Path::new("original/config.json")]);
}
