//! Servers that fail, stall, break off or change their file.

use ggufix_testkit::server::{Request, Response, Server};

use super::{MB, command, run, serving, sound};
use crate::support::{Folder, Run};

/// Checks a model whose header takes several requests, on a server whose responses pass through `meddle`.
fn check_with(meddle: impl Fn(&Request, Response) -> Response + Send + Sync + 'static) -> (Run, Server) {
    let folder = Folder::new();
    let server = serving(sound(&folder).key("general.description", "x".repeat(MB).as_str()).bytes());
    server.meddle(meddle);
    (Run::of(command(&folder, &server, &["check", &server.url("/m.gguf")]).env("HF_HUB_DOWNLOAD_TIMEOUT", "2")), server)
}

#[test]
fn a_busy_or_failing_server_is_asked_again() {
    let (run, _) = check_with(|request, usual| match request.number {
        0 => Response::new(429, "").with("Retry-After", 0),
        1 => Response::new(503, ""),
        3 => Response::new(500, ""),
        _ => usual,
    });
    run.exits(0);
}

#[test]
fn retrying_has_an_end() {
    let (run, server) = check_with(|_, _| Response::new(502, "").with("Retry-After", 0));
    run.exits(2).complains("502 Bad Gateway; gave up after 6 tries");
    assert_eq!(server.take_requests().len(), 6);

    let (run, server) = check_with(|_, _| Response::new(429, "").with("RateLimit", "\"resolvers\";r=0;t=3599"));
    run.exits(2).complains("asks to wait 3600 s");
    assert_eq!(server.take_requests().len(), 1);
}

#[test]
fn a_broken_body_is_resumed_where_it_broke() {
    let (run, server) = check_with(|_, usual| Response { cut_after: Some(50_000), ..usual });
    run.exits(0);
    assert_eq!(server.take_requests()[1].range().unwrap().0, 50_000);
    assert!(server.take_sent() < MB * 12 / 10);
}

#[test]
fn a_silent_server_times_out() {
    let once = |request: &Request, usual| Response { silent_after: (request.number == 1).then_some(9), ..usual };
    check_with(once).0.exits(0);
    check_with(|_, usual| Response { silent_after: Some(0), ..usual }).0.exits(2).complains("timed out");
}

#[test]
fn a_server_without_ranges_is_named() {
    let folder = Folder::new();
    let bytes = sound(&folder).weights("large", MB).bytes();
    let (run, _) = check_with(move |_, _| Response::new(200, bytes.clone()));
    run.exits(2).complains("does not support range requests");
    let (run, _) = check_with(|_, _| Response::new(200, " ".repeat(MB)).with("Content-Type", "text/html"));
    run.exits(2).complains("a web page");
}

#[test]
fn a_file_that_changes_midway_is_named() {
    let changes: [fn(Response) -> Response; 3] = [
        |usual| usual.with("ETag", "\"v2\""),
        |usual| usual.with("Content-Range", "bytes 262144-524287/9000000"),
        |_| Response::new(404, ""),
    ];
    for change in changes {
        let (run, _) = check_with(move |request, usual| if request.number > 0 { change(usual) } else { usual });
        assert_eq!(run.exits(2).complains("changed on the server").stdout, "");
    }
}

#[test]
fn bytes_other_than_those_asked_for_are_never_used() {
    check_with(|_, usual| usual.with("Content-Range", "bytes 5-99/2000000")).0.exits(2).complains("another range");
    check_with(|_, usual| usual.with("Content-Range", "bytes 0-99/*")).0.exits(2).complains("how long");
    check_with(|_, usual| usual.with("Content-Encoding", "gzip")).0.exits(2).complains("compressed");
}

#[test]
fn refusals_are_named_and_not_repeated() {
    for (status, cause) in [(404, "not there"), (403, "access is denied"), (400, "400 Bad Request")] {
        let (run, server) = check_with(move |_, _| Response::new(status, ""));
        run.exits(2).complains(cause);
        assert_eq!(server.take_requests().len(), 1);
    }
    check_with(|_, _| Response::new(302, "").with("Location", "again")).0.exits(2).complains("redirects more than");
}

#[test]
fn an_empty_or_cut_file_is_a_finding() {
    let folder = Folder::new();
    for (len, rule) in [(0, "not-gguf"), (40_000, "truncated")] {
        let server = serving(folder.read("sound.gguf")[..len].to_vec());
        run(&folder, &server, &["check", &server.url("/m.gguf")]).exits(1).says(rule);
    }
}
