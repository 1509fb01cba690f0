//! `update`: the result is the publisher's bytes, and little else moves.

use ggufix::format::TensorType;
use ggufix_testkit::hub::{Hub, sha256};
use ggufix_testkit::server::Response;

use super::{Gguf, MB, run, serving};
use crate::support::{Folder, Run};

const FROM: &str = "hf://owner/repo/m.gguf";
/// What the first request fetches, and a little for HTTP's own headers.
const HEADER_ONLY: usize = 270_000;

/// Twelve megabytes, nearly all in six tensors.
fn old() -> Gguf {
    let model = Gguf::default().key("general.architecture", "llama").weights("token_embd.weight", 2 * MB);
    (0..5).fold(model, |model, n| model.weights(&format!("norm{n}"), 9_004).weights(&format!("matrix{n}"), 2 * MB + 4))
}

fn corrected() -> Gguf {
    old().key("tokenizer.chat_template", "{{ messages }}")
}

/// Updates `local` to `published` from the Hub, asserts that the result is exact, and returns how many bytes moved.
#[track_caller]
fn moved(local: &[u8], published: &Gguf) -> (usize, Run) {
    let (folder, hub) = (Folder::new(), Hub::with([("m.gguf", published.bytes())]));
    folder.write("m.gguf", local);
    let run = run(&folder, &hub.server, &["update", "m.gguf", "--from", FROM, "-o", "new.gguf"]).exits(0);
    assert!(folder.read("new.gguf") == published.bytes() && folder.read("m.gguf") == local);
    assert_eq!(folder.names(), ["broken.gguf", "m.gguf", "new.gguf", "sound.gguf"]);
    (hub.take_sent(), run.says("\nproven: "))
}

#[track_caller]
fn assert_moves_under(most: usize, local: &[u8], published: &Gguf) -> Run {
    let (sent, run) = moved(local, published);
    assert!(sent < most, "{sent} bytes moved");
    run
}

#[test]
fn a_changed_header_moves_only_the_header() {
    assert_moves_under(HEADER_ONLY, &old().bytes(), &corrected()).says("chat_template").says("every tensor was kept");
}

#[test]
fn renamed_reordered_dropped_and_tied_tensors_are_not_fetched() {
    let mut new = corrected().without("matrix3");
    new.header.tensors.reverse();
    new.data.reverse();
    new.header.tensors[0].name = "renamed".into();
    let new = new.push("output.weight", &[MB as u64 / 2], TensorType::F32, old().data_of("token_embd.weight"));
    assert_moves_under(HEADER_ONLY + 5000, &old().bytes(), &new);
}

#[test]
fn new_and_changed_tensors_are_fetched() {
    assert_moves_under(MB + HEADER_ONLY, &old().bytes(), &corrected().weights("new", MB)).says("1 tensor: new");
    let mut new = corrected();
    new.data[4].reverse();
    assert_moves_under(5 * MB / 2, &old().bytes(), &new).says("1 tensor: matrix1");
}

#[test]
fn a_change_that_no_sample_shows_is_found_by_the_hash() {
    let local = old().bytes();
    assert_moves_under(MB, &local, &corrected().mended("norm4", 5000)).says("norm4");
    assert_moves_under(2 * MB, &local, &corrected().mended("token_embd.weight", 2 * MB - 9000));
    assert_moves_under(6 * MB, &local, &corrected().mended("matrix0", MB));
    let scattered = (0..5).fold(corrected(), |model, n| model.mended(&format!("matrix{n}"), 2 * MB - 5000));
    assert_moves_under(local.len() + MB / 2, &local, &scattered).says("5 tensors");
}

#[test]
fn a_cut_download_is_completed() {
    let whole = old().bytes();
    for len in [0, 3, 100, 7 * MB, whole.len() - 1] {
        assert_moves_under(whole.len() - len + 2 * HEADER_ONLY, &whole[..len], &old());
    }
    let mut with_hole = whole.clone();
    with_hole[5 * MB..6 * MB].fill(0);
    assert_moves_under(5 * MB / 2, &with_hole, &old());
}

#[test]
fn in_place_it_leaves_no_padding_and_can_be_undone() {
    let whole = corrected().bytes();
    let (folder, hub) = (Folder::new(), Hub::with([("m.gguf", whole.clone())]));
    let update = || run(&folder, &hub.server, &["update", "m.gguf", "--from", FROM, "--in-place"]).exits(0);
    for local in [old().bytes(), whole[..7 * MB].to_vec(), whole[..100].to_vec()] {
        folder.write("m.gguf", &local);
        update().says("ggufix undo m.gguf");
        assert!(folder.read("m.gguf") == whole);
        update().says("left as it is");
        folder.run(&["undo", "m.gguf"]).exits(0);
        assert!(folder.read("m.gguf") == local);
    }
}

#[test]
fn shards_are_proven_one_by_one_from_any_layout() {
    let shards = corrected().mended("norm3", 0).set("m", 4);
    let (folder, hub) = (Folder::new(), Hub::with(shards.clone()));
    let from = format!("hf://owner/repo/{}", shards[1].0);
    folder.write("one.gguf", old().bytes());
    run(&folder, &hub.server, &["update", "one.gguf", "--from", &from, "--in-place"])
        .exits(2)
        .complains("number of files");
    run(&folder, &hub.server, &["update", "one.gguf", "--from", &from, "-o", "m.gguf"])
        .exits(0)
        .says("1 tensor: norm3");
    assert!(shards.iter().all(|(name, bytes)| folder.read(name) == *bytes) && hub.take_sent() < MB);

    old().set("m", 4).iter().for_each(|(name, bytes)| folder.write(name, bytes));
    run(&folder, &hub.server, &["update", &shards[0].0, "--from", &from, "--in-place"]).exits(0);
    assert!(shards.iter().all(|(name, bytes)| folder.read(name) == *bytes));
}

