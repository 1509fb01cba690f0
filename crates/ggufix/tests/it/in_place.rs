//! Edits in place on the real disk. The library's own tests fail each of their steps in turn.

use std::fs;
use std::sync::Arc;

use ggufix::format::TensorType;
use ggufix::{Edit, Error, Plan, Progress, Select, WriteOptions, forget_undo};
use ggufix_testkit::{Case, Gguf, assert_fails, output_of};
use proptest::prelude::*;

use crate::properties::{any_file, config};

const PADDING: &str = "ggufix.padding";

fn describe(len: usize) -> [Edit; 1] {
    [Edit::set_key("general.description", "x".repeat(len))]
}

fn cast() -> [Edit; 1] {
    [Edit::Cast { tensors: Select::names(["output.weight"]), to: TensorType::F16 }]
}

fn names(case: &Case) -> Vec<String> {
    case.contents().into_keys().collect()
}

/// Asserts that `attempt` fails with `text`, and leaves the folder as it was.
#[track_caller]
fn refuses<T>(case: &Case, attempt: impl FnOnce() -> ggufix::Result<T>, text: &str) {
    let before = case.contents();
    assert_fails(attempt(), text);
    assert!(case.contents() == before);
}

#[test]
fn a_header_of_the_same_size_is_overwritten_and_gets_no_key() {
    let case = Case::of(&Gguf::sound());
    let written = case.edit_in_place(&[Edit::set_key("llama.context_length", 64u32)]).unwrap();
    assert!(case.bytes() == Gguf::sound().key("llama.context_length", 64u32).bytes());
    assert_eq!((written.not_rewritten, written.undo), (12, Some(case.beside("model.gguf.undo-1"))));
    assert_eq!(names(&case), ["model.gguf", "model.gguf.undo-1"]);
}

#[test]
fn an_edit_that_changes_nothing_leaves_no_undo_file() {
    let case = Case::of(&Gguf::sound().key(PADDING, "  "));
    let before = case.contents();
    assert!(case.edit_in_place(&[Edit::set_key("llama.block_count", 1u32)]).unwrap().paths.is_empty());
    assert!(case.contents() == before);
    assert!(matches!(case.undo(), Err(Error::NothingToUndo(_))));
}

#[test]
fn a_copy_leaves_the_padding_key_out_and_so_does_removing_it() {
    let case = Case::of(&Gguf::sound().key("general.description", "x".repeat(500)));
    case.edit_in_place(&describe(100)).unwrap();
    assert!(case.open().get(PADDING).unwrap().as_str().unwrap().trim().is_empty());
    let bare = Gguf::sound().key("general.description", "x".repeat(100)).bytes();
    assert!(output_of(&Plan::new(&case.open()).unwrap()) == [bare.clone()]);
    case.edit_in_place(&[Edit::RemoveKeys(Select::names([PADDING]))]).unwrap();
    assert!(case.bytes() == bare);
}

#[test]
fn a_rewrite_is_announced_and_keeps_the_old_file() {
    let (case, options) = (Case::of(&Gguf::sound()), WriteOptions::default());
    let plan = case.planned(&cast()).unwrap();
    let (expected, edit) = (output_of(&plan), plan.in_place(&options).unwrap());
    assert!(edit.notices()[0].contains("because its tensor data changes"));
    assert_eq!(names(&case), ["model.gguf"]);
    edit.write().unwrap();
    assert!(case.bytes() == expected[0] && case.contents()["model.gguf.undo-1.old"] == Gguf::sound().bytes());
}

