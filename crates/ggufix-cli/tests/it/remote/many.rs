//! `check` on folders, repositories and several files.

use ggufix_testkit::hub::Hub;

use super::{Gguf, put, run, sound};
use crate::support::{Folder, Run};

/// What a publisher's folder holds: four models, and files that are none.
fn release(folder: &Folder) -> Vec<(String, Vec<u8>)> {
    let mut files = sound(folder).set("Q8/m", 5);
    files.push(("a.GGUF".into(), folder.read("sound.gguf")));
    files.push(("b.gguf".into(), b"<html><body>404".into()));
    files.push(("c.gguf".into(), folder.read("broken.gguf")));
    files.push(("README.md".into(), b"# A model".into()));
    files
}

fn paths(run: &Run) -> Vec<String> {
    let path =
        |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["path"].as_str().unwrap().replace('\\', "/");
    run.stdout.lines().map(path).collect()
}

#[test]
fn a_folder_ends_with_a_table() {
    let folder = Folder::new();
    release(&folder).iter().for_each(|(name, bytes)| put(&folder, &format!("up/{name}"), bytes));
    put(&folder, "up/.cache/part.gguf", "GG");
    put(&folder, "up/._a.gguf", "");
    let output = folder.run(&["check", "up"]).exits(1).says("error[not-gguf]").stdout.replace('\\', "/");
    let sound = folder.run(&["check", "sound.gguf", "--json"]).json();
    let sound = sound["verdicts"]["llama.cpp"].as_str().unwrap();
    let table = format!(
        "
model                        llama.cpp  faults
up/Q8/m-00001-of-00003.gguf  {sound}
up/a.GGUF                    {sound}
up/b.gguf                    fails      not-gguf
up/c.gguf                    fails      duplicate-tensor and short-vocabulary
4 models: 2 without a fault, 2 with faults
"
    );
    assert!(output.ends_with(&table), "{output}");
}

#[test]
fn a_repository_is_checked_as_a_folder_is() {
    let folder = Folder::new();
    let hub = Hub::with(release(&folder));
    let found = paths(&run(&folder, &hub.server, &["check", "hf://owner/repo", "--json"]).exits(1));
    let expected = ["Q8/m-00001-of-00003.gguf", "a.GGUF", "b.gguf", "c.gguf"];
    assert_eq!(found, expected.map(|name| format!("hf://owner/repo/{name}")));
    run(&folder, &hub.server, &["check", "hf://owner/repo/Q8"]).exits(0).says("1 model: 1 without a fault");
    run(&folder, &hub.server, &["check", "hf://owner/repo/Q9"]).exits(2).complains("not there");
}

#[test]
fn a_set_counts_once_however_it_is_named() {
    let folder = Folder::new();
    let shards = sound(&folder).set("m", 5);
    shards.iter().for_each(|(name, bytes)| folder.write(name, bytes));
    folder.write("s.gguf.part1of2", &folder.read("sound.gguf")[..50_000]);
    folder.write("s.gguf.part2of2", &folder.read("sound.gguf")[50_000..]);

    let globbed = folder.run(&["check", &shards[2].0, &shards[0].0, &shards[1].0]).exits(0);
    assert_eq!(globbed.stdout, folder.run(&["check", &shards[0].0]).stdout);
    std::fs::remove_file(folder.path(&shards[0].0)).unwrap();
    let found = paths(&folder.run(&["check", ".", "--json"]).says("missing-shard"));
    assert_eq!(found, ["./broken.gguf", "./m-00002-of-00003.gguf", "./s.gguf.part1of2", "./sound.gguf"]);
}

#[test]
fn a_file_that_cannot_be_read_does_not_end_the_run() {
    let folder = Folder::new();
    put(&folder, "empty/README.md", "");
    let run = folder.run(&["check", "absent.gguf", "empty", "sound.gguf"]).exits(2);
    let run = run.complains("cannot open absent.gguf").complains("no .gguf file");
    run.says("absent.gguf  -          could not be checked").says("3 models: 1 without a fault, 2 not checked");
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let folder = Folder::new();
    put(&folder, "links/README.md", "");
    for (target, link) in
        [("../sound.gguf", "m.gguf"), (".", "loop"), ("nowhere", "lost.gguf"), ("nowhere", "lost.txt")]
    {
        std::os::unix::fs::symlink(target, folder.path("links").join(link)).unwrap();
    }
    folder.run(&["check", "links"]).exits(2).complains("lost.gguf").says("2 models: 1 without a fault, 1 not checked");
}

#[test]
fn the_order_is_that_of_the_names_whatever_finishes_first() {
    let folder = Folder::new();
    let names: Vec<String> = (0..60).map(|n| format!("many/{n:02}.gguf")).collect();
    for (n, name) in names.iter().enumerate() {
        put(&folder, name, if n % 7 == 0 { folder.read("broken.gguf") } else { Vec::new() });
    }
    assert_eq!(paths(&folder.run(&["check", "many", "--json", "--deep"]).exits(1)), names);
}

#[test]
fn an_adapter_is_held_to_the_one_model_named_with_it() {
    let folder = Folder::new();
    let adapter = Gguf::default().key("general.architecture", "gpt2").key("general.type", "adapter");
    folder.write("lora.gguf", adapter.key("adapter.type", "lora").bytes());
    folder.run(&["check", "lora.gguf", "sound.gguf"]).exits(1).says("does not fit sound.gguf");
    folder.run(&["check", "lora.gguf", "--base", "sound.gguf"]).exits(1).says("does not fit sound.gguf");
    for others in [&[][..], &["sound.gguf", "broken.gguf"], &["."]] {
        let run = folder.run(&[&["check", "lora.gguf"], others].concat());
        assert!(!run.stdout.contains("base-model-fit"), "{}", run.stdout);
    }
}
