//! Every change to the disk fails in turn, in every way, on every kind of file system; and so does every change of
//! every `undo` that follows, until no new state of the folder turns up.

mod rig;

use std::collections::HashSet;

use ggufix_format::TensorType;
use ggufix_testkit::Gguf;
use tempfile::TempDir;

use self::rig::{Fault, FileSystem, Rig, State};
use super::undo::undo_on;
use super::{InPlace, Undone};
use crate::data::Data;
use crate::plan::PlannedFile;
use crate::{Edit, Error, Model, Plan, Result, Select, Written};

#[cfg(not(windows))]
const FILE_SYSTEMS: &[FileSystem] = {
    use FileSystem::*;
    &[Real, Shifting, Sharing, Portable, Bare, Windows]
};
/// Windows cannot play those that rename over an open file.
#[cfg(windows)]
const FILE_SYSTEMS: &[FileSystem] = &[FileSystem::Real];

/// Some files, and an edit of them.
struct Scene {
    before: State,
    plan: fn(Model) -> Result<Plan>,
}

fn sample() -> Gguf {
    let model = Gguf::default().key("number", 1u32).key("text", "0123456789".repeat(1000));
    ["a", "b", "c"].iter().fold(model, |model, name| model.tensor(name, &[4096], TensorType::F32))
}

fn one_file() -> State {
    State::new([("m.gguf".into(), sample().bytes())])
}

fn shards() -> State {
    State::new((1..).zip(sample().shards(1)).map(|(no, shard)| (format!("m-{no:05}-of-00003.gguf"), shard.bytes())))
}

fn edited(model: Model, edits: &[Edit]) -> Result<Plan> {
    let mut editor = crate::Editor::new(model);
    editor.apply_all(edits).and_then(|()| Plan::of(&editor))
}

fn text_of(len: usize) -> Edit {
    Edit::set_key("text", "x".repeat(len))
}

fn cast(name: &str) -> Edit {
    Edit::Cast { tensors: Select::names([name]), to: TensorType::F16 }
}

impl Scene {
    fn overwrite() -> Self {
        Self { before: one_file(), plan: |model| edited(model, &[text_of(10_000)]) }
    }

    fn grow() -> Self {
        Self { before: one_file(), plan: |model| edited(model, &[text_of(20_000)]) }
    }

    fn shrink() -> Self {
        Self { before: one_file(), plan: |model| edited(model, &[text_of(10)]) }
    }

    fn rewrite() -> Self {
        Self { before: one_file(), plan: |model| edited(model, &[cast("c")]) }
    }

    /// The first shard gets a longer header, the second stays, and the third is written anew.
    fn set() -> Self {
        Self { before: shards(), plan: |model| edited(model, &[text_of(20_000), cast("c")]) }
    }

    fn exact() -> Self {
        let plan = |model| {
            let bytes = sample().key("text", "x".repeat(10_000 + 4096)).bytes();
            Plan::exact(&model, vec![PlannedFile::exact(Data::new(bytes))])
        };
        Self { before: one_file(), plan }
    }

    /// Of a set, the last shard: any stands for all.
    fn model(&self, folder: &TempDir) -> std::path::PathBuf {
        folder.path().join(self.before.files.keys().rfind(|name| name.ends_with(".gguf")).unwrap())
    }

    fn edit(&self, rig: &Rig) -> (Result<Written>, State) {
        let folder = self.before.restore();
        let plan = (self.plan)(Model::open(self.model(&folder)).unwrap()).unwrap();
        (InPlace::prepare(&plan, &(), rig).unwrap().write(), State::of(&folder))
    }

    fn undo(&self, state: &State, rig: &Rig) -> (Result<Undone>, State) {
        let folder = state.restore();
        (undo_on(&self.model(&folder), rig, &()), State::of(&folder))
    }

    fn changes(&self, file_system: FileSystem) -> Vec<String> {
        let rig = Rig::new(file_system, None);
        self.edit(&rig).0.unwrap();
        rig.log.take()
    }

    /// Makes the edit, and asserts that it gives the planned keys and tensors.
    fn finished(&self, file_system: FileSystem) -> State {
        let (written, after) = self.edit(&Rig::new(file_system, None));
        let folders = [self.before.restore(), after.restore()];
        let [old, new] = folders.each_ref().map(|folder| Model::open(self.model(folder)).unwrap());
        let planned = (self.plan)(old).unwrap().preview().unwrap();
        let differences = crate::compare(&planned, &new, &()).unwrap().differences;
        let subjects: Vec<&str> = differences.iter().map(|it| &*it.change.subject).collect();
        assert_eq!(subjects, Vec::from_iter(written.unwrap().padding.map(|_| "padding key")));
        after
    }