#[test]
fn a_damaged_container_is_repaired_as_a_copy_would_be() {
    let (sound, mut gaps) = (Gguf::sound(), Gguf::sound());
    gaps.data[1].extend([0; 96]);
    let (bytes, end) = (sound.bytes(), sound.header.to_bytes().unwrap().len());
    let mut unstated = sound.clone().key("general.alignment", 4096u32).bytes();
    let key = unstated.windows(17).position(|name| name == b"general.alignment").unwrap();
    unstated[key] = b'x';
    for broken in [
        [&bytes[..end], &bytes[end.next_multiple_of(32)..]].concat(),
        sound.shards(5).iter().flat_map(Gguf::bytes).collect(),
        sound.bytes_with(|header| header.version = 1),
        sound.bytes_with(|header| header.keys.push(header.keys[0].clone())),
        sound.clone().big_endian().bytes(),
        gaps.bytes(),
        unstated,
    ] {
        let case = Case::of_bytes(&broken);
        let (before, expected) = (case.contents(), case.fixed(false).unwrap());
        let plan = ggufix::fix(&case.open(), &case.options).unwrap().plan.unwrap();
        plan.in_place(&WriteOptions::default()).unwrap().write().unwrap();
        assert!(case.check().is_sound() && Gguf::parse(&case.bytes()).without(PADDING) == expected);
        case.undo().unwrap();
        assert!(case.contents() == before);
    }
}

#[test]
fn only_the_shards_that_change_are_touched_and_one_undo_restores_them() {
    let case = Case::of_set(&Gguf::sound(), 5);
    let before = case.contents();
    let written = case.edit_in_place(&[describe(9000), cast()].concat()).unwrap();
    assert_eq!(written.paths, ["m-00001-of-00003.gguf", "m-00003-of-00003.gguf"].map(|name| case.beside(name)));
    assert!(case.contents()["m-00002-of-00003.gguf"] == before["m-00002-of-00003.gguf"] && case.check().is_sound());
    let undone = ggufix::undo(case.beside("m-00002-of-00003.gguf"), &WriteOptions::default()).unwrap();
    assert_eq!((undone.paths, undone.earlier), (written.paths, 0));
    assert!(case.contents() == before);
}

#[test]
fn a_set_is_restored_whole_or_not_at_all() {
    let case = Case::of_set(&Gguf::sound(), 5);
    case.edit_in_place(&[describe(9000), cast()].concat()).unwrap();
    case.put("m-00003-of-00003.gguf", Gguf::sound().bytes());
    refuses(&case, || case.undo(), "changed or replaced since");
}

#[test]
fn undo_refuses_the_wrong_target() {
    for edits in [describe(9000), cast()] {
        let case = Case::of(&Gguf::sound());
        case.edit_in_place(&edits).unwrap();
        let edited = case.bytes();
        let flipped = |at: usize| [&edited[..at], &[!edited[at]], &edited[at + 1..]].concat();
        let longer = [&edited[..], &[0; 4096]].concat();
        for other in [flipped(100), flipped(edited.len() - 1), longer, edited[4096..].into(), Vec::new()] {
            case.put("model.gguf", other);
            refuses(&case, || case.undo(), "changed or replaced since");
        }
        case.put("model.gguf", edited);
        case.undo().unwrap();
        assert!(case.bytes() == Gguf::sound().bytes());
    }
}

#[test]
fn undo_refuses_a_damaged_undo_file_or_kept_file() {
    let case = Case::of(&Gguf::sound());
    case.edit_in_place(&cast()).unwrap();
    let sound = case.contents()["model.gguf.undo-1"].clone();
    for at in 0..sound.len() {
        for damaged in [[&sound[..at], &[!sound[at]], &sound[at + 1..]].concat(), sound[..at].into()] {
            case.put("model.gguf.undo-1", damaged);
            refuses(&case, || case.undo(), "model.gguf.undo-1");
        }
    }
    case.put("model.gguf.undo-1", sound);
    case.put("model.gguf.undo-1.old", Gguf::sound().key("general.name", "ggufix simple").bytes());
    refuses(&case, || case.undo(), "missing or changed");
}

#[test]
fn undo_files_stay_until_they_are_forgotten_and_are_never_overwritten() {
    let case = Case::of_files(&[("model.gguf", Gguf::sound().bytes()), ("model.gguf.undo-notes", b"mine".into())]);
    case.edit_in_place(&cast()).unwrap();
    // The old file of an edit whose undo file was deleted by hand.
    case.put("model.gguf.undo-2.old", "left over");
    assert_eq!(case.edit_in_place(&describe(1)).unwrap().undo, Some(case.beside("model.gguf.undo-3")));
    let edited = case.bytes();
    forget_undo(&case.path, false).unwrap();
    assert_eq!(names(&case), ["model.gguf", "model.gguf.undo-notes"]);
    assert!(case.bytes() == edited);
}

