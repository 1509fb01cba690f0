//! The names of the files that an edit in place leaves beside a model.
//!
//! An undo file holds no path. Every name is derived from the model's, so a folder can be moved or copied.

use std::path::{Path, PathBuf};

use super::folder_of;
use crate::Result;
use crate::error::IoContext;
use crate::model::file_names::ShardName;

/// The start and the end of the name of a file that is being written, where a file cannot be without a name.
pub(crate) const TEMPORARY_PREFIX: &str = ".ggufix-";
pub(crate) const TEMPORARY_SUFFIX: &str = ".tmp";

/// Follows symbolic links, also to a file that an interrupted edit has moved aside.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    const MAX_LINKS: usize = 40;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { break };
        path = path.with_file_name("").join(target);
    }
    path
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
    let folder = folder_of(file);
    let prefix = beside(Path::new(file.file_name().unwrap_or_default()), "");
    let mut numbers = Vec::new();
    for entry in folder.read_dir().cannot("list", folder)? {
        let name = entry.cannot("list", folder)?.file_name();
        if let Some(rest) = name.as_encoded_bytes().strip_prefix(prefix.as_os_str().as_encoded_bytes()) {
            numbers.extend(String::from_utf8_lossy(rest).strip_suffix(ending).and_then(parse_number));
        }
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

/// A number as ggufix writes it, without a sign or leading zeros.
fn parse_number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|number: &u32| number.to_string() == digits)
}

/// The model that `path` belongs to, if it has the name of an undo file or of a file that an edit kept.
pub(crate) fn model_of(path: &Path) -> Option<PathBuf> {
    let is_replaced_file = path.extension().is_some_and(|ending| ending == "old" || ending == "new");
    let undo_file = if is_replaced_file { path.with_extension("") } else { path.to_owned() };
    let number = undo_file.extension()?.to_str()?.strip_prefix("undo-")?;
    (number == "pending" || parse_number(number).is_some()).then(|| undo_file.with_extension(""))
}

/// Whether `path` is named as the files are that ggufix is still writing. One stays behind if it is killed.
pub(crate) fn is_temporary(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(TEMPORARY_PREFIX) && name.ends_with(TEMPORARY_SUFFIX)
}