    /// Asserts that nothing takes a half-made state for a model, or builds on it.
    fn is_noticed(&self, state: &State) {
        let folder = state.restore();
        let plan = Model::open(self.model(&folder)).and_then(|model| Plan::new(&model));
        assert!(matches!(plan, Err(Error::Interrupted(_))), "{state:#?}");
    }

    /// From `states`, and from all that killing `undo` leads to, `undo` on `file_system` must restore the files.
    fn recovers_from(&self, mut states: Vec<State>, after: &State, file_system: FileSystem) {
        let mut seen = HashSet::from([self.before.clone()]);
        while let Some(state) = states.pop() {
            if !seen.insert(state.clone()) {
                continue;
            }
            if state != *after {
                self.is_noticed(&state);
            }
            let rig = Rig::new(file_system, None);
            let (undone, restored) = self.undo(&state, &rig);
            assert_eq!(undone.unwrap().interrupted, state != *after);
            assert_eq!(restored, self.before, "on {file_system:?}, from {state:#?}");
            for fault in Fault::all(&rig.log.take(), true) {
                let (undone, state) = self.undo(&state, &Rig::new(file_system, Some(fault)));
                assert!(matches!(undone, Err(Error::Io { .. })), "{fault:?}: {undone:?}");
                states.push(state);
            }
        }
        assert!(seen.len() > 3, "the faults led nowhere");
    }

    fn killed(&self, file_system: FileSystem) -> Vec<State> {
        let kill = |fault| {
            let (written, state) = self.edit(&Rig::new(file_system, Some(fault)));
            let says_so = matches!(written, Err(Error::HalfEdited { .. }));
            assert!(written.is_err() && says_so == (state != self.before), "{fault:?}: {written:?}");
            state
        };
        Fault::all(&self.changes(file_system), true).into_iter().map(kill).collect()
    }

    fn survives_every_fault(&self) {
        for &file_system in FILE_SYSTEMS {
            for fault in Fault::all(&self.changes(file_system), false) {
                let (written, state) = self.edit(&Rig::new(file_system, Some(fault)));
                assert!(matches!(written, Err(Error::Io { .. })), "{file_system:?}, {fault:?}: {written:?}");
                assert_eq!(state, self.before, "{file_system:?}, {fault:?} was not taken back");
            }
            self.recovers_from(self.killed(file_system), &self.finished(file_system), file_system);
        }
    }
}

#[test]
fn an_overwritten_header_survives_every_fault() {
    Scene::overwrite().survives_every_fault();
}

#[test]
fn a_longer_header_survives_every_fault() {
    Scene::grow().survives_every_fault();
}

#[test]
fn a_shorter_header_survives_every_fault() {
    Scene::shrink().survives_every_fault();
}

#[test]
fn a_rewritten_file_survives_every_fault() {
    Scene::rewrite().survives_every_fault();
}

#[test]
fn a_set_survives_every_fault() {
    Scene::set().survives_every_fault();
}

#[test]
fn exact_bytes_survive_every_fault() {
    Scene::exact().survives_every_fault();
}

#[test]
fn an_edit_on_top_of_another_survives_every_fault() {
    Scene { before: Scene::grow().finished(FileSystem::Shifting), ..Scene::shrink() }.survives_every_fault();
}

#[test]
fn an_edit_is_undone_after_the_folder_has_moved_to_a_disk_that_cannot_shift() {
    for scene in [Scene::grow(), Scene::shrink()] {
        let (killed, after) = (scene.killed(FileSystem::Shifting), scene.finished(FileSystem::Shifting));
        scene.recovers_from(killed.clone(), &after, FileSystem::Portable);
        scene.recovers_from(killed, &after, FileSystem::Windows);
    }
}

