//! Addresses on any server: what is read, and how many bytes move.

use ggufix_testkit::server::{Response, Server};

use super::{MB, budget, command, run, serving, sound};
use crate::support::{Folder, Run};

#[test]
fn a_remote_file_is_judged_and_repaired_as_a_local_one() {
    let folder = Folder::new();
    let server = serving(folder.read("broken.gguf"));
    let url = server.url("/my%20files/broken.gguf");
    let remote = run(&folder, &server, &["check", &url, "--json", "--deep"]).exits(1).json();
    let local = folder.run(&["check", "broken.gguf", "--json", "--deep"]).json();
    assert_eq!((&remote["findings"], remote["path"].as_str()), (&local["findings"], Some(url.as_str())));

    run(&folder, &server, &["check", &url]).says(" -o broken.fixed.gguf");
    run(&folder, &server, &["get", &url, "general.architecture"]).exits(0).says("llama");
    run(&folder, &server, &["fix", &url, "-o", "fixed.gguf"]).exits(0);
    assert!(folder.read("fixed.gguf") == folder.read("sound.gguf"));
    run(&folder, &server, &["fix", &url, "--in-place"]).exits(2).complains("-o");
}

#[test]
fn checking_a_header_moves_at_most_twice_its_size_and_two_megabytes() {
    let folder = Folder::new();
    let model = sound(&folder).weights("large", 24 * MB);
    for filler in [0, 530_000, 4_200_000] {
        let model = model.clone().key("general.description", "x".repeat(filler).as_str());
        let server = serving(model.bytes());
        run(&folder, &server, &["check", &server.url("/m.gguf")]).says("llama.cpp: ");
        let (sent, requests) = (server.take_sent(), server.take_requests().len());
        assert!(sent <= budget(&model) && requests <= 8, "{sent} bytes in {requests} requests");
    }
}

#[test]
fn copies_of_a_tensor_are_compared_in_full_only_for_a_repair_or_on_request() {
    let folder = Folder::new();
    let model = sound(&folder).weights("twice", 4 * MB).weights("twice", 4 * MB).mended("twice", 3 * MB);
    let server = serving(model.bytes());
    let url = server.url("/m.gguf");
    run(&folder, &server, &["check", &url]).exits(1).says("duplicate-tensor").says("begin with the same bytes");
    assert!(server.take_sent() <= budget(&model));
    run(&folder, &server, &["check", &url, "--deep"]).exits(1).says("differ in their data");
    run(&folder, &server, &["fix", &url, "-o", "m.gguf"]).exits(1).says("differ in their data");
}

#[test]
fn the_same_budget_holds_for_a_set_of_many_shards() {
    let folder = Folder::new();
    let model = (0..40).fold(sound(&folder), |model, n| model.weights(&format!("t{n}"), 300_000));
    let shards = model.set("/m", 1);
    let first = shards[0].0.clone();
    // The query of the address goes with every shard.
    let server =
        Server::start(move |request| match shards.iter().find(|(name, _)| request.target == format!("{name}?key=1")) {
            Some((_, bytes)) => Response::file(request, bytes, "v1"),
            None => Response::new(404, ""),
        });
    let url = server.url(&first) + "?key=1";
    assert_eq!(run(&folder, &server, &["show", &url, "--json"]).json()["tensor_count"], model.data.len());
    server.take_sent();
    run(&folder, &server, &["check", &url]).says("llama.cpp: ");
    assert!(server.take_sent() <= budget(&model));

    server.meddle(|request, usual| if request.target.contains("00007-of") { Response::new(404, "") } else { usual });
    run(&folder, &server, &["check", &url]).exits(1).says("missing-shard").says("m-00007-of");
}

