//! How the files of a set are named. Siblings are always derived from the path given, never from a file's contents.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The most files in a set: `split.count` has 16 bits.
pub(crate) const MAX_FILES: usize = u16::MAX as usize;

/// A number of files, or the number of one of them.
fn file_number(digits: &str) -> Option<usize> {
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok().filter(|number| (1..=MAX_FILES).contains(number))
}

/// `path` without the last `len` bytes of its file name, which are ASCII. The rest of the name may be in any encoding.
fn without_ending(path: &Path, len: usize) -> PathBuf {
    let name = path.file_name().unwrap_or_default();
    path.with_file_name(start_of(name, len))
}

#[cfg(unix)]
fn start_of(name: &OsStr, ending_len: usize) -> OsString {
    use std::os::unix::ffi::OsStrExt;
    OsStr::from_bytes(&name.as_bytes()[..name.len() - ending_len]).into()
}

#[cfg(windows)]
fn start_of(name: &OsStr, ending_len: usize) -> OsString {
    use std::os::windows::ffi::{OsStrExt, OsStringExt};
    let units: Vec<u16> = name.encode_wide().collect();
    OsString::from_wide(&units[..units.len() - ending_len])
}

#[cfg(not(any(unix, windows)))]
fn start_of(name: &OsStr, ending_len: usize) -> OsString {
    let name = name.to_string_lossy();
    name[..name.len() - ending_len].into()
}

fn with_ending(path: &Path, ending: String) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// A name of the form `PREFIX-00002-of-00003.gguf`, which is how llama.cpp finds shards.
pub(crate) struct ShardName {
    prefix: PathBuf,
    /// Counted from 0, as `split.no` is.
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl ShardName {
    pub(crate) fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let (rest, count) = name.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (start, number) = rest.rsplit_once('-')?;
        if number.len() != 5 || count.len() != 5 {
            return None;
        }
        let index = file_number(number)? - 1;
        let count = file_number(count)?;
        (index < count).then(|| Self { prefix: without_ending(path, name.len() - start.len()), index, count })
    }

    pub(crate) fn sibling(&self, index: usize) -> PathBuf {
        shard_path(&self.prefix, index, self.count)
    }
}

fn shard_path(prefix: &Path, index: usize, count: usize) -> PathBuf {
    with_ending(prefix, format!("-{:05}-of-{count:05}.gguf", index + 1))
}

/// `path` without the ending of a slice, of a shard, or `.gguf`.
pub(crate) fn stem(path: &Path) -> PathBuf {
    let whole = SliceName::parse(path).map_or_else(|| path.to_owned(), |slice| slice.whole);
    match ShardName::parse(&whole) {
        Some(shard) => shard.prefix,
        None if whole.extension().is_some_and(|ending| ending == "gguf") => whole.with_extension(""),
        None => whole,
    }
}

/// A name for a changed copy of the model at `path`: `m.LABEL.gguf` for `m.gguf`, or for any of its shards.
pub fn output_name(path: &Path, label: &str) -> PathBuf {
    let local = ggufix_hub::local_name(path);
    with_ending(&stem(local.as_deref().unwrap_or(path)), format!(".{label}.gguf"))
}

/// Whether `path` is named like a GGUF file, or like a slice of one.
pub(crate) fn is_model_name(path: &Path) -> bool {
    let whole = SliceName::parse(path).map_or_else(|| path.to_owned(), |slice| slice.whole);
    whole.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf"))
}

/// The first shard or slice of the set that `path` belongs to, or else `path`.
pub(crate) fn first_of_set(path: &Path) -> PathBuf {
    let first_slice = || SliceName::parse(path)?.slices.into_iter().next();
    ShardName::parse(path).map(|name| name.sibling(0)).or_else(first_slice).unwrap_or_else(|| path.into())
}

/// One path for each model among `paths`, by name. Of a set, it is the first file that is there.
///
/// Files that are not named like GGUF files are left out, and so are hidden ones, such as macOS's `._` files.
pub fn models_among(paths: &[PathBuf]) -> Vec<PathBuf> {
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let mut models: Vec<PathBuf> =
        paths.iter().filter(|path| is_model_name(path) && !is_hidden(path)).cloned().collect();
    models.sort();
    let mut sets = BTreeSet::new();
    models.retain(|path| sets.insert(first_of_set(path)));
    models
}

/// The name of the projector that goes with the model at `path`, in the form that ComfyUI and others look for.
pub(crate) fn projector(path: &Path) -> PathBuf {
    let mut name = OsString::from("mmproj-");
    name.extend([stem(path).file_name().unwrap_or_default(), ".gguf".as_ref()]);
    path.with_file_name(name)
}

/// The names of `count` files written "to `path`": itself, or the shards that share its stem.
pub(crate) fn outputs(path: &Path, count: usize) -> Vec<PathBuf> {
    match count {
        1 => vec![path.to_owned()],
        _ => shards(path, count),
    }
}

/// The names of `count` shards that share the stem of `path`.
pub(crate) fn shards(path: &Path, count: usize) -> Vec<PathBuf> {
    (0..count).map(|index| shard_path(&stem(path), index, count)).collect()
}

/// The name of a plain byte slice of a file: `NAME.gguf.part1of2`, or `NAME.gguf-split-a`.
pub(crate) struct SliceName {
    /// The name of the file that was sliced.
    pub(crate) whole: PathBuf,
    /// Every slice that the name implies, in order.
    pub(crate) slices: Vec<PathBuf>,
    /// Lettered slices do not say how many there are, so `slices` has all letters.
    pub(crate) open_ended: bool,
}

impl SliceName {
    pub(crate) fn parse(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        if let Some((start, letter)) = name.rsplit_once("-split-")
            && matches!(letter.as_bytes(), [b'a'..=b'z'])
        {
            let whole = without_ending(path, name.len() - start.len());
            let slices = ('a'..='z').map(|letter| with_ending(&whole, format!("-split-{letter}"))).collect();
            return Some(Self { whole, slices, open_ended: true });
        }
        let (start, numbers) = name.rsplit_once(".part")?;
        let (number, count) = numbers.split_once("of")?;
        let last = file_number(count)?;
        if file_number(number)? > last {
            return None;
        }
        let width = if number.starts_with('0') || count.starts_with('0') { number.len() } else { 1 };
        let whole = without_ending(path, name.len() - start.len());
        let slices = (1..=last).map(|number| with_ending(&whole, format!(".part{number:0width$}of{count}"))).collect();
        Some(Self { whole, slices, open_ended: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_counts_as_one_model() {
        let names = ["m-00003-of-00003.gguf", "m-00002-of-00003.gguf", "._a.gguf", "a.GGUF", "README.md"];
        assert_eq!(models_among(&names.map(PathBuf::from)), ["a.GGUF", "m-00002-of-00003.gguf"].map(PathBuf::from));
    }

    #[test]
    fn stems_and_siblings() {
        for name in
            ["d/m.v2.gguf", "d/m.v2-00002-of-00003.gguf", "d/m.v2.gguf.part2of2", "d/m.v2.gguf-split-b", "d/m.v2"]
        {
            assert_eq!(stem(Path::new(name)), Path::new("d/m.v2"), "{name}");
        }
        assert_eq!(outputs(Path::new("o.gguf"), 2)[1], Path::new("o-00002-of-00002.gguf"));
        assert_eq!(SliceName::parse(Path::new("m.part02of10")).unwrap().slices[0], Path::new("m.part01of10"));
        assert!(ShardName::parse(Path::new("m-00004-of-00003.gguf")).is_none());
        assert!(SliceName::parse(Path::new("m.part1of99999999999")).is_none());
    }
}
