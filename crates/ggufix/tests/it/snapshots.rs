//! Each rule has a snapshot of its text and its JSON. `Case::pinned` records it.

use std::collections::BTreeSet;

use ggufix::Rule;
use ggufix_testkit::snapshot_folder;

#[test]
fn there_is_one_snapshot_for_each_rule() {
    let files = snapshot_folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pinned: BTreeSet<String> = files.filter_map(|name| Some(name.strip_suffix(".snap")?.to_owned())).collect();
    let rules: BTreeSet<String> = Rule::all().map(|rule| rule.name().to_owned()).collect();
    assert_eq!(Vec::from_iter(rules.difference(&pinned)), [""; 0], "these rules need a test with `pinned()`");
    assert_eq!(Vec::from_iter(pinned.difference(&rules)), [""; 0], "these snapshots belong to no rule");
}
