//! The table of runtimes. Each is a row with a name, an engine and a profile.
//!
//! A row that is built on llama.cpp also takes a version after `@`, which chooses among the measured builds.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, Mutex, PoisonError};

use ggufix_profile::Build;

use super::Kind;
use super::image::{self, ImageProfile};
use super::versions::{Span, Version};
use crate::{Error, words};

/// Programs that embed llama.cpp, and where each says which build it has.
const EMBEDDERS: [(&str, &str); 3] = [
    ("lmstudio", "LM Studio names its llama.cpp release in the notes of the engine, under Settings, Runtime"),
    ("koboldcpp", "koboldcpp merges llama.cpp just before each release, so give the day of your release"),
    ("jan", "Jan names its llama.cpp build as the version of the engine, in its settings for llama.cpp"),
];

/// A program that loads GGUF files. Any that `--for` takes can be had with `"llama.cpp@9222".parse()`.
#[derive(Clone, Copy)]
pub struct Runtime {
    name: &'static str,
    pub(crate) engine: Engine,
    profile: Knowledge,
}

/// The code with which a runtime loads a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Engine {
    LlamaCpp,
    /// llama.cpp with Python's Jinja2 for chat templates.
    LlamaCppPython,
    /// llama.cpp behind Ollama's own parser, which also translates Ollama's layouts.
    Ollama,
    /// A loader for diffusion models and their text encoders.
    Image,
    /// Hugging Face transformers, which reads GGUF with its own code.
    Transformers,
}

/// Where the profile of a runtime is.
#[derive(Clone, Copy)]
enum Knowledge {
    Builds(Span),
    Image(fn() -> &'static ImageProfile),
    /// That of `runtime/transformers.rs`.
    Transformers,
}

const ROWS: &[Runtime] = &[
    Runtime::LLAMA_CPP,
    Runtime::LLAMA_CPP_PYTHON,
    Runtime::OLLAMA,
    Runtime::TRANSFORMERS,
    Runtime::COMFYUI,
    Runtime::SD_CPP,
    Runtime::DIFFUSERS,
];

/// The runtimes that a finding is for.
#[derive(Clone, Debug)]
pub(crate) enum Runtimes {
    Listed(Vec<Runtime>),
    Where(fn(Runtime) -> bool),
}

impl Runtime {
    /// The newest llama.cpp that ggufix knows.
    pub const LLAMA_CPP: Self = Self::on_newest_build("llama.cpp", Engine::LlamaCpp);
    /// The newest llama-cpp-python that ggufix knows.
    pub const LLAMA_CPP_PYTHON: Self = Self::on_newest_build("llama-cpp-python", Engine::LlamaCppPython);
    /// Ollama. It follows llama.cpp closely, so it goes by the newest build.
    pub const OLLAMA: Self = Self::on_newest_build("ollama", Engine::Ollama);
    /// Hugging Face transformers, with `from_pretrained(gguf_file=…)`.
    pub const TRANSFORMERS: Self =
        Self { name: "transformers", engine: Engine::Transformers, profile: Knowledge::Transformers };
    /// ComfyUI with the ComfyUI-GGUF nodes.
    pub const COMFYUI: Self = Self::for_images("comfyui", image::comfyui);
    /// stable-diffusion.cpp.
    pub const SD_CPP: Self = Self::for_images("sd.cpp", image::sd_cpp);
    /// Hugging Face diffusers.
    pub const DIFFUSERS: Self = Self::for_images("diffusers", image::diffusers);

    const fn on_newest_build(name: &'static str, engine: Engine) -> Self {
        Self { name, engine, profile: Knowledge::Builds(Span::of(Build::NEWEST)) }
    }

    const fn for_images(name: &'static str, profile: fn() -> &'static ImageProfile) -> Self {
        Self { name, engine: Engine::Image, profile: Knowledge::Image(profile) }
    }

    /// llama.cpp itself, in one of its measured builds.
    pub fn of_build(build: Build) -> Self {
        Self { name: build.runtime(), engine: Engine::LlamaCpp, profile: Knowledge::Builds(Span::of(build)) }
    }

    /// Every program in its newest version, and each older build of llama.cpp that has a whole profile.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Runtime>> =
            LazyLock::new(|| Runtime::with_whole_profile().chain(ROWS[1..].iter().copied()).collect());
        &ALL
    }

    /// The builds of llama.cpp that have a whole profile, from the newest to the oldest.
    pub(crate) fn with_whole_profile() -> impl Iterator<Item = Self> {
        Build::all().rev().filter(|&build| build.reference() == build).map(Self::of_build)
    }

    /// The runtimes that load files with llama.cpp's code.
    pub(crate) fn llama_based() -> Runtimes {
        Runtimes::Where(Self::is_llama)
    }

    /// Those of them that do nothing to a file before llama.cpp reads it.
    pub(crate) fn plain_llama() -> Runtimes {
        Runtimes::Where(|runtime| runtime.is_llama() && !runtime.is_ollama())
    }

    /// Every version of Ollama.
    pub(crate) fn any_ollama() -> Runtimes {
        Runtimes::Where(Self::is_ollama)
    }

