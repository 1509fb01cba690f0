//! Helpers for tests that edit, write and compare files.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use ggufix::{Edit, Editor, Model, Plan, Result, WriteOptions, Written};

use crate::{Case, Gguf};

impl Case {
    /// The shards of `model` as `m-00001-of-0000N.gguf` and so on.
    pub fn of_set(model: &Gguf, each: usize) -> Self {
        Self::of_shards(&model.shards(each))
    }

    pub fn of_shards(shards: &[Gguf]) -> Self {
        let name = |no| format!("m-{no:05}-of-{:05}.gguf", shards.len());
        Self::of_files(&(1..).zip(shards).map(|(no, shard)| (name(no), shard.bytes())).collect::<Vec<_>>())
    }

    pub fn beside(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.beside(name), bytes).map(|()| self.beside(name)).unwrap()
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(&self.path).unwrap()
    }

    /// Every file in its folder, by name.
    pub fn contents(&self) -> BTreeMap<String, Vec<u8>> {
        let entries = self.folder.path().read_dir().unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap())).collect()
    }

    pub fn editor(&self) -> Editor {
        Editor::new(self.open())
    }

    pub fn planned(&self, edits: &[Edit]) -> Result<Plan> {
        let mut editor = Editor::new(Model::open(&self.path)?);
        editor.apply_all(edits).and_then(|()| Plan::of(&editor))
    }

    pub fn edit_in_place(&self, edits: &[Edit]) -> Result<Written> {
        self.planned(edits)?.in_place(&WriteOptions::default())?.write()
    }

    pub fn undo(&self) -> Result<ggufix::Undone> {
        ggufix::undo(&self.path, &WriteOptions::default())
    }
}

/// The files that `plan` writes.
pub fn output_of(plan: &Plan) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let written = plan.write(folder.path().join("out.gguf"), &WriteOptions::default()).unwrap();
    written.paths.iter().map(|path| std::fs::read(path).unwrap()).collect()
}

/// The one file that `model` becomes.
pub fn as_written(model: &Model) -> Gguf {
    Gguf::parse(&output_of(&Plan::new(model).unwrap()).concat())
}

/// Asserts an error that mentions `text`.
#[track_caller]
pub fn assert_fails<T>(result: std::result::Result<T, impl ToString + Debug>, text: &str) {
    let error = result.map(drop).expect_err(text).to_string();
    assert!(mentions(&error, text), "{text:?} is not in: {error}");
}

/// Whether `message` holds `text`, which is written with the quotes and the slashes of Unix.
pub fn mentions(message: &str, text: &str) -> bool {
    as_on_unix(message).contains(&as_on_unix(text))
}

/// On Windows, a message has other quotes and slashes. This makes it comparable with what is expected on Unix.
pub fn as_on_unix(message: &str) -> String {
    if cfg!(windows) {
        message.replace(['"', '\''], "").replace("\\\\", "/").replace('\\', "/")
    } else {
        message.into()
    }
}