/// Only this order survives a power cut. `create` syncs the file, names it, and syncs the folder.
#[test]
fn each_change_is_on_the_disk_before_the_next_depends_on_it() {
    let (first, last) =
        ("create m.gguf.undo-pending", ["rename m.gguf.undo-pending", "sync the folder of m.gguf.undo-1"]);
    let around = |changes: &[&'static str]| [&[first], changes, &last].concat();
    let head = ["move the data of m.gguf", "write m.gguf", "sync m.gguf"];
    let anew = [
        "create m.gguf.undo-1.new",
        "keep m.gguf",
        "sync the folder of m.gguf.undo-1.old",
        "rename m.gguf.undo-1.new",
        "sync the folder of m.gguf",
    ];
    for (scene, shifting, portable) in [
        (Scene::overwrite(), &head[1..], &head[1..]),
        (Scene::grow(), &head[..], &anew[..]),
        (Scene::shrink(), &head, &head[1..]),
        (Scene::exact(), &head, &anew),
        (Scene::rewrite(), &anew, &anew),
    ] {
        assert_eq!(scene.changes(FileSystem::Shifting), around(shifting));
        assert_eq!(scene.changes(FileSystem::Portable), around(portable));
    }

    let (scene, rig) = (Scene::grow(), Rig::new(FileSystem::Shifting, None));
    scene.undo(&scene.finished(FileSystem::Shifting), &rig).0.unwrap();
    let folder = "sync the folder of m.gguf.undo-pending";
    let expected = [&["rename m.gguf.undo-1", folder], &head[..], &["delete m.gguf.undo-pending", folder]];
    assert_eq!(rig.log.take(), expected.concat());
}

#[test]
fn a_new_file_shares_the_blocks_that_stay() {
    for (scene, tensors) in [(Scene::grow(), 3), (Scene::exact(), 3), (Scene::rewrite(), 2)] {
        let rig = Rig::new(FileSystem::Sharing, None);
        scene.edit(&rig).0.unwrap();
        assert!(rig.shared_bytes.get() >= tensors * 3 * 4096, "{} bytes are shared", rig.shared_bytes.get());
    }
}

#[test]
fn later_edits_reuse_the_padding_key() {
    let grown = Scene::grow().finished(FileSystem::Shifting);
    let scene = Scene { before: grown.clone(), plan: |model| edited(model, &[text_of(20_100)]) };
    for file_system in [FileSystem::Shifting, FileSystem::Portable] {
        let file = &scene.finished(file_system).files["m.gguf"];
        let keys = Gguf::parse(file).header.keys;
        assert_eq!(
            keys.iter().map(|key| key.name.to_string()).collect::<Vec<_>>(),
            ["number", "text", "ggufix.padding"]
        );
        assert_eq!(file.len(), grown.files["m.gguf"].len());
    }
}

#[test]
fn an_interrupted_edit_refuses_a_file_with_other_weights() {
    let scene = Scene::shrink();
    for mut state in scene.killed(FileSystem::Shifting).into_iter().filter(|state| *state != scene.before) {
        *state.files.get_mut("m.gguf").unwrap().last_mut().unwrap() ^= 1;
        let (undone, now) = scene.undo(&state, &Rig::new(FileSystem::Shifting, None));
        assert!(matches!(undone, Err(Error::Input { .. })), "{undone:?}");
        assert_eq!(now, state);
    }
}

#[test]
fn forgetting_never_deletes_a_model_that_was_moved_aside() {
    let scene = Scene::rewrite();
    let mut moved_aside = scene.killed(FileSystem::Windows);
    moved_aside.retain(|state| !state.files.contains_key("m.gguf"));
    assert!(!moved_aside.is_empty());
    for state in moved_aside {
        let folder = state.restore();
        assert!(matches!(super::forget_undo(scene.model(&folder), true), Err(Error::Interrupted(_))));
        assert_eq!(State::of(&folder), state);
    }
}

#[test]
fn undo_on_a_full_disk_touches_nothing() {
    for scene in [Scene::overwrite(), Scene::grow(), Scene::shrink(), Scene::set()] {
        let after = scene.finished(FileSystem::Shifting);
        let (undone, state) = scene.undo(&after, &Rig::new(FileSystem::Full, None));
        assert!(undone.unwrap_err().to_string().contains("cannot reserve room"));
        assert_eq!(state, after);
    }
}

#[test]
fn only_tensors_that_were_read_back_in_full_are_called_identical() {
    let counts = |scene: Scene, file_system| {
        let written = scene.edit(&Rig::new(file_system, None)).0.unwrap();
        [written.identical, written.not_rewritten, written.converted]
    };
    assert_eq!(counts(Scene::grow(), FileSystem::Shifting), [0, 3, 0]);
    assert_eq!(counts(Scene::grow(), FileSystem::Portable), [3, 0, 0]);
    assert_eq!(counts(Scene::set(), FileSystem::Shifting), [0, 2, 1]);
}
