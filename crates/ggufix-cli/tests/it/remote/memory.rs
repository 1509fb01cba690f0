//! `memory` on a file, a folder and a repository.

use ggufix::format::TensorType;
use ggufix_testkit::hub::Hub;
use ggufix_testkit::{Gguf, assert_snapshot};

use super::{put, run};
use crate::support::Folder;

/// Two quantizations, and a projector.
fn release() -> Vec<(&'static str, Vec<u8>)> {
    let with_weights = |ty| Gguf::sound_as("llama", ty).bytes();
    let projector = Gguf::sound().key("general.architecture", "clip").bytes();
    vec![
        ("m-F32.gguf", with_weights(TensorType::F32)),
        ("m-Q8_0.gguf", with_weights(TensorType::Q8_0)),
        ("mmproj.gguf", projector),
    ]
}

#[test]
fn the_text_and_the_exit_codes_are_pinned() {
    let folder = Folder::new();
    release().iter().for_each(|(name, bytes)| put(&folder, &format!("up/{name}"), bytes));
    let mut transcript = String::new();
    for line in [
        "memory sound.gguf --context 32k",
        "memory sound.gguf up/mmproj.gguf -c 1M --gpu 2GB --cache-type Q8_0",
        "memory up --gpu 8G",
        "memory sound.gguf --gpu 8",
        "memory sound.gguf --for comfyui",
    ] {
        let run = folder.run(&line.split(' ').collect::<Vec<_>>());
        transcript += &format!("$ ggufix {line}\n{}{}[exit {}]\n\n", run.stdout, run.stderr, run.code);
    }
    assert_snapshot("memory", &transcript.replace('\\', "/"));
}

#[test]
fn the_largest_that_fits_is_marked_in_a_repository() {
    let folder = Folder::new();
    let hub = Hub::with(release());
    let rows = |gpu: u64| -> Vec<serde_json::Value> {
        let flags = ["memory", "hf://owner/repo", "--json", "-c", "256", "--margin", "0", "--gpu", &format!("{gpu}B")];
        let run = run(&folder, &hub.server, &flags);
        run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let marks =
        |rows: &[serde_json::Value]| rows.iter().map(|row| row["largest_that_fits"] == true).collect::<Vec<_>>();
    let roomy = rows(1 << 30);
    assert_eq!(marks(&roomy), [true, false]);
    assert_eq!(marks(&rows(roomy[0]["fit"]["on_gpu"].as_u64().unwrap() - 1)), [false, true]);
}
