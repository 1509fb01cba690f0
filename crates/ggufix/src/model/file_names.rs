//! How the files of a set are named. Siblings are always derived from the path given, never from a file's contents.

use std::path::{Path, PathBuf};

/// The most files in a set: `split.count` has 16 bits.
pub(crate) const MAX_FILES: usize = u16::MAX as usize;

fn digits(text: &str) -> Option<usize> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?.filter(|n| (1..=MAX_FILES).contains(n))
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
        let (rest, count) = path.file_name()?.to_str()?.strip_suffix(".gguf")?.rsplit_once("-of-")?;
        let (prefix, number) = rest.rsplit_once('-').filter(|(_, number)| number.len() == 5 && count.len() == 5)?;
        let (index, count) = (digits(number)? - 1, digits(count)?);
        (index < count).then(|| Self { prefix: path.with_file_name(prefix), index, count })
    }

    pub(crate) fn sibling(&self, index: usize) -> PathBuf {
        shard_path(&self.prefix, index, self.count)
    }
}

fn shard_path(prefix: &Path, index: usize, count: usize) -> PathBuf {
    let mut path = prefix.as_os_str().to_owned();
    path.push(format!("-{:05}-of-{count:05}.gguf", index + 1));
    path.into()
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

/// The name of the projector that goes with the model at `path`, in the form that ComfyUI and others look for.
pub(crate) fn projector(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from("mmproj-");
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
        let name = path.file_name()?.to_str()?;
        if let Some((whole, letter)) = name.rsplit_once("-split-")
            && matches!(letter.as_bytes(), [b'a'..=b'z'])
        {
            let slices = ('a'..='z').map(|letter| path.with_file_name(format!("{whole}-split-{letter}"))).collect();
            return Some(Self { whole: path.with_file_name(whole), slices, open_ended: true });
        }
        let (whole, numbers) = name.rsplit_once(".part")?;
        let (number, count) = numbers.split_once("of")?;
        let width = if number.starts_with('0') || count.starts_with('0') { number.len() } else { 1 };
        let slice = |n: usize, width: usize| path.with_file_name(format!("{whole}.part{n:0width$}of{count}"));
        let last = digits(count).filter(|&last| digits(number).is_some_and(|number| number <= last))?;
        let slices = (1..=last).map(|n| slice(n, width)).collect();
        Some(Self { whole: path.with_file_name(whole), slices, open_ended: false })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
