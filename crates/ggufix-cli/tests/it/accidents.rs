//! Defaults that keep an accident from going unnoticed.

use ggufix_testkit::Gguf;
use ggufix_testkit::server::{Response, Server};

use crate::support::{Folder, Run};

fn run(folder: &Folder, line: &str) -> Run {
    folder.run(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn a_folder_with_undo_files_does_not_pass() {
    let folder = Folder::new();
    std::fs::remove_file(folder.path("broken.gguf")).unwrap();
    run(&folder, "edit sound.gguf --in-place --remove general.name").exits(0).says("weights not rewritten");
    run(&folder, "edit sound.gguf --in-place --cast output.weight=F16").exits(0).says("11 tensors byte-identical");
    run(&folder, "check sound.gguf").exits(0);
    run(&folder, "check .").exits(1).says("sound.gguf.undo-2.old").says("sound.gguf --forget");
    run(&folder, "check . --json").exits(1).complains("sound.gguf.undo-1").json();

    std::fs::rename(folder.path("sound.gguf"), folder.path("renamed.gguf")).unwrap();
    run(&folder, "check .").exits(1);
    run(&folder, "undo sound.gguf --forget").exits(0);
    folder.write("renamed.gguf.undo-notes", "mine");
    run(&folder, "check .").exits(0);
    folder.write(".ggufix-a1b2c3.tmp", "GGUF");
    run(&folder, "check .").exits(1).says("did not finish writing");
}

#[test]
fn the_summary_counts_unknown_models_apart() {
    let folder = Folder::new();
    let ignoring = "check sound.gguf broken.gguf --ignore duplicate-tensor --ignore short-vocabulary";
    run(&folder, ignoring).exits(0).says("2 models: 1 without a fault, 1 unknown\n");
}

#[test]
fn a_plain_copy_names_the_flag_that_repairs_a_note() {
    let folder = Folder::new();
    let template =
        "{% for m in messages %}{% generation %}{{ m.content }}{% endgeneration %}{{ eos_token }}{% endfor %}";
    folder.write("m.gguf", Gguf::parse(&folder.read("sound.gguf")).key("tokenizer.chat_template", template).bytes());
    let copied = run(&folder, "fix m.gguf -o copy.gguf").exits(0).says("plain copy").stdout;
    let flags = copied.lines().find_map(|line| line.split_once("; add ")).expect(&copied).1;
    run(&folder, "fix m.gguf --dry-run --json").exits(0).complains(flags);
    run(&folder, &format!("fix m.gguf -o fixed.gguf {flags}")).exits(0).says("repaired[");
    assert_ne!(folder.read("fixed.gguf"), folder.read("m.gguf"));
}

#[test]
fn checking_one_shard_names_the_flag_for_all() {
    let folder = Folder::new();
    run(&folder, "split sound.gguf -o s --max-tensors 6").exits(0);
    folder.write("manifest", run(&folder, "hash s-00001-of-00002.gguf --whole-set").exits(0).stdout);
    run(&folder, "hash s-00001-of-00002.gguf --check manifest").exits(1).complains("--whole-set");
    assert_eq!(run(&folder, "hash s-00001-of-00002.gguf --check manifest --whole-set").exits(0).stderr, "");

    folder.write("manifest", run(&folder, "hash sound.gguf").stdout.lines().next().unwrap());
    run(&folder, "hash sound.gguf --check manifest").exits(1).complains("lacks 11 tensors");
}

#[test]
fn no_error_repeats_a_password() {
    let folder = Folder::new();
    let server = Server::start(|_| Response::new(404, ""));
    let address = server.url("/m.gguf?key=hunter2").replace("://", "://me:hunter2@");
    for line in [
        "update sound.gguf URL --dry-run",
        "check sound.gguf --for URL",
        "check sound.gguf --deep=URL",
        "edit sound.gguf --dry-run --byte-order URL",
    ] {
        let run = run(&folder, &line.replace("URL", &address)).exits(2);
        assert!(!run.stderr.contains("hunter2") && !run.stdout.contains("hunter2"), "{}", run.stderr);
    }
    assert!(server.take_requests().is_empty());

    // An address by itself is shown and checked, so the server is asked.
    let run = run(&folder, &address).exits(2).complains("not there");
    assert!(!run.stderr.contains("hunter2") && run.stdout.is_empty(), "{}", run.stderr);
}

#[cfg(target_os = "linux")]
#[test]
fn a_dry_run_tells_of_too_little_space_and_goes_on() {
    use ggufix::format::TensorType;
    const WEIGHTS: u64 = 1 << 45;
    let folder = Folder::new();
    folder.write("m.gguf", Gguf::default().tensor_of("t", &[WEIGHTS], TensorType::Q1_0, Vec::new()).bytes());
    std::fs::File::options().write(true).open(folder.path("m.gguf")).unwrap().set_len(64 + WEIGHTS / 128 * 18).unwrap();
    for target in ["-o out.gguf", "--in-place"] {
        let edit =
            format!("edit m.gguf --allow-errors --set general.description=x --set general.alignment=4096 {target}");
        run(&folder, &format!("{edit} --dry-run")).exits(0).says("dry run");
    }
    let edit = "edit m.gguf --allow-errors --set general.description=x -o out.gguf";
    run(&folder, &format!("{edit} --dry-run")).exits(0).complains("not enough free space");
    run(&folder, edit).exits(2).complains("not enough free space");
}
