//! The Hub's conventions.

use std::sync::Once;

use ggufix_testkit::hub::{Hub, commit_id, sha256};
use ggufix_testkit::server::Response;

use super::{MB, TOKEN, command, put, run, sound};
use crate::support::{Folder, Run};

const MODEL: &str = "hf://owner/repo/m.gguf";
const CACHE: &str = "hf/hub/models--owner--repo";

fn hub_with_sound_model() -> (Folder, Hub) {
    let folder = Folder::new();
    let hub = Hub::with([("m.gguf", folder.read("sound.gguf"))]);
    (folder, hub)
}

fn check_with(folder: &Folder, hub: &Hub, model: &str, variables: &[(&str, &str)]) -> Run {
    Run::of(command(folder, &hub.server, &["check", model]).envs(variables.iter().copied()))
}

#[test]
fn every_form_of_address_reaches_the_endpoint() {
    let folder = Folder::new();
    let hub = Hub::with([("a b/m.gguf", folder.read("broken.gguf"))]);
    hub.commit([("a b/m.gguf", folder.read("sound.gguf"))]);
    let old = commit_id(0);
    for (address, code) in [
        ("hf://owner/repo/a b/m.gguf".into(), 0),
        (format!("hf://owner/repo@{old}/a b/m.gguf"), 1),
        (hub.server.url("/owner/repo/blob/main/a%20b/m.gguf"), 0),
        (hub.server.url(&format!("/owner/repo/resolve/{old}/a%20b/m.gguf?download=true")), 1),
        (hub.server.url("/owner/repo?show_file_info=a%20b%2Fm.gguf"), 0),
        (hub.server.url("/owner/repo/tree/main/a%20b"), 0),
    ] {
        run(&folder, &hub.server, &["check", &address]).exits(code).says("llama.cpp: ");
    }
    run(&folder, &hub.server, &["get", "hf://owner/repo", "general.name"]).exits(2).complains("name one of its files");
    run(&folder, &hub.server, &["check", "hf://owner"]).exits(2).complains("hf://OWNER/REPO");
}

#[test]
fn the_first_request_pins_the_revision() {
    let folder = Folder::new();
    let shards = sound(&folder).set("m", 5);
    for address in [format!("hf://owner/repo/{}", shards[0].0), "hf://owner/repo".into()] {
        let hub = Hub::with(shards.clone());
        let (publisher, spoilt, once) = (hub.clone(), shards[1].0.clone(), Once::new());
        hub.server.meddle(move |_, usual| {
            once.call_once(|| publisher.commit([(&spoilt, b"junk".to_vec())]));
            usual
        });
        run(&folder, &hub.server, &["check", &address]).exits(0);
        assert!(hub.server.take_requests()[1..].iter().all(|request| request.target.contains(&commit_id(0))));
        run(&folder, &hub.server, &["check", &address]).exits(1);
    }
}

