//! Verdicts side by side, and names in Ollama's store.

use std::path::PathBuf;

use ggufix::format::{Array, TensorType};
use ggufix_testkit::Gguf;
use serde_json::json;

use crate::support::{Folder, Run};

const LIBRARY: &str = "registry.ollama.ai/library";

/// Makes a blob of `file` for each kind of layer, and a manifest for them. Returns the path of the last blob.
fn install(folder: &Folder, store: &str, name: &str, layers: &[(&str, &str)]) -> String {
    let (manifest, mut blob) = (folder.path(&format!("{store}/manifests/{name}")), String::new());
    std::fs::create_dir_all(manifest.parent().unwrap()).unwrap();
    std::fs::create_dir_all(folder.path(&format!("{store}/blobs"))).unwrap();
    let layer = |(kind, file): &(&str, &str)| {
        let hash = format!("{:064x}", file.len());
        blob = format!("{store}/blobs/sha256-{hash}");
        folder.write(&blob, folder.read(file));
        json!({ "mediaType": format!("application/vnd.ollama.image.{kind}"), "digest": format!("sha256:{hash}") })
    };
    std::fs::write(manifest, json!({ "layers": layers.iter().map(layer).collect::<Vec<_>>() }).to_string()).unwrap();
    blob
}

/// A folder whose `store` has the broken sample as `tiny:4b`, and the path of that blob.
fn with_store() -> (Folder, String) {
    let folder = Folder::new();
    let blob = install(&folder, "store", &format!("{LIBRARY}/tiny/4b"), &[("model", "broken.gguf")]);
    (folder, blob)
}

fn run(folder: &Folder, args: &[&str]) -> Run {
    Run::of(folder.command(args).env("OLLAMA_MODELS", folder.path("store")))
}

fn contents(path: PathBuf) -> Vec<(PathBuf, Vec<u8>)> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| contents(entry.unwrap().path())).collect(),
        Err(_) => vec![(path.clone(), std::fs::read(path).unwrap())],
    }
}

#[test]
fn a_name_stands_for_its_blob() {
    let (folder, _) = with_store();
    install(&folder, "store", "hf.co/me/Tiny-GGUF/latest", &[("model", "sound.gguf")]);
    for name in ["ollama://tiny:4b", "ollama://library/TINY:4B", "ollama://hf.co/me/tiny-gguf"] {
        run(&folder, &["get", name, "general.name"]).exits(0).says("ggufix sample");
    }
    assert_eq!(run(&folder, &["check", "ollama://tiny:4b", "--json"]).exits(1).json()["path"], "ollama://tiny:4b");
    run(&folder, &["fix", "ollama://tiny:4b", "-o", "out.gguf"]).exits(0);
    assert_eq!(folder.read("out.gguf"), folder.read("sound.gguf"));
}

#[test]
fn a_name_is_a_source_too_and_suggests_a_local_output() {
    let (folder, _) = with_store();
    run(&folder, &["check", "ollama://tiny:4b"]).says("next: ggufix fix ollama://tiny:4b -o tiny-4b.fixed.gguf");
    run(&folder, &["check", "sound.gguf", "--source", "ollama://tiny:4b"]).exits(0);
}

#[cfg(unix)]
#[test]
fn the_store_is_in_the_home_folder_unless_the_variable_names_another() {
    let (folder, _) = with_store();
    install(&folder, ".ollama/models", &format!("{LIBRARY}/other/latest"), &[("model", "sound.gguf")]);
    let show = |name, variable| {
        Run::of(folder.command(&["show", name]).env("HOME", folder.path("")).env("OLLAMA_MODELS", variable))
    };
    show("ollama://other", "").exits(0);
    show("ollama://tiny:4b", " \"store\" ").exits(0);
    show("ollama://other", "store").exits(2).complains("there is no model");
    show("ollama://other", "absent").exits(2).complains("set OLLAMA_MODELS");
}

