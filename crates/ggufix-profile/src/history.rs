//! The measured builds of llama.cpp, and the names that each knows, from `data/history.txt`.

use std::cmp::Ordering;
use std::fmt;
use std::sync::LazyLock;

use foldhash::HashMap;

use crate::{Profile, Quirk};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

static HISTORY: LazyLock<History> = LazyLock::new(|| History::parse(include_str!("../data/history.txt")));

/// A kind of name that a build knows or does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    /// A value of `general.architecture`.
    Architecture,
    /// The name of a tensor type, such as `MXFP4`.
    TensorType,
    /// A value of `tokenizer.ggml.model`.
    TokenizerModel,
    /// A value of `tokenizer.ggml.pre`.
    PreTokenizer,
}

impl NameKind {
    /// The name of its list, in the history and in a profile.
    pub fn list(self) -> &'static str {
        match self {
            Self::Architecture => "architectures",
            Self::TensorType => "types",
            Self::TokenizerModel => "tokenizer-models",
            Self::PreTokenizer => "pre-tokenizers",
        }
    }
}

/// A build of llama.cpp that was measured. An older build is less than a newer one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Build {
    /// How many measured builds are newer.
    age: u8,
}

struct History {
    /// The newest comes first.
    releases: Vec<Release>,
    /// For each list and name, a bit for the age of each build that has it.
    known: HashMap<(&'static str, &'static str), u128>,
}

struct Release {
    name: &'static str,
    number: u32,
    date: &'static str,
    runtime: String,
}

impl History {
    fn parse(text: &'static str) -> Self {
        let sections: Vec<_> = text.split("\n[").skip(1).filter_map(|section| section.split_once(']')).collect();
        let mut history = Self { releases: Vec::new(), known: HashMap::default() };
        for (age, (title, changes)) in sections.iter().rev().enumerate().rev() {
            history.releases.insert(0, Release::parse(title, age == 0));
            let from_now_on = (2u128 << age) - 1;
            for (list, words) in changes.lines().filter_map(|line| line.split_once(": ")) {
                for word in words.split(' ') {
                    if let Some(gained) = word.strip_prefix('+') {
                        *history.known.entry((list, gained)).or_default() |= from_now_on;
                    } else if let Some(lost) = word.strip_prefix('-') {
                        *history.known.entry((list, lost)).or_default() &= !from_now_on;
                    }
                }
            }
        }
        history
    }
}

impl Release {
    /// A title is `b6301 2025-08-27`, or `v0.4.0 b10809 2026-09-04` for a build with a version.
    fn parse(title: &'static str, is_newest: bool) -> Self {
        let name = title.split(' ').next().unwrap_or_default();
        let number = title.split(' ').find_map(|word| word.strip_prefix('b')?.parse().ok()).unwrap_or_default();
        let date = title.rsplit(' ').next().unwrap_or_default();
        let runtime =
            if is_newest { "llama.cpp".into() } else { format!("llama.cpp@{}", name.trim_start_matches('b')) };
        Self { name, number, date, runtime }
    }
}

impl Build {
    /// The build that plain `llama.cpp` means.
    pub const NEWEST: Self = Self { age: 0 };

