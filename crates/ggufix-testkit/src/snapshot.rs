//! Snapshots of what users read. After a change that is meant, `INSTA_UPDATE=always cargo test` writes them anew.

use std::path::{Path, PathBuf};

use ggufix::Finding;

use crate::as_on_unix;

/// The folder with the snapshots of the crate whose tests are running.
pub fn snapshot_folder() -> PathBuf {
    let root = std::env::var_os("CARGO_MANIFEST_DIR").expect("run the tests through Cargo");
    Path::new(&root).join("tests/snapshots")
}

/// Asserts that `text` is the content of the snapshot called `name`.
pub fn assert_snapshot(name: &str, text: &str) {
    // Snapshots are written on Unix. Windows is held to the same text, but for its own quotes and slashes.
    if cfg!(windows) {
        let snapshot = std::fs::read_to_string(snapshot_folder().join(format!("{name}.snap"))).unwrap();
        let (_, expected) = snapshot.split_once("\n---\n").unwrap();
        return assert_eq!(as_on_unix(text.trim()), as_on_unix(expected.trim()), "snapshot {name}");
    }
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path(snapshot_folder());
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// Asserts the text and the JSON of a finding, in the snapshot of its rule. `folder` holds the model.
pub fn assert_finding_snapshot(finding: &Finding, folder: &Path) {
    let json = serde_json::to_string_pretty(&ggufix::json::finding(finding)).unwrap();
    let text = as_on_unix(&format!("{finding}\n{json}")).replace(&as_on_unix(folder.to_str().unwrap()), "FOLDER");
    assert_snapshot(finding.rule, &text);
}