#[test]
fn a_copy_fetches_the_weights_once_and_in_few_requests() {
    let folder = Folder::new();
    let bytes = (0..8).fold(sound(&folder), |model, n| model.weights(&format!("t{n}"), 8 * MB)).bytes();
    let server = serving(bytes.clone());
    run(&folder, &server, &["edit", &server.url("/m.gguf"), "--cast", "t0=F32", "-o", "m.gguf"]).exits(0);
    assert!(folder.read("m.gguf") == bytes);
    let (sent, requests) = (server.take_sent(), server.take_requests().len());
    assert!(sent < bytes.len() * 11 / 10 && requests < 40, "{sent} bytes in {requests} requests");
}

#[test]
fn credentials_and_queries_reach_their_server_and_nothing_else() {
    let folder = Folder::new();
    let storage = serving(folder.read("broken.gguf"));
    let location = storage.url("/blob?key=secret3");
    let server = Server::start(move |_| Response::new(302, "").with("Location", &location));
    let url = server.url("/m.gguf?key=secret1").replace("//", "//me:secret%32@");
    let shows_no_secret = |args: &[&str]| {
        let Run { stdout, stderr, .. } = run(&folder, &server, args);
        let said = stdout + &stderr;
        assert!(said.contains("/m.gguf") && !said.contains("secret"), "{said}");
    };
    shows_no_secret(&["check", &url]);
    shows_no_secret(&["check", &url, "--json"]);
    shows_no_secret(&["check", "broken.gguf", "--source", &url]);
    shows_no_secret(&["show", &url, "--json"]);
    shows_no_secret(&["fix", &url, "--dry-run", "--json"]);
    shows_no_secret(&["fix", &url, "--in-place"]);
    shows_no_secret(&["undo", &url]);
    let first = &server.take_requests()[0];
    assert_eq!(
        (&*first.target, first.header("authorization")),
        ("/m.gguf?key=secret1", Some("Basic bWU6c2VjcmV0Mg=="))
    );
    assert!(storage.take_requests().iter().all(|request| request.header("authorization").is_none()));

    storage.meddle(|request, _| Response::new(403, request.target.clone()));
    shows_no_secret(&["check", &url]);
    shows_no_secret(&["check", "broken.gguf", "--source", &url]);
}

#[test]
fn no_address_in_a_model_is_contacted() {
    let (folder, other) = (Folder::new(), serving(Vec::new()));
    let keys = ["general.url", "general.source.url", "general.base_model.0.repo_url"];
    let model = keys.iter().fold(sound(&folder), |model, key| model.key(key, other.url("/owner/repo").as_str()));
    let model = model.key("general.source.huggingface.repository", "owner/repo");
    let server = serving(model.bytes());
    run(&folder, &other, &["check", "--deep", &server.url("/m.gguf")]).says("llama.cpp: ");
    assert!(other.take_requests().is_empty());
}

#[test]
fn the_proxy_of_the_scheme_is_used_unless_the_host_is_exempt() {
    let folder = Folder::new();
    let (server, proxy) = (serving(folder.read("sound.gguf")), serving(folder.read("sound.gguf")));
    let check = |variables: &[(&str, &str)]| {
        let mut command = command(&folder, &server, &["check", &server.url("/m.gguf")]);
        Run::of(command.env_remove("NO_PROXY").envs(variables.iter().copied()))
    };
    check(&[("http_proxy", &proxy.url(""))]).exits(0);
    assert_eq!(proxy.take_requests()[0].method, "CONNECT");
    assert!(server.take_requests().is_empty());

    check(&[("http_proxy", &proxy.url("")), ("no_proxy", "localhost, 127.0.0.1")]).exits(0);
    check(&[("HTTPS_PROXY", &proxy.url("")), ("ALL_PROXY", "")]).exits(0);
    let refused = check(&[("ALL_PROXY", &proxy.url("").replace("http://", "socks5://me:secret@"))]).exits(2);
    assert!(!refused.complains("SOCKS is not supported").stderr.contains("secret"));
    assert!(proxy.take_requests().is_empty());
}