#[test]
fn an_interrupted_edit_is_neither_forgotten_nor_written_over_unasked() {
    let case = Case::of(&Gguf::sound());
    case.edit_in_place(&describe(9000)).unwrap();
    let (late, other) = (case.planned(&describe(1)).unwrap(), Case::of(&Gguf::sound()));
    fs::rename(case.beside("model.gguf.undo-1"), case.beside("model.gguf.undo-pending")).unwrap();
    let mut force = WriteOptions::default();
    force.overwrite = true;
    refuses(&case, || forget_undo(&case.path, false), "ggufix undo");
    refuses(&case, || late.in_place(&force), "ggufix undo");
    refuses(&case, || other.planned(&[])?.write(&case.path, &force), "ggufix undo");
    forget_undo(&case.path, true).unwrap();
    assert_eq!(names(&case), ["model.gguf"]);
}

#[test]
fn a_second_writer_is_refused() {
    let (case, options) = (Case::of_set(&Gguf::sound(), 5), WriteOptions::default());
    case.edit_in_place(&describe(1)).unwrap();
    let plan = case.planned(&cast()).unwrap();
    let first = plan.in_place(&options).unwrap();
    let why = "another program holds its lock";
    refuses(&case, || case.edit_in_place(&describe(2)), why);
    refuses(&case, || case.undo(), why);
    refuses(&case, || forget_undo(&case.path, true), why);
    drop(first);
    case.undo().unwrap();
}

#[test]
fn a_plan_of_a_file_that_has_changed_since_is_refused() {
    let (case, options) = (Case::of(&Gguf::sound()), WriteOptions::default());
    let stale = case.planned(&describe(5)).unwrap();
    case.edit_in_place(&[Edit::set_key("llama.context_length", 64u32)]).unwrap();
    refuses(&case, || stale.in_place(&options), "it has changed since it was read");
}

#[test]
fn a_cancelled_edit_changes_nothing() {
    struct Cancel;
    impl Progress for Cancel {
        fn cancelled(&self) -> bool {
            true
        }
    }
    let (case, mut options) = (Case::of(&Gguf::sound()), WriteOptions::default());
    options.progress = Some(Arc::new(Cancel));
    for edits in [describe(9000), cast()] {
        refuses(&case, || case.planned(&edits)?.in_place(&options)?.write(), "interrupted");
    }
}

#[test]
fn an_edit_that_gives_other_files_needs_an_output() {
    let case = Case::of_set(&Gguf::sound(), 5);
    refuses(&case, || case.edit_in_place(&[Edit::MergeShards]), "a different number of files; write it with -o");
}

#[test]
fn files_in_caches_are_refused_also_through_links() {
    let hash = "ab".repeat(32);
    for (name, cache) in [
        (format!("hub/models--org--m/blobs/{hash}"), "Hugging Face's cache"),
        (format!("hub/blobs/ab/{hash}"), "Hugging Face's cache"),
        ("hub/models--org--m/snapshots/main/m.gguf".into(), "Hugging Face's cache"),
        (format!(".ollama/models/blobs/sha256-{hash}"), "Ollama's store"),
    ] {
        let mut case = Case::of(&Gguf::sound());
        let blob = case.beside(&name);
        fs::create_dir_all(blob.parent().unwrap()).and_then(|()| fs::rename(&case.path, &blob)).unwrap();
        #[cfg(unix)]
        {
            std::os::unix::fs::symlink(&name, &case.path).unwrap();
            assert_fails(case.edit_in_place(&describe(1)), cache);
        }
        case.path = blob;
        assert_fails(case.edit_in_place(&describe(1)), "write a new file with -o");
        let mut force = WriteOptions::default();
        force.overwrite = true;
        assert_fails(Case::of(&Gguf::default()).planned(&[]).unwrap().write(&case.path, &force), cache);
        assert!(case.bytes() == Gguf::sound().bytes(), "{cache}");
    }
}