    /// Every measured build, from the oldest to the newest.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (0..HISTORY.releases.len() as u8).rev().map(|age| Self { age })
    }

    /// The oldest measured build.
    pub fn oldest() -> Self {
        Self::all().next().unwrap_or(Self::NEWEST)
    }

    /// The measured build with this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|build| build.name() == name)
    }

    /// What its release is called: `b6301` or `v0.9.0`.
    pub fn name(self) -> &'static str {
        self.release().name
    }

    /// Its build number, which a release with a version has too.
    pub fn number(self) -> u32 {
        self.release().number
    }

    /// Its day, such as `2025-08-27`.
    pub fn date(self) -> &'static str {
        self.release().date
    }

    /// Its month in words, such as `August 2025`.
    pub fn month(self) -> String {
        let mut parts = self.date().split('-');
        let year = parts.next().unwrap_or_default();
        let month = parts.next().and_then(|month| MONTHS.get(month.parse::<usize>().ok()?.checked_sub(1)?));
        format!("{} {year}", month.unwrap_or(&""))
    }

    /// The runtime as `--for` spells it, such as `llama.cpp@6301`.
    pub fn runtime(self) -> &'static str {
        &self.release().runtime
    }

    /// The measured build before it.
    pub fn previous(self) -> Option<Self> {
        Self::all().rfind(|&build| build < self)
    }

    /// The measured build after it.
    pub fn next(self) -> Option<Self> {
        Some(Self { age: self.age.checked_sub(1)? })
    }

    /// Whether it knows this name.
    pub fn knows(self, kind: NameKind, name: &str) -> bool {
        self.lists(kind.list(), name)
    }

    /// Whether it has this quirk.
    pub fn has_quirk(self, quirk: Quirk) -> bool {
        self.lists("quirks", quirk.word()) || self.profile().has_quirk(quirk)
    }

    /// The oldest build that knows this name.
    pub fn first_with(kind: NameKind, name: &str) -> Option<Self> {
        Self::all().find(|build| build.knows(kind, name))
    }

    /// The nearest build that has a whole profile and is not older than this one.
    pub fn reference(self) -> Self {
        let has_profile = |build: &Self| Profile::names().any(|name| name == build.runtime());
        (0..=self.age).rev().map(|age| Self { age }).find(has_profile).unwrap_or(Self::NEWEST)
    }

    /// The profile of its [reference](Self::reference).
    pub fn profile(self) -> &'static Profile<'static> {
        Profile::named(self.reference().runtime()).unwrap_or_else(Profile::newest)
    }

    fn lists(self, list: &str, name: &str) -> bool {
        let known: &HashMap<(&str, &str), u128> = &HISTORY.known;
        known.get(&(list, name)).is_some_and(|builds| builds >> self.age & 1 == 1)
    }

    fn release(self) -> &'static Release {
        &HISTORY.releases[usize::from(self.age)]
    }
}

impl Ord for Build {
    fn cmp(&self, other: &Self) -> Ordering {
        other.age.cmp(&self.age)
    }
}

impl PartialOrd for Build {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_dates_rise_with_the_builds() {
        assert!((24..128).contains(&Build::all().len()));
        for (older, newer) in Build::all().zip(Build::all().skip(1)) {
            assert!(older < newer && older.number() < newer.number() && older.date() <= newer.date(), "{newer}");
            assert_eq!(older.next(), Some(newer));
            assert_eq!(newer.previous(), Some(older));
        }
        assert_eq!(Build::named("b6301").unwrap().month(), "August 2025");
    }

    #[test]
    fn a_name_arrives_between_two_measured_builds() {
        assert_eq!(Build::first_with(NameKind::Architecture, "llama"), Some(Build::oldest()));
        // Qwen 3 was merged as b5092.
        let qwen3 = Build::first_with(NameKind::Architecture, "qwen3").unwrap();
        assert!((qwen3.previous().unwrap().number()..=qwen3.number()).contains(&5092));
        assert_eq!(Build::first_with(NameKind::TensorType, "qwen3"), None);
    }

    #[test]
    fn the_history_agrees_with_the_whole_profiles() {
        for profile in Profile::all() {
            let build = Build::all().find(|build| build.runtime() == profile.runtime()).unwrap();
            assert_eq!(build.reference(), build);
            for kind in [NameKind::Architecture, NameKind::TensorType, NameKind::TokenizerModel, NameKind::PreTokenizer]
            {
                for name in Profile::all().flat_map(|other| other.list(kind.list())) {
                    assert_eq!(build.knows(kind, name), profile.list(kind.list()).contains(name), "{name} in {build}");
                }
            }
        }
    }
}
