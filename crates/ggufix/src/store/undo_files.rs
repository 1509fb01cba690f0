//! The names of all that an edit in place leaves beside a model.
//!
//! An undo file holds no path. Every name is derived from the model's, so a folder can be moved or copied.

use std::path::{Path, PathBuf};

use super::folder_of;
use crate::Result;
use crate::error::IoContext;
use crate::model::file_names::ShardName;

/// Follows symbolic links, also to a file that an interrupted edit has moved aside.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let follow = |path: &PathBuf| Some(path.with_file_name("").join(path.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MAX_LINKS).last().unwrap_or_default()
}

fn beside(file: &Path, ending: impl std::fmt::Display) -> PathBuf {
    let mut name = file.as_os_str().to_owned();
    name.push(format!(".undo-{ending}"));
    name.into()
}

/// The undo file of a finished edit.
pub(crate) fn finished(first: &Path, number: u32) -> PathBuf {
    beside(first, number)
}

/// The name of the undo file while an edit, or its undoing, is under way.
pub(crate) fn pending(first: &Path) -> PathBuf {
    beside(first, "pending")
}

/// A file that an edit replaced.
pub(crate) fn kept(file: &Path, number: u32) -> PathBuf {
    beside(file, format_args!("{number}.old"))
}

/// Its replacement, just before that gets the model's name.
pub(crate) fn staged(file: &Path, number: u32) -> PathBuf {
    beside(file, format_args!("{number}.new"))
}

pub(crate) fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The numbers N for which `FILE.undo-N` and then `ending` exists, in rising order.
pub(crate) fn numbers(file: &Path, ending: &str) -> Result<Vec<u32>> {
    let (folder, prefix) = (folder_of(file), beside(Path::new(file.file_name().unwrap_or_default()), ""));
    let mut numbers = Vec::new();
    for entry in folder.read_dir().cannot("list", folder)? {
        let name = entry.cannot("list", folder)?.file_name();
        let rest = name.as_encoded_bytes().strip_prefix(prefix.as_os_str().as_encoded_bytes());
        let digits = rest.and_then(|rest| str::from_utf8(rest).ok()?.strip_suffix(ending));
        numbers.extend(digits.and_then(|digits| digits.parse().ok().filter(|n: &u32| n.to_string() == digits)));
    }
    numbers.sort_unstable();
    Ok(numbers)
}

/// The files that an edit of `path` may have changed, judging by names alone, since headers may be half written.
pub(crate) fn files_of(path: &Path) -> Vec<PathBuf> {
    let own = resolve(path);
    // A whole model may have the name of a later shard. Then it has undo files of its own.
    let has_undo = || exists(&pending(&own)) || numbers(&own, "").is_ok_and(|numbers| !numbers.is_empty());
    match ShardName::parse(path).filter(|name| name.index == 0 || !has_undo()) {
        Some(name) => (0..name.count).map(|index| resolve(&name.sibling(index))).collect(),
        None => vec![own],
    }
}

/// Whether an edit of the model at `path` has begun and not ended.
pub(crate) fn interrupted(path: &Path) -> bool {
    let first = ShardName::parse(path).map(|name| name.sibling(0));
    [path].into_iter().chain(first.as_deref()).any(|path| exists(&pending(&resolve(path))))
}