#[cfg(unix)]
#[test]
fn a_symbolic_link_stays_one_and_its_file_keeps_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let mut case = Case::of(&Gguf::sound());
    let (real, link) = (case.path.clone(), case.beside("link.gguf"));
    symlink("model.gguf", &link).and_then(|()| fs::set_permissions(&real, PermissionsExt::from_mode(0o640))).unwrap();
    case.path = link;
    case.edit_in_place(&describe(9000)).and_then(|_| case.edit_in_place(&cast())).unwrap();
    assert!(case.path.is_symlink() && ggufix::Model::open(&real).unwrap().get("general.description").is_some());
    for name in ["model.gguf", "model.gguf.undo-1"] {
        assert_eq!(case.beside(name).metadata().unwrap().permissions().mode() & 0o137, 0, "{name}");
    }
    case.undo().and_then(|_| ggufix::undo(&real, &WriteOptions::default())).unwrap();
    assert!(case.path.is_symlink() && case.bytes() == Gguf::sound().bytes());
}

#[test]
fn a_hard_linked_or_read_only_file_is_refused() {
    let case = Case::of(&Gguf::sound());
    case.edit_in_place(&[Edit::set_key("llama.context_length", 64u32)]).unwrap();
    fs::hard_link(&case.path, case.beside("other.gguf")).unwrap();
    refuses(
        &case,
        || case.edit_in_place(&cast()),
        "hard-linked, so its other names share it; write a new file with -o",
    );
    refuses(&case, || case.undo(), "hard-linked");
    fs::remove_file(case.beside("other.gguf")).unwrap();
    let mut permissions = case.path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&case.path, permissions).unwrap();
    refuses(&case, || case.edit_in_place(&cast()), "model.gguf");
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
#[test]
#[allow(unsafe_code)]
fn a_mapped_file_is_refused() {
    use std::os::fd::AsRawFd;
    unsafe extern "C" {
        fn mmap(at: usize, len: usize, protection: i32, flags: i32, fd: i32, offset: i64) -> isize;
    }
    const READ: i32 = 1;
    const SHARED: i32 = 1;
    let case = Case::of(&Gguf::sound());
    case.edit_in_place(&describe(9000)).unwrap();
    // SAFETY: the system chooses the address, and the mapping is never read.
    assert_ne!(unsafe { mmap(0, 4096, READ, SHARED, fs::File::open(&case.path).unwrap().as_raw_fd(), 0) }, -1);
    refuses(&case, || case.edit_in_place(&describe(1)), "has it mapped");
    refuses(&case, || case.undo(), "has it mapped");
}

proptest! {
    #![proptest_config(config(32))]

    #[test]
    fn stacked_edits_equal_copies_and_are_undone_one_by_one(
        file in any_file(),
        cut_last_padding: bool,
        steps in prop::collection::vec((prop_oneof![0usize..100, 4000usize..4200, 0usize..20_000], 0..8), 1..5),
    ) {
        let mut bytes = file.clone().floats("last", &[1.0]).bytes();
        bytes.truncate(bytes.len() - if cut_last_padding { file.header.alignment() as usize - 4 } else { 0 });
        let (case, mut history) = (Case::of_bytes(&bytes), Vec::new());
        for (number, (len, kind)) in steps.into_iter().enumerate() {
            let other = match kind {
                0 => Edit::Cast { tensors: Select::names(["last"]), to: TensorType::F16 },
                1 => Edit::set_key("general.alignment", 8u32 << (len % 12)),
                _ => Edit::Repack,
            };
            let mut edits = vec![Edit::set_key("step", number as u8), describe(len)[0].clone()];
            edits.extend((kind < 3).then_some(other));
            let expected = Gguf::parse(&output_of(&case.planned(&edits).unwrap())[0]);
            history.push(case.contents());
            case.edit_in_place(&edits).unwrap();
            prop_assert_eq!(Gguf::parse(&case.bytes()).without(PADDING), expected);
        }
        while let Some(earlier) = history.pop() {
            prop_assert_eq!(case.undo().unwrap().earlier, history.len());
            prop_assert!(case.contents() == earlier);
        }
    }
}

#[test]
fn a_pending_undo_file_is_all_that_is_reported() {
    let case = Case::of(&Gguf::sound().without("llama.block_count"));
    case.put("model.gguf.undo-pending", "");
    case.pinned().finds("interrupted-edit", "ggufix undo");
}