#[test]
fn without_a_hash_the_result_is_unproven_and_replaces_nothing() {
    // The first change is in a sample, so all of its tensor is fetched.
    let new = corrected().mended("matrix2", 0).mended("matrix2", MB).bytes();
    let (folder, server) = (Folder::new(), serving(new.clone()));
    folder.write("m.gguf", old().bytes());
    let update = |flags: &[&str]| {
        run(&folder, &server, &[&["update", "m.gguf", "--from", &server.url("/m.gguf")], flags].concat())
    };
    for (flags, why) in [
        (&["--in-place"][..], "--sha256"),
        (&["--in-place", "--unproven"], "would be unproven"),
        (&["-o", "new.gguf"], "--unproven"),
    ] {
        update(flags).exits(2).complains(why);
        assert!(folder.read("m.gguf") == old().bytes() && server.take_sent() < HEADER_ONLY);
    }
    assert!(!update(&["-o", "new.gguf", "--unproven"]).exits(0).says("unproven: ").stdout.contains("verified"));
    assert!(folder.read("new.gguf") == new && server.take_sent() < 5 * MB / 2);
}

#[test]
fn a_failure_writes_nothing() {
    let (folder, hub) = (Folder::new(), Hub::with([("m.gguf", corrected().weights("new", MB).bytes())]));
    folder.write("m.gguf", old().bytes());
    let update = || run(&folder, &hub.server, &["update", "m.gguf", "--from", FROM, "--in-place"]).exits(2);
    hub.storage.meddle(|request, usual| if request.number > 2 { Response::new(400, "") } else { usual });
    update().complains("400");
    hub.storage.meddle(|_, usual| usual);
    hub.server.meddle(|_, usual| usual.with("X-Linked-Etag", "ab".repeat(32)));
    update().complains("does not have the expected SHA-256");
    assert!(folder.read("m.gguf") == old().bytes());
    assert_eq!(folder.names(), ["broken.gguf", "m.gguf", "sound.gguf"]);
}

#[test]
fn what_would_be_refused_is_refused_before_weights_move() {
    let new = corrected().weights("new", MB).bytes();
    let (folder, hub) = (Folder::new(), Hub::with([("cut.gguf", new[..MB].to_vec()), ("m.gguf", new)]));
    folder.write("m.gguf", old().bytes());
    folder.write("notes.txt", "mine");
    let update = |args: &[&str]| {
        let run = run(&folder, &hub.server, &[&["update"], args].concat());
        assert!(hub.take_sent() < HEADER_ONLY);
        run
    };
    update(&["m.gguf", "--from", FROM, "--dry-run"]).exits(0).says("at least 1.0 MB would be fetched");
    update(&["m.gguf", "--from", FROM, "-o", "sound.gguf"]).exits(2).complains("exists already");
    update(&["m.gguf", "--from", FROM, "-o", "m.gguf", "--force"]).exits(2).complains("is an input");
    update(&["notes.txt", "--from", FROM, "--in-place"]).exits(2).complains("not a GGUF file");
    update(&["m.gguf", "--from", "hf://owner/repo/cut.gguf", "--in-place"]).exits(2).complains("not a whole model");
    update(&["m.gguf", "--from", "sound.gguf", "--in-place"]).exits(2).complains("address");
}

#[test]
fn a_given_hash_finds_a_change_between_the_samples() {
    let new = corrected().mended("matrix2", MB).bytes();
    let (folder, server) = (Folder::new(), serving(new.clone()));
    folder.write("m.gguf", old().bytes());
    let address = server.url("/m.gguf");
    let update =
        |hash: &str| run(&folder, &server, &["update", "m.gguf", "--from", &address, "--in-place", "--sha256", hash]);
    update("abc").exits(2).complains("64 hexadecimal digits");
    update(&sha256(b"other")).exits(2).complains("does not have the expected SHA-256");
    assert!(folder.read("m.gguf") == old().bytes());
    update(&sha256(&new).to_uppercase()).exits(0).says("the SHA-256 that you gave");
    assert!(folder.read("m.gguf") == new);

    let hub = Hub::with([("m.gguf", new)]);
    let contradicting = ["update", "m.gguf", "--from", FROM, "--dry-run", "--sha256", &sha256(b"other")];
    run(&folder, &hub.server, &contradicting).exits(2).complains("its published SHA-256 is");
}

#[test]
fn another_model_is_refused_even_with_the_same_names_and_constants() {
    let constants = |model: Gguf| model.floats("ones", &[1.0; 512]).floats("rope_freqs.weight", &[1.0, 8.0]);
    let mut same_design = old();
    same_design.data.iter_mut().for_each(|data| data.reverse());
    for other in [same_design, Gguf::default().weights("other", MB)] {
        let (folder, hub) = (Folder::new(), Hub::with([("m.gguf", constants(other).bytes())]));
        let local = constants(old()).bytes();
        folder.write("m.gguf", &local);
        let update = ["update", "m.gguf", "--from", FROM, "--in-place"];
        run(&folder, &hub.server, &update).exits(2).complains("shares no tensor with m.gguf");
        assert!(folder.read("m.gguf") == local && hub.take_sent() < MB / 2);
    }
}