#[test]
fn a_source_is_a_repository_or_one_of_its_files_at_one_commit() {
    let folder = Folder::new();
    folder.write("bare.gguf", sound(&folder).without("tokenizer.ggml.merges").bytes());
    let merges = "#version: 0.2\nĠ t\nh e\nĠt he\ni n\nĠ a\nin g\n".as_bytes();
    let files =
        [("merges.txt", merges.into()), ("sub/merges.txt", merges.into()), ("m.gguf", folder.read("sound.gguf"))];
    let hub = Hub::with(files);
    for source in ["hf://owner/repo", "hf://owner/repo/merges.txt", "hf://owner/repo/sub", MODEL] {
        run(&folder, &hub.server, &["fix", "bare.gguf", "--source", source, "-o", "out.gguf", "--force"]).exits(0);
        assert!(hub.server.take_requests()[1..].iter().all(|request| request.target.contains(&commit_id(0))));
        folder.run(&["get", "out.gguf", "tokenizer.ggml.merges"]).says("in g");
    }
    run(&folder, &hub.server, &["check", "bare.gguf", "--source", "hf://owner/typo"]).exits(2).complains("not found");
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    let (folder, hub) = hub_with_sound_model();
    let sent_with = |model: &str, variables: &[(&str, &str)]| {
        let said = check_with(&folder, &hub, model, variables).exits(0);
        assert!(!(said.stdout + &said.stderr).contains(TOKEN));
        assert!(hub.storage.take_requests().iter().all(|request| request.header("authorization").is_none()));
        hub.server.take_requests().first().and_then(|request| request.header("authorization").map(String::from))
    };
    assert_eq!(sent_with(MODEL, &[]), None);
    put(&folder, "hf/token", "\u{feff}hf_saved\r\n");
    assert_eq!(sent_with(MODEL, &[("HF_TOKEN", "")]).unwrap(), "Bearer hf_saved");
    assert_eq!(sent_with(MODEL, &[("HF_TOKEN", TOKEN)]).unwrap(), format!("Bearer {TOKEN}"));
    assert_eq!(sent_with(MODEL, &[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")]), None);
    let elsewhere = hub.storage.url(&format!("/{}", sha256(&folder.read("sound.gguf"))));
    assert_eq!(sent_with(&elsewhere, &[("HF_TOKEN", TOKEN)]), None);

    let refused = check_with(&folder, &hub, MODEL, &[("HF_TOKEN", &format!("{TOKEN}\nx"))]).exits(2);
    assert!(!refused.complains("HF_TOKEN holds").stderr.contains(TOKEN));
}

#[test]
fn a_renamed_repository_gets_the_token_only_if_it_asks() {
    let (folder, hub) = hub_with_sound_model();
    for (is_private, tokens) in [(false, &[true, false][..]), (true, &[true, false, true])] {
        hub.server.meddle(move |request, usual| match request.target.strip_prefix("/owner/old") {
            Some(rest) => Response::new(307, "").with("Location", format!("/owner/repo{rest}")),
            None if is_private && request.header("authorization").is_none() => Response::new(401, ""),
            None => usual,
        });
        check_with(&folder, &hub, "hf://owner/old/m.gguf", &[("HF_TOKEN", TOKEN)]).exits(0);
        assert!(
            hub.server.take_requests().iter().map(|r| r.header("authorization").is_some()).eq(tokens.iter().copied())
        );
    }
}

#[test]
fn each_refusal_of_the_hub_is_named() {
    let (folder, hub) = hub_with_sound_model();
    let token = [("HF_TOKEN", TOKEN)];
    check_with(&folder, &hub, "hf://owner/typo/m.gguf", &[]).exits(2).complains("if it is private, set HF_TOKEN");
    check_with(&folder, &hub, "hf://owner/typo", &token).exits(2).complains("your token has no access");
    check_with(&folder, &hub, "hf://owner/repo@v9/m.gguf", &[]).exits(2).complains("no such revision");
    check_with(&folder, &hub, "hf://owner/repo/typo.gguf", &[]).exits(2).complains("not there");

    hub.server.meddle(|_, _| Response::new(401, "").with("X-Error-Code", "GatedRepo"));
    check_with(&folder, &hub, MODEL, &[]).exits(2).complains("is gated: accept the terms");
    check_with(&folder, &hub, MODEL, &token).exits(2).complains("gated, and your token has no access");
    hub.server.meddle(|_, _| Response::new(401, TOKEN).with("X-Error-Message", format!("Invalid credentials {TOKEN}")));
    assert!(!check_with(&folder, &hub, MODEL, &token).complains("does not accept your token").stderr.contains(TOKEN));
}

#[test]
fn an_expired_storage_address_is_renewed() {
    let folder = Folder::new();
    let hub = Hub::with([("m.gguf", sound(&folder).key("general.description", "x".repeat(MB).as_str()).bytes())]);
    hub.storage.meddle(|request, usual| if request.number == 1 { Response::new(403, "") } else { usual });
    check_with(&folder, &hub, MODEL, &[]).exits(0);
    assert_eq!(hub.server.take_requests().len(), 2);
}

#[test]
fn a_download_in_the_cache_is_used_while_it_is_current() {
    let (folder, hub) = hub_with_sound_model();
    put(&folder, &format!("{CACHE}/refs/main"), commit_id(0));
    put(&folder, &format!("{CACHE}/snapshots/{}/m.gguf", commit_id(0)), folder.read("sound.gguf"));
    check_with(&folder, &hub, MODEL, &[]).exits(0);
    assert_eq!((hub.server.take_requests().len(), hub.storage.take_requests().len()), (1, 0));

    hub.commit([("m.gguf", folder.read("broken.gguf"))]);
    check_with(&folder, &hub, MODEL, &[]).exits(1);
    hub.server.meddle(|_, _| Response::new(503, "").with("Retry-After", 0));
    check_with(&folder, &hub, MODEL, &[]).exits(2).complains("HF_HUB_OFFLINE=1 reads the copy");

    hub.server.take_requests();
    let offline = [("HF_HUB_OFFLINE", "yes")];
    check_with(&folder, &hub, &format!("hf://owner/repo@{}/m.gguf", commit_id(0)), &[]).exits(0);
    check_with(&folder, &hub, MODEL, &offline).exits(0);
    check_with(&folder, &hub, "hf://owner/repo", &offline).exits(0).says("1 model: 1 without a fault");
    for absent in ["hf://owner/repo/other.gguf", "hf://owner/repo@v1/m.gguf", "hf://owner/other"] {
        check_with(&folder, &hub, absent, &offline).exits(2).complains("HF_HUB_OFFLINE is set");
    }
    assert!(hub.server.take_requests().is_empty());
}

#[test]
fn nothing_that_the_hub_says_leads_out_of_the_cache() {
    let folder = Folder::new();
    let outside = "../../../../../sound.gguf";
    let hub = Hub::with([("sound.gguf", folder.read("broken.gguf")), (outside, folder.read("broken.gguf"))]);
    put(&folder, &format!("{CACHE}/snapshots/{}/README.md", commit_id(0)), "");
    run(&folder, &hub.server, &["check", "hf://owner/repo"]).exits(1).says("1 model: 1 with faults");

    let len = folder.read("sound.gguf").len();
    hub.commit([("sound.gguf", vec![b'x'; len])]);
    hub.server
        .meddle(|_, usual| usual.with("X-Repo-Commit", "../../../..").with("X-Linked-Etag", "../../../../sound.gguf"));
    put(&folder, &format!("{CACHE}/blobs/other"), "");
    run(&folder, &hub.server, &["check", "hf://owner/repo/sound.gguf"]).exits(1).says("not-gguf");
}
