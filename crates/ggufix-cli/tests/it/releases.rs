//! Commands on a folder or on several models.

use std::collections::BTreeMap;
use std::fs;

use ggufix::format::TensorType;
use ggufix_testkit::Gguf;

use crate::support::Folder;

const MODELS: [&str; 3] = ["up/m-F16.gguf", "up/m-Q4_0.gguf", "up/Q8_0/m-Q8_0-00001-of-00002.gguf"];
const TEMPLATE: &str = "{% for m in messages %}{{ m.content }}{% endfor %}";

/// The folder `up` has three quantizations, one of them in shards, and an importance matrix.
fn with_release() -> Folder {
    let folder = Folder::new();
    fs::create_dir_all(folder.path("up/Q8_0")).unwrap();
    folder.write(MODELS[0], Gguf::sound_as("llama", TensorType::F16).bytes());
    folder.write(MODELS[1], Gguf::sound_as("llama", TensorType::Q4_0).bytes());
    for (name, bytes) in Gguf::sound_as("llama", TensorType::Q8_0).set("up/Q8_0/m-Q8_0", 12) {
        folder.write(&name, bytes);
    }
    let statistics = Gguf::default().key("general.type", "imatrix").floats("a.in_sum2", &[1.0]);
    folder.write("up/imatrix.gguf", statistics.floats("a.counts", &[1.0]).bytes());
    folder.write("t.jinja", TEMPLATE);
    folder
}

/// Every file below the folder `name`.
fn contents(folder: &Folder, name: &str) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in folder.path(name).read_dir().unwrap() {
        let inner = format!("{name}/{}", entry.unwrap().file_name().to_str().unwrap());
        if folder.path(&inner).is_dir() {
            files.extend(contents(folder, &inner));
        } else {
            files.insert(inner.clone(), folder.read(&inner));
        }
    }
    files
}

#[test]
fn one_template_reaches_every_quantization_and_can_be_taken_back() {
    let folder = with_release();
    let before = contents(&folder, "up");
    let run = folder.run(&["edit", "up", "--in-place", "--chat-template-file", "t.jinja"]).exits(0);
    run.says("changed 3 of 3 models").complains("(importance matrix) is left out");
    for model in MODELS {
        assert_eq!(folder.run(&["get", model, "tokenizer.chat_template"]).stdout, TEMPLATE);
    }
    assert!(folder.read("up/imatrix.gguf") == before["up/imatrix.gguf"]);
    folder.run(&["undo", "up"]).exits(0);
    assert!(contents(&folder, "up") == before);
    folder.run(&["undo", "up"]).exits(2).complains("nothing to undo");

    folder.run(&["edit", MODELS[0], MODELS[1], "--in-place", "--set", "general.name=New"]).exits(0);
    folder.run(&["undo", "up", "--forget"]).exits(0);
    assert!(contents(&folder, "up").keys().eq(before.keys()));
}

#[test]
fn copies_keep_their_names_below_the_output_folder() {
    let folder = with_release();
    folder
        .run(&["edit", "up", "-o", "new/v2", "--set", "general.name=New", "--dry-run"])
        .exits(0)
        .says("would change 3");
    assert!(!folder.path("new").exists());
    folder.run(&["edit", "up", "-o", "new/v2", "--set", "general.name=New"]).exits(0);
    for model in MODELS {
        assert_eq!(folder.run(&["get", &model.replace("up/", "new/v2/"), "general.name"]).stdout, "New");
    }
    assert_eq!(contents(&folder, "new").len(), 4);
}

