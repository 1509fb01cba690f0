//! The flags, messages and exit codes of the commands that edit and compare.

use ggufix::Model;

use crate::support::{Folder, Run};

/// Runs a command line whose words have no spaces.
fn run(folder: &Folder, line: &str) -> Run {
    folder.run(&line.split(' ').collect::<Vec<_>>())
}

#[test]
fn each_flag_makes_its_edit() {
    let folder = Folder::new();
    folder.write("text", "\u{feff}two\r\nlines");
    folder.write("number", "64\n");
    folder.write("table", "output.weight head\n");
    folder.write("r.toml", "version = 1\n[[edit]]\nset = { a.b = 1 }");
    run(&folder, "edit sound.gguf -o source.gguf --set theirs=1 --cast output.weight=F16").exits(0);
    for (flags, change) in [
        ("--set general.name=a=b", r#"key general.name: str "ggufix sample" -> str "a=b""#),
        ("--set llama.context_length=64", "u32 128 -> u32 64"),
        ("--set context_length:u32=64", "key context_length: (absent) -> u32 64"),
        ("--set llama.context_length:u64=64", "u32 128 -> u64 64"),
        ("--set new:[u8]=[1,2] --append new=3 --trim new=1", "key new: 3 items -> the first 1"),
        ("--set tokenizer.ggml.token_type[5]=3", "key tokenizer.ggml.token_type[5]: 1 -> 3"),
        ("--set-file new=text", r#"key new: (absent) -> str "two\nlines""#),
        ("--set-file llama.context_length=number", "u32 128 -> u32 64"),
        ("--remove general.n*", r#"key general.name: str "ggufix sample" -> (removed)"#),
        ("--rename general.name=title", "key name: general.name -> title"),
        ("--rename-prefix llama.=x.", "key name: llama.block_count -> x.block_count"),
        (r"--rename-pattern general\.(n.*)=$1", "key name: general.name -> name"),
        ("--copy-keys th* --source source.gguf", "key theirs: (absent) -> u32 1"),
        ("--chat-template {{x}}", r#"key tokenizer.chat_template: (absent) -> str "{{x}}""#),
        (r#"--chat-template [{"name":"rag","template":"y"}]"#, "key tokenizer.chat_template.rag"),
        ("--chat-template-file text", r#"key tokenizer.chat_template: (absent) -> str "two\nlines""#),
        ("--special-token eot=he", "key tokenizer.ggml.eot_token_id: (absent) -> u32 257"),
        ("--special-token-id pad=3", "key tokenizer.ggml.padding_token_id: (absent) -> u32 3"),
        ("--rename-tensor output.weight=head", "tensor name: output.weight -> head"),
        ("--rename-tensor-table table", "tensor name: output.weight -> head"),
        (r"--rename-tensor-pattern blk\.0\.(.*)=layer.$1", "blk.0.ffn_up.weight -> layer.ffn_up.weight"),
        ("--drop output*:2d", "tensor output.weight: F32 [32, 272] -> (removed)"),
        ("--cast *ffn_up*=q8_0", "F32 [32, 32] -> Q8_0 [32, 32]"),
        ("--reshape output_norm.weight=4,8", "F32 [32] -> F32 [4, 8]"),
        ("--graft *:F16 --source source.gguf", "F32 [32, 272] -> F16 [32, 272] from the source"),
        (r"--stack blk\.0\.attn_[qkv]\.weight=qkv", "-> F32 [32, 32, 3]"),
        ("--byte-order big", "byte order: little"),
        ("--recipe r.toml --set a.b=2", "key a.b: u32 1 -> u32 2"),
    ] {
        run(&folder, &format!("edit sound.gguf --force --allow-errors -o out.gguf {flags}"))
            .exits(0)
            .says(change)
            .says("verified");
        run(&folder, "diff sound.gguf out.gguf").exits(1);
    }
}

#[test]
fn a_mistake_in_a_flag_is_named_and_nothing_is_written() {
    let folder = Folder::new();
    for (flags, why) in [
        ("--force", "no edit was named"),
        ("--set general.name", "--set takes KEY[:TYPE]=VALUE"),
        ("--set context_length=32768", "did you mean llama.context_length?"),
        ("--set llama.context_lenght=32768", "did you mean llama.context_length?"),
        ("--set =1", "no name before"),
        ("--set a:u7=1", "u7 is not a type"),
        ("--set tokenizer.ggml.tokens[x]=1", "x is not an index"),
        ("--set-file a=absent", "cannot read absent"),
        ("--remove general.nmae", "did you mean general.name?"),
        ("--chat-template broken.gguf", "--chat-template-file reads one"),
        ("--special-token-id eos=x", "x is not an id"),
        ("--cast *=F33", "F33 is not a tensor type"),
        ("--reshape output.weight=a", "is not a shape"),
        ("--byte-order middle", "not little, big or native"),
        ("--graft *", "--source"),
    ] {
        run(&folder, &format!("edit sound.gguf -o out.gguf {flags}")).exits(2).complains(why);
    }
    assert_eq!(folder.names(), ["broken.gguf", "sound.gguf"]);
}

#[test]
fn an_edit_that_brings_in_an_error_needs_its_own_flag() {
    let folder = Folder::new();
    let sound = folder.read("sound.gguf");
    let edit = "edit sound.gguf --set llama.embedding_length=64";
    for target in ["--in-place", "--in-place --force", "-o broken.gguf --force"] {
        run(&folder, &format!("{edit} {target}")).exits(1).says("error[").complains("--allow-errors");
    }
    run(&folder, &format!("{edit} -o broken.gguf --allow-errors")).exits(2).complains("--force");
    assert_eq!(folder.read("sound.gguf"), sound);
    run(&folder, &format!("{edit} --in-place --allow-errors")).exits(0);
    run(&folder, "check sound.gguf").exits(1);
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new();
    folder.write("text", "version = 1\n[[edit]]\nset = { a = 1 }");
    run(&folder, "diff broken.gguf sound.gguf --patch patch").exits(1);
    for line in [
        "edit sound.gguf --set-file a=text -o text",
        "edit sound.gguf --recipe text -o text",
        "edit sound.gguf --chat-template-file text --allow-errors -o text",
        "edit sound.gguf --source broken.gguf --copy-keys general.* -o broken.gguf",
        "fix broken.gguf --dry-run --recipe-out broken.gguf",
        "diff broken.gguf sound.gguf --patch broken.gguf",
        "patch broken.gguf patch -o patch",
    ] {
        run(&folder, &format!("{line} --force")).exits(2).complains("is an input");
    }
}

#[test]
fn fix_edit_and_patch_work_in_place_and_are_undone_in_turn() {
    let folder = Folder::new();
    let (broken, sound) = (folder.read("broken.gguf"), folder.read("sound.gguf"));
    run(&folder, "edit sound.gguf -o named.gguf --set general.name=x").exits(0);
    run(&folder, "diff sound.gguf named.gguf --patch patch").exits(1).says("verified to rebuild 1 file");
    let names = folder.names();

    run(&folder, "fix broken.gguf --in-place --dry-run").exits(0).says("can be changed in place");
    assert_eq!((folder.names(), folder.read("broken.gguf")), (names.clone(), broken.clone()));
    run(&folder, "fix broken.gguf --in-place").exits(0).complains("written anew").says("ggufix undo broken.gguf");
    run(&folder, "fix broken.gguf --in-place").exits(0).says("left as it is");
    run(&folder, "patch broken.gguf patch --in-place").exits(0);
    run(&folder, "diff broken.gguf named.gguf").exits(0).says("identical");
    run(&folder, "patch broken.gguf patch --in-place").exits(2).complains("patched already");
    run(&folder, "edit broken.gguf --in-place --remove general.name --remove *bos_token_id")
        .exits(0)
        .says("ggufix.padding");
    run(&folder, "edit broken.gguf --dry-run --set general.name=y").exits(0).says("dry run");

    run(&folder, "undo broken.gguf").exits(0).says("2 earlier edits");
    run(&folder, "undo broken.gguf").exits(0);
    assert_eq!(folder.read("broken.gguf"), sound);
    run(&folder, "undo broken.gguf").exits(0);
    run(&folder, "undo broken.gguf").exits(2).complains("nothing to undo");
    assert_eq!((folder.names(), folder.read("broken.gguf")), (names.clone(), broken));

    run(&folder, "fix broken.gguf --in-place").exits(0);
    run(&folder, "undo broken.gguf --forget").exits(0).says("deleted broken.gguf.undo-1.old");
    assert_eq!((folder.names(), folder.read("broken.gguf")), (names, sound));
}

#[test]
fn every_command_notices_an_interrupted_edit() {
    let folder = Folder::new();
    let sound = folder.read("sound.gguf");
    folder.write("m.gguf", &sound);
    run(&folder, "diff m.gguf broken.gguf --patch patch").exits(1);
    run(&folder, "edit m.gguf --in-place --set llama.context_length=64").exits(0);
    std::fs::rename(folder.path("m.gguf.undo-1"), folder.path("m.gguf.undo-pending")).unwrap();
    // With a whole header, and with a torn one.
    for bytes in [folder.read("m.gguf"), [&[0; 512], &sound[512..]].concat()] {
        folder.write("m.gguf", &bytes);
        for line in [
            "show m.gguf",
            "show m.gguf --tensors",
            "get m.gguf general.name",
            "check m.gguf",
            "check sound.gguf --source m.gguf",
            "fix m.gguf -o out.gguf",
            "fix m.gguf --in-place",
            "edit m.gguf --in-place --force --set a=1",
            "edit sound.gguf -o out.gguf --source m.gguf --copy-keys *",
            "edit sound.gguf -o m.gguf --force --set a=1",
            "export m.gguf -o out.safetensors",
            "diff sound.gguf m.gguf",
            "patch m.gguf patch -o out.gguf",
            "split m.gguf -o out --max-tensors 1",
            "merge m.gguf -o out.gguf",
            "hash m.gguf",
            "undo m.gguf --forget",
        ] {
            let Run { code, stdout, stderr } = run(&folder, line);
            assert!(code != 0 || line.starts_with("show"), "{line}");
            assert!((stdout + &stderr).contains("ggufix undo m.gguf"), "{line}: {stderr}");
        }
        assert_eq!((folder.names().len(), folder.read("m.gguf")), (5, bytes));
    }
    run(&folder, "undo m.gguf").exits(0).says("the interrupted edit");
    assert_eq!(folder.read("m.gguf"), sound);
}

#[test]
fn a_repair_is_shipped_as_a_recipe_or_a_patch() {
    let folder = Folder::new();
    run(&folder, "fix broken.gguf --dry-run --recipe-out r.toml").exits(0).says("the recipe r.toml");
    run(&folder, "edit broken.gguf --recipe r.toml -o by-recipe.gguf").exits(0);
    run(&folder, "edit sound.gguf --recipe r.toml -o out.gguf").exits(2).complains("r.toml, line ");
    let diff = run(&folder, "diff broken.gguf sound.gguf --patch patch --json").exits(1).json();
    assert_eq!((&diff["identical_tensors"], &diff["patch_bytes"]), (&12.into(), &folder.read("patch").len().into()));
    run(&folder, "patch broken.gguf patch -o by-patch.gguf").exits(0).says("every byte");
    assert!(["by-recipe.gguf", "by-patch.gguf"].iter().all(|name| folder.read(name) == folder.read("sound.gguf")));
    run(&folder, "diff sound.gguf absent.gguf").exits(2);
    run(&folder, "diff sound.gguf r.toml").exits(2);
}

#[test]
fn a_set_is_split_edited_and_merged() {
    let folder = Folder::new();
    run(&folder, "split sound.gguf -o m --max-size 30k").exits(0).complains("above --max-size");
    run(&folder, "split sound.gguf -o s --max-tensors 6 --no-tensor-first-split")
        .exits(0)
        .says("s-00003-of-00003.gguf");
    run(&folder, "check s-00001-of-00003.gguf").exits(0);
    run(&folder, "edit s-00002-of-00003.gguf -o new.gguf --drop output.weight")
        .exits(0)
        .says("new-00003-of-00003.gguf");
    run(&folder, "check new-00001-of-00003.gguf").exits(0);
    run(&folder, "merge s-00001-of-00003.gguf -o new-00002-of-00003.gguf --force").exits(2).complains("is a shard");
    run(&folder, "merge sound.gguf -o out.gguf").exits(2).complains("not a set of shards");
    run(&folder, "merge s-00003-of-00003.gguf -o out.gguf").exits(0);
    assert_eq!(folder.read("out.gguf"), folder.read("sound.gguf"));
}

#[test]
fn hashes_are_printed_and_checked() {
    let folder = Folder::new();
    let printed = run(&folder, "hash --all --uuid sound.gguf").exits(0).stdout;
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!((lines.len(), &lines[0][..10], &lines[0][26..]), (40, "xxh64     ", "  sound.gguf:token_embd.weight"));
    assert_eq!(run(&folder, "hash --sha1 --no-layer sound.gguf").stdout.trim_end(), lines[37]);
    folder.write("manifest", &printed);
    run(&folder, "hash --check manifest sound.gguf").exits(0).says(&format!("{}  -  Ok", lines[38])).says("- Success");
    run(&folder, "hash -c manifest broken.gguf").exits(1).says("Missing Entry");
    run(&folder, "hash -c absent sound.gguf").exits(2);
    run(&folder, "edit sound.gguf --in-place --cast output.weight=F16").exits(0);
    run(&folder, "hash -c manifest sound.gguf").exits(1).says("output.weight  -  Mismatch").says("- Failure");
}

#[test]
fn a_tensor_is_printed_and_exported() {
    let folder = Folder::new();
    let get = "get sound.gguf --tensor output_norm.weight --from 1 --values 2";
    run(&folder, get).exits(0).says("F32 [32], 32 values").says("min -0.25").says("  [1] -0.248 -0.242\n");
    run(&folder, "get sound.gguf --tensor output_nrom.weight").exits(1).complains("did you mean output_norm.weight?");
    run(&folder, "export sound.gguf --tensors output_norm.* -o t.npy").exits(0).says("1 tensor");
    let stored =
        Model::open(folder.path("sound.gguf")).unwrap().tensor("output_norm.weight").unwrap().data().read_up_to(0, 128);
    assert!(folder.read("t.npy").ends_with(&stored.unwrap()));
    run(&folder, "export sound.gguf --tensors *:1d --type f16 -o t.safetensors").exits(0).says("3 tensors");
}

#[test]
fn a_value_is_saved_byte_for_byte_and_replaces_nothing() {
    let folder = Folder::new();
    folder.run(&["edit", "sound.gguf", "--set", "general.name=<｜a｜>\nb", "-o", "m.gguf"]).exits(0);
    run(&folder, "get m.gguf general.name -o name.txt").exits(0);
    assert_eq!(folder.read("name.txt"), "<｜a｜>\nb".as_bytes());
    run(&folder, "get m.gguf llama.block_count -o name.txt").exits(2).complains("--force");
    run(&folder, "get m.gguf llama.block_count -o name.txt --force").exits(0);
    assert_eq!(folder.read("name.txt"), b"1\n");
    run(&folder, "get m.gguf general.name -o m.gguf --force").exits(2).complains("is an input");
}

#[cfg(windows)]
#[test]
fn an_output_that_is_open_is_refused_before_any_shard_is_deleted() {
    let folder = Folder::new();
    run(&folder, "split sound.gguf -o s --max-tensors 6").exits(0);
    let (names, open) = (folder.names(), std::fs::File::open(folder.path("s-00002-of-00002.gguf")).unwrap());
    run(&folder, "split sound.gguf -o s --max-tensors 6 --force").exits(2).complains("a program has it open");
    assert_eq!(folder.names(), names);
    drop(open);
    run(&folder, "split sound.gguf -o s --max-tensors 6 --force").exits(0);
}

#[cfg(windows)]
#[test]
fn wildcards_find_models_and_leave_patterns_for_tensors_alone() {
    let folder = Folder::new();
    run(&folder, "check *.GGUF").exits(1).says("2 models");
    run(&folder, "s*").exits(0).says("llama.cpp: runs");
    run(&folder, "show s????.gguf --tensors *").exits(0).says("output_norm.weight");
}

#[test]
fn the_help_has_examples() {
    let folder = Folder::new();
    for command in ["get", "fix", "edit", "export", "undo", "diff", "patch", "split", "merge", "hash"] {
        folder.run(&[command, "--help"]).exits(0).says(&format!("Examples:\n  ggufix {command} "));
    }
}

#[test]
#[cfg(unix)]
fn a_set_may_have_more_shards_than_the_shell_allows_open_files() {
    let folder = Folder::new();
    run(&folder, "split sound.gguf -o s --max-tensors 1").exits(0);
    let script = r#"ulimit -Sn 10 && exec "$0" merge s-00001-of-00012.gguf -o out.gguf"#;
    let mut shell = std::process::Command::new("sh");
    Run::of(shell.args(["-c", script, env!("CARGO_BIN_EXE_ggufix")]).current_dir(folder.path(""))).exits(0);
    assert_eq!(folder.read("out.gguf"), folder.read("sound.gguf"));
}