    /// The runtimes for diffusion models.
    pub(crate) fn image_based() -> &'static [Self] {
        &[Self::COMFYUI, Self::SD_CPP, Self::DIFFUSERS]
    }

    /// The runtimes that a file of this kind is meant for.
    pub(crate) fn usual_for(kind: Kind) -> &'static [Self] {
        if kind == Kind::Diffusion { Self::image_based() } else { &[Self::LLAMA_CPP] }
    }

    /// The name that `--for` takes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether `--for` takes it with a version after `@`.
    pub fn has_versions(self) -> bool {
        self.is_llama()
    }

    /// The version of Ollama or llama-cpp-python, if one was given.
    pub(super) fn version(self) -> Option<Version> {
        Version::parse(&self.name.split_once('@')?.1.to_ascii_lowercase())
    }

    /// Whether it loads files with llama.cpp's code.
    pub(crate) fn is_llama(self) -> bool {
        self.span().is_some()
    }

    pub(crate) fn is_ollama(self) -> bool {
        self.engine == Engine::Ollama
    }

    /// Whether it loads diffusion models.
    pub(crate) fn is_image(self) -> bool {
        self.engine == Engine::Image
    }

    /// The measured builds that stand for the llama.cpp inside it, if it has one.
    pub(crate) fn span(self) -> Option<Span> {
        match self.profile {
            Knowledge::Builds(span) => Some(span),
            _ => None,
        }
    }

    /// The runtime once for each measured build that stands for it, under its own name. Rules only ever see these.
    pub(crate) fn measured(self) -> Vec<Self> {
        let Some(span) = self.span() else { return vec![self] };
        let builds = Build::all().filter(|build| (span.oldest..=span.newest).contains(build));
        builds
            .map(|build| Self { profile: Knowledge::Builds(Span { place: span.place, ..Span::of(build) }), ..self })
            .collect()
    }

    /// The measured build of llama.cpp inside it, or else the next newer one.
    pub(crate) fn measured_build(self) -> Option<Build> {
        Some(self.span()?.newest)
    }

    /// That build as a runtime of its own.
    pub(crate) fn build(self) -> Option<Self> {
        self.measured_build().map(Self::of_build)
    }

    /// Whether the llama.cpp inside it is older than the newest.
    pub(crate) fn is_older_build(self) -> bool {
        self.measured_build().is_some_and(|build| build != Build::NEWEST)
    }

    /// What it asks of a diffusion model, if it loads those.
    pub(crate) fn image_profile(self) -> Option<&'static ImageProfile> {
        match self.profile {
            Knowledge::Image(profile) => Some(profile()),
            _ => None,
        }
    }

    /// This row in the version that `name` ends with.
    fn with_version(self, name: &str, version: &str) -> Result<Self, Error> {
        let (span, examples) = match self.engine {
            Engine::LlamaCpp => (
                Span::of_llama_cpp(version),
                "llama.cpp@4589, llama.cpp@b4589, llama.cpp@v0.9.0 or llama.cpp@2025-03-01",
            ),
            Engine::LlamaCppPython => (Span::of_llama_cpp_python(version), "llama-cpp-python@0.3.16"),
            Engine::Ollama => (Span::of_ollama(version), "ollama@0.12.3"),
            _ => return Err(Error::Usage(format!("ggufix knows only one version of {self}; leave out the @"))),
        };
        let Some(span) = span else {
            return Err(Error::Usage(format!(
                "{} is not a version of {self}; write {examples}",
                words::quote(version)
            )));
        };
        Ok(Self { name: keep(name), profile: Knowledge::Builds(span), ..self })
    }
}

/// Keeps one copy of each name for good, so that a runtime stays a plain value.
fn keep(name: &str) -> &'static str {
    static KEPT: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    let name = kept.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
    kept.insert(name);
    name
}

impl Runtimes {
    pub(crate) fn contains(&self, runtime: &Runtime) -> bool {
        match self {
            Self::Listed(runtimes) => runtimes.contains(runtime),
            Self::Where(is_meant) => is_meant(*runtime),
        }
    }
}

impl<T: AsRef<[Runtime]> + ?Sized> From<&T> for Runtimes {
    fn from(runtimes: &T) -> Self {
        Self::Listed(runtimes.as_ref().to_vec())
    }
}

impl PartialEq for Runtime {
    fn eq(&self, other: &Self) -> bool {
        self.span() == other.span() && self.name == other.name
    }
}

impl Eq for Runtime {}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

impl FromStr for Runtime {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let lowercase = name.to_ascii_lowercase();
        let (program, version) = match lowercase.split_once('@') {
            Some((program, version)) => (program, Some(version)),
            None => (lowercase.as_str(), None),
        };
        if let Some(&row) = ROWS.iter().find(|row| row.name == program) {
            return version.map_or(Ok(row), |version| row.with_version(name, version));
        }
        let letters = program.replace(['-', '_', '.', ' '], "");
        if let Some((_, advice)) = EMBEDDERS.iter().find(|(embedder, _)| *embedder == letters) {
            return Err(Error::Usage(format!("{advice}; then write llama.cpp@6301 or llama.cpp@2025-08-27")));
        }
        let names: Vec<&str> = ROWS.iter().map(|runtime| runtime.name).collect();
        Err(Error::Usage(format!("{} is not a known runtime; choose from {}", words::quote(name), names.join(", "))))
    }
}
