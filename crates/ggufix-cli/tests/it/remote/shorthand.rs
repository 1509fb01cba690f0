//! Tags such as `:Q4_K_M`, buckets, and the Hub's rate limit.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use ggufix_testkit::hub::Hub;
use ggufix_testkit::server::Response;

use super::{run, sound};
use crate::support::Folder;

fn hub_with_quantizations() -> (Folder, Hub) {
    let folder = Folder::new();
    let named = |name: &str| sound(&folder).key("general.name", name);
    let mut files = named("eight").set("Q8_0/m-Q8_0", 5);
    files.push(("a-mmproj-Q4_K_M.gguf".into(), named("projector").bytes()));
    files.push(("m-Q4_K_M.gguf".into(), named("four").bytes()));
    let hub = Hub::with(files);
    (folder, hub)
}

#[test]
fn a_tag_names_a_model_for_every_command() {
    let (folder, hub) = hub_with_quantizations();
    let ggufix = |args: &[&str]| run(&folder, &hub.server, args);
    for (address, name) in [
        ("hf://owner/repo:Q4_K_M", "four"),
        ("hf://owner/repo:latest", "four"),
        ("hf://owner/repo@main:q8_0", "eight"),
        ("https://hf.co/owner/repo:m-Q4_K_M.gguf", "four"),
    ] {
        assert_eq!(ggufix(&["get", address, "general.name"]).exits(0).stdout, name);
    }
    let checked = ggufix(&["check", "hf://owner/repo:Q8_0", "--json"]).exits(0).json();
    assert_eq!(checked["path"], "hf://owner/repo/Q8_0/m-Q8_0-00001-of-00003.gguf");
    ggufix(&["update", "sound.gguf", "--from", "hf://owner/repo:Q4_K_M", "-o", "new.gguf"]).exits(0).says("proven");
    ggufix(&["show", "hf://owner/repo:Q5_K_M"]).exits(2).complains("no model has the tag Q5_K_M").complains("m-Q4_K_M");

    ggufix(&["edit", "hf://owner/repo", "-o", "copy", "--set", "general.name=copy"]).exits(0);
    assert_eq!(ggufix(&["get", "copy/Q8_0/m-Q8_0-00001-of-00003.gguf", "general.name"]).stdout, "copy");
}

#[test]
fn a_name_without_a_scheme_gets_a_hint_and_makes_no_request() {
    let (folder, hub) = hub_with_quantizations();
    for (typed, meant) in [
        ("owner/repo:Q4_K_M", "hf://owner/repo:Q4_K_M"),
        ("hf.co/owner/repo", "hf://owner/repo"),
        ("gemma3:4b", "ollama://gemma3:4b"),
    ] {
        run(&folder, &hub.server, &["check", typed]).exits(2).complains(&format!("write {meant}"));
        run(&folder, &hub.server, &[typed]).exits(2).complains(meant);
    }
    std::fs::create_dir(folder.path("models")).unwrap();
    assert!(!run(&folder, &hub.server, &["check", "models/typo"]).exits(2).stderr.contains("hf://"));
    assert!(hub.server.take_requests().is_empty());
}

#[test]
fn a_bucket_is_read_without_revisions_and_publishes_no_hash() {
    let (folder, hub) = hub_with_quantizations();
    let ggufix = |args: &[&str]| run(&folder, &hub.server, args);
    let model = "hf://buckets/owner/bucket/m-Q4_K_M.gguf";
    assert_eq!(ggufix(&["get", model, "general.name"]).exits(0).stdout, "four");
    ggufix(&["show", "hf://buckets/owner/bucket"]).exits(0).says("3 models");
    ggufix(&["show", "hf://buckets/owner/bucket/Q8_0"]).exits(0).says("1 model");
    ggufix(&["update", "sound.gguf", "--from", model, "-o", "new.gguf"]).exits(2).complains("--sha256");
    ggufix(&["check", "hf://buckets/owner/typo/m.gguf"]).exits(2).complains("the bucket is not found");
    ggufix(&["check", "hf://buckets/owner/bucket@v1/m.gguf"]).exits(2).complains("a bucket is not a repository");
}

#[test]
fn the_rate_limit_is_waited_out_and_announced_once() {
    let (folder, hub) = hub_with_quantizations();
    let reset = Mutex::new(None);
    hub.server.meddle(move |request, usual| {
        if request.target.starts_with("/api/") {
            return usual;
        }
        let reset = *reset.lock().unwrap().get_or_insert_with(|| Instant::now() + Duration::from_millis(1500));
        if Instant::now() >= reset {
            return usual;
        }
        Response::new(429, "").with("RateLimit", "\"resolvers\";r=0;t=1")
    });
    let shown = run(&folder, &hub.server, &["show", "hf://owner/repo"]).exits(0).says("3 models");
    assert!(shown.complains("waiting 2 s").stderr.matches("waiting").count() < 3);
}