#[test]
fn what_keeps_a_name_from_resolving_is_said() {
    let (folder, blob) = with_store();
    let fails = |name: &str, why: &str| drop(run(&folder, &["show", name]).exits(2).complains(why));
    fails("ollama://tiny:1b", "tiny:4b");
    fails("ollama://../tiny", "not an Ollama name");
    std::fs::remove_file(folder.path(&blob)).unwrap();
    fails("ollama://tiny:4b", "pull the model again");

    let outside = r#"{"layers":[{"mediaType":"application/vnd.ollama.image.model","digest":"../../sound.gguf"}]}"#;
    for (manifest, why) in
        [("{", "not an Ollama manifest"), (r#"{"layers":null}"#, "cloud"), (outside, "not a SHA-256")]
    {
        folder.write(&format!("store/manifests/{LIBRARY}/tiny/4b"), manifest);
        fails("ollama://tiny:4b", why);
    }
}

#[test]
fn the_store_is_never_written() {
    let (folder, blob) = with_store();
    let (before, manifest) = (contents(folder.path("store")), format!("store/manifests/{LIBRARY}/tiny/4b"));
    for model in ["ollama://tiny:4b", &blob] {
        run(&folder, &["fix", model, "--in-place"]).exits(2).complains("-o");
        run(&folder, &["undo", model]).exits(2);
    }
    for out in ["ollama://tiny:4b", &blob, &manifest, "store/blobs/new.gguf"] {
        run(&folder, &["fix", "broken.gguf", "-o", out, "--force"]).exits(2).complains("only reads");
    }
    assert_eq!(contents(folder.path("store")), before);
    run(&folder, &["fix", "ollama://tiny:4b", "-o", "store/blobs/../../out.gguf"]).exits(0);
}

#[test]
fn a_projector_in_a_layer_of_its_own_is_named() {
    let folder = Folder::new();
    let layers = [("model", "sound.gguf"), ("projector", "broken.gguf")];
    let projector = install(&folder, "store", &format!("{LIBRARY}/seeing/latest"), &layers);
    let hash = projector.rsplit('-').next().unwrap();
    run(&folder, &["check", "ollama://seeing"]).exits(0).says("note[ollama-layers]").says("--mmproj").says(hash);
}

/// A Wan model with a five-dimensional kernel and an array key, which stable-diffusion.cpp cannot read together.
fn tagged_video_model() -> Vec<u8> {
    let mut model = Gguf::default().key("general.architecture", "wan").key("tags", Array::from_iter([1, 2]));
    for layer in [
        "text_embedding.0",
        "text_embedding.2",
        "time_embedding.0",
        "time_embedding.2",
        "time_projection.1",
        "head.head",
    ] {
        model = model
            .tensor(&format!("{layer}.weight"), &[32, 32], TensorType::F32)
            .floats(&format!("{layer}.bias"), &[0.5; 32]);
    }
    model
        .tensor("head.modulation", &[32, 2, 1], TensorType::F32)
        .tensor("patch_embedding.weight", &[1, 1, 1, 2, 32], TensorType::F32)
        .floats("patch_embedding.bias", &[0.5; 32])
        .bytes()
}

#[test]
fn where_runtimes_disagree_the_user_chooses() {
    let folder = Folder::new();
    folder.write("wan.gguf", tagged_video_model());
    let verdicts = |file: &str| folder.run(&["check", file, "--json"]).json()["verdicts"].clone();
    assert_eq!(verdicts("wan.gguf"), json!({ "comfyui": "runs", "sd.cpp": "fails", "diffusers": "runs" }));

    folder.run(&["fix", "wan.gguf", "-o", "all.gguf"]).exits(1).says("choose: --for comfyui --for sd.cpp");
    folder.run(&["fix", "wan.gguf", "-o", "all.gguf", "--guess"]).exits(0);
    assert_eq!(verdicts("all.gguf"), json!({ "comfyui": "runs", "sd.cpp": "runs", "diffusers": "runs" }));

    folder.run(&["fix", "wan.gguf", "-o", "two.gguf", "--for", "comfyui", "--for", "sd.cpp"]).exits(0);
    assert_eq!(verdicts("two.gguf"), json!({ "comfyui": "runs", "sd.cpp": "runs", "diffusers": "fails" }));
}