#[test]
fn nothing_is_written_unless_all_can_be() {
    let folder = with_release();
    folder.write("up/z.gguf", folder.read("sound.gguf"));
    fs::create_dir(folder.path("taken")).unwrap();
    folder.write("taken/z.gguf", "old");
    let before = contents(&folder, ".");
    let name = "general.name=New";
    for (args, code, why) in [
        (&["up", "--in-place", "--drop-blocks", "1"][..], 2, "cannot be made on 1 of 4"),
        (&["up", "--in-place", "--set", "llama.block_count=2"], 1, "would bring in"),
        (&["up", "absent.gguf", "--in-place", "--set", name], 2, "could not be opened"),
        (&["up", "-o", "taken", "--set", name], 2, "exists already"),
        (&["up", "-o", "up", "--force", "--set", name], 2, "is an input"),
        (&["up", "taken/../up", "-o", "new", "--set", name], 2, "would be written to"),
        (&["up", "-o", "new.gguf", "--set", name], 2, "is a folder"),
    ] {
        folder.run(&[&["edit"], args].concat()).exits(code).complains(why);
        assert!(contents(&folder, ".") == before, "{args:?}");
    }
}

#[cfg(unix)]
#[test]
fn a_file_with_two_names_is_edited_once_and_a_pipe_is_refused() {
    let folder = with_release();
    std::os::unix::fs::symlink("m-F16.gguf", folder.path("up/latest.gguf")).unwrap();
    folder.run(&["edit", "up", "--in-place", "--drop-blocks", "0"]).exits(0).says("changed 3 of 3");
    let mut command = folder.command(&["edit", "up", "--in-place", "--set-file", "general.name=/dev/stdin"]);
    crate::support::Run::of(command.stdin(std::process::Stdio::piped())).exits(2).complains("regular file");
}

#[test]
fn fix_repairs_all_or_none() {
    let folder = Folder::new();
    fs::create_dir(folder.path("up")).unwrap();
    folder.write("up/a.gguf", folder.read("broken.gguf"));
    folder.write("up/b.gguf", folder.read("sound.gguf"));
    folder.write("up/c.gguf", &folder.read("sound.gguf")[..50_000]);
    let before = contents(&folder, ".");
    folder.run(&["fix", "up", "--in-place"]).exits(1).says("1 of 3 models cannot be repaired");
    folder.run(&["fix", "up", "-o", "new"]).exits(1);
    assert!(contents(&folder, ".") == before && !folder.path("new").exists());

    let lines = folder.run(&["fix", "up", "-o", "part", "--partial", "--json"]).exits(1).stdout;
    assert_eq!(lines.lines().count(), 3);
    assert_eq!(Vec::from_iter(contents(&folder, "part").into_values()), vec![folder.read("sound.gguf"); 2]);
    fs::remove_file(folder.path("up/c.gguf")).unwrap();
    folder.run(&["fix", "up", "--in-place"]).exits(0).says("1 of 2 models got repairs");
    folder.run(&["check", "up/a.gguf"]).exits(0);
}

#[test]
fn check_tells_which_quantization_missed_an_edit() {
    let folder = with_release();
    fs::remove_file(folder.path("up/imatrix.gguf")).unwrap();
    folder.run(&["check", "up"]).exits(0).says("note[missing-license]: no licence is stated in 3 models");
    folder.run(&["edit", MODELS[1], "-o", "up/m.gguf", "--set", "llama.context_length=64"]).exits(0);
    let run = folder.run(&["check", "up"]).exits(1).says("warning[mixed-sizes]: m.gguf differs from 3 other");
    run.says("4 models: 3 without a fault, 1 with faults");

    let output = folder.run(&["check", "up", "--json", "--ignore", "missing-license"]).exits(1).stdout;
    let lines: Vec<&str> = output.lines().collect();
    assert!(lines.len() == 4 && !output.contains("missing-license") && !output.contains("misbehaves"), "{output}");
    assert!(lines.iter().all(|line| line.contains("mixed-sizes") == line.contains("m.gguf\",\"verdicts")));
}

#[test]
fn show_gives_each_model_a_line() {
    let folder = with_release();
    let table = folder.run(&["show", "up"]).exits(0).says("importance matrix").says("4 models, ").stdout;
    assert_eq!(table.lines().count(), 6);
    assert_eq!(folder.run(&["show", "up", "--json"]).exits(0).stdout.lines().count(), 4);
    let keys = folder.run(&["show", MODELS[0], "absent.gguf", MODELS[1], "--keys", "*.block_count"]).exits(2);
    assert_eq!(keys.complains("absent.gguf").stdout.matches("llama.block_count").count(), 2);
}
