//! From what follows the `@` of a runtime to the measured builds of llama.cpp that stand for it.

use std::collections::BTreeMap;
use std::fmt;

use ggufix_profile::Build;
use serde::Deserialize;

use super::Engine;
use crate::Runtime;

impl Runtime {
    /// The first release of this Ollama or llama-cpp-python that is known to have `build` or a newer one inside.
    pub fn first_version_with(self, build: Build) -> Option<String> {
        let rows = match self.engine {
            Engine::Ollama => &releases().ollama,
            Engine::LlamaCppPython => &releases().llama_cpp_python,
            _ => return None,
        };
        rows.iter().find(|row| row.1 >= build.number()).map(|row| row.0.to_string())
    }

    /// The first release that has `build` inside, or an engine of its own for `architecture`. `None` if this runtime's
    /// version is that one or a later one.
    pub(crate) fn later_version_with(self, build: Option<Build>, architecture: &str) -> Option<String> {
        let with_build = build.and_then(|build| Version::parse(&self.first_version_with(build)?));
        let mut engines = releases().ollama_engine.iter();
        let with_engine = engines.find(|(_, names)| self.is_ollama() && names.iter().any(|name| name == architecture));
        let first = with_build.into_iter().chain(with_engine.map(|(version, _)| *version)).min()?;
        if self.version() < Some(first) { Some(first.to_string()) } else { None }
    }
}

/// The measured builds that stand for a runtime: its own, or else the nearest on each side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub(crate) oldest: Build,
    pub(crate) newest: Build,
    pub(crate) place: Place,
}

/// Where a runtime lies among all measured builds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    BeforeAll,
    Within,
    AfterAll,
}

impl Span {
    pub(super) const fn of(build: Build) -> Self {
        Self { oldest: build, newest: build, place: Place::Within }
    }

    /// Reads `4589`, `b4589`, `v0.9.0` or `2025-03-01`.
    pub(super) fn of_llama_cpp(text: &str) -> Option<Self> {
        if let Some(number) = whole_number(text.strip_prefix('b').unwrap_or(text)) {
            return Some(Self::around(number, Build::number));
        }
        if is_date(text) {
            return Some(Self::around(text, |build| build.date()));
        }
        // The builds from before the first version sort below every version.
        Some(Self::around(Some(Version::parse(text)?), |build| Version::parse(build.name())))
    }

    pub(super) fn of_ollama(text: &str) -> Option<Self> {
        Self::of_release(&releases().ollama, text)
    }

    pub(super) fn of_llama_cpp_python(text: &str) -> Option<Self> {
        Self::of_release(&releases().llama_cpp_python, text)
    }

    fn of_release(rows: &[Release], text: &str) -> Option<Self> {
        let version = Version::parse(text)?;
        let (first, last) = match rows.iter().rfind(|Release(since, ..)| *since <= version) {
            Some(&Release(_, first, last)) => (first, last.unwrap_or(first)),
            None => (0, 0),
        };
        Some(Self { newest: Self::around(last, Build::number).newest, ..Self::around(first, Build::number) })
    }

    /// `position` must not fall from one build to the next.
    fn around<T: Ord>(wanted: T, position: impl Fn(Build) -> T) -> Self {
        let below = Build::all().rfind(|&build| position(build) <= wanted);
        let above = Build::all().find(|&build| position(build) >= wanted);
        match (below, above) {
            // Several builds may share a day, and then `below` is the newer one.
            (Some(below), Some(above)) => Self { oldest: below.min(above), ..Self::of(below.max(above)) },
            (Some(below), None) => Self { place: Place::AfterAll, ..Self::of(below) },
            (None, _) => Self { place: Place::BeforeAll, ..Self::of(Build::oldest()) },
        }
    }
}

/// A version such as `0.12.3`.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
pub(super) struct Version([u32; 3]);

impl Version {
    /// It may begin with `v`, lack its third number, and end as `-rc1` or `+cpu` do.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let (numbers, ending) = text.split_once(['-', '+']).unwrap_or((text, ""));
        if !ending.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.') {
            return None;
        }
        match numbers.split('.').map(whole_number).collect::<Option<Vec<u32>>>()?[..] {
            [major, minor] => Some(Self([major, minor, 0])),
            [major, minor, patch] => Some(Self([major, minor, patch])),
            _ => None,
        }
    }

    /// Whether this version of Ollama runs every GGUF file with llama-server.
    pub(super) fn ollama_uses_llama_server(self) -> bool {
        self >= releases().ollama_uses_llama_server
    }

    /// Whether this version of Ollama runs the architecture with its own engine.
    pub(super) fn ollama_has_engine_for(self, architecture: &str) -> bool {
        let mut names = releases().ollama_engine.range(..=self).flat_map(|(_, names)| names);
        !self.ollama_uses_llama_server() && names.any(|name| name == architecture)
    }
}

impl TryFrom<String> for Version {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a version")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self([major, minor, patch]) = self;
        write!(f, "{major}.{minor}.{patch}")
    }
}

fn whole_number(text: &str) -> Option<u32> {
    if text.bytes().all(|byte| byte.is_ascii_digit()) { text.parse().ok() } else { None }
}

/// Whether `text` is a day as `2025-03-01` writes it. Such texts sort as their days do.
fn is_date(text: &str) -> bool {
    let parts: Vec<(usize, Option<u32>)> = text.split('-').map(|part| (part.len(), whole_number(part))).collect();
    matches!(parts[..], [(4, Some(_)), (2, Some(1..=12)), (2, Some(1..=31))])
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Releases {
    llama_cpp_python: Vec<Release>,
    ollama: Vec<Release>,
    ollama_uses_llama_server: Version,
    ollama_engine: BTreeMap<Version, Vec<String>>,
}

/// A version, the number of the build inside it, and the newest build that it can be if that is not known.
#[derive(Deserialize)]
struct Release(Version, u32, #[serde(default)] Option<u32>);

fn releases() -> &'static Releases {
    embedded!("runtimes/releases.toml", Releases)
}

#[test]
fn releases_are_in_order() {
    for rows in [&releases().llama_cpp_python, &releases().ollama] {
        assert!(rows.len() > 20);
        assert!(rows.is_sorted_by(|earlier, later| earlier.0 < later.0 && earlier.1 <= later.1));
    }
}
