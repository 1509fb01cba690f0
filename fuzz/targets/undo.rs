//! The input is an undo file: as it stands, and as the body of a sound envelope. A refusal must change nothing.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use ggufix::format::TensorType;
use ggufix::{Edit, Plan, Select, WriteOptions};
use ggufix_fuzz::{Folder, SOUND, seal, seed, unseal};

/// A model and its undo file, after an edit of the header and after one that replaces the file.
static EDITED: LazyLock<[[Vec<u8>; 2]; 2]> = LazyLock::new(|| {
    let cast = Edit::Cast { tensors: Select::names(["output.weight"]), to: TensorType::F16 };
    [Edit::set_key("general.name", "ggufix-sample"), cast].map(|edit| {
        let folder = Folder::default();
        let mut model = folder.model("m.gguf", &SOUND);
        model.apply(&edit).unwrap();
        Plan::new(&model).unwrap().in_place(&WriteOptions::default()).unwrap().write().unwrap();
        ["m.gguf", "m.gguf.undo-1"].map(|name| fs::read(folder.path(name)).unwrap())
    })
});

fn seeds() -> Vec<Vec<u8>> {
    EDITED.iter().flat_map(|[_, undo]| [undo.clone(), unseal(undo).0.into()]).collect()
}

libfuzzer_sys::fuzz_target!(init: seed("undo", seeds()), |input: &[u8]| {
    let file = if input.starts_with(b"GGUFIX") { input.into() } else { seal(b"GGUFIXU\n", input) };
    for ([edited, _], name) in EDITED.iter().flat_map(|it| [(it, "m.gguf.undo-1"), (it, "m.gguf.undo-pending")]) {
        let folder = Folder::default();
        let model = folder.write("m.gguf", edited);
        folder.write(name, &file);
        folder.write("m.gguf.undo-1.old", &SOUND);
        if ggufix::undo(&model, &WriteOptions::default()).is_err() {
            assert!(fs::read(model).unwrap() == *edited);
        }
    }
});
