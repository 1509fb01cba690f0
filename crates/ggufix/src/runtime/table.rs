//! The table of runtimes. Each is a row with a name, an engine and a profile.
//!
//! The builds of llama.cpp get their rows from the profiles that `ggufix-profile` ships.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use super::Kind;
use super::image::{self, ImageProfile};
use crate::{Error, words};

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
    /// llama.cpp behind Ollama's own parser, which also translates Ollama's layouts.
    Ollama,
    /// A loader for diffusion models and their text encoders.
    Image,
}

/// Where the profile of a runtime is.
#[derive(Clone, Copy)]
enum Knowledge {
    /// That of the build of llama.cpp with this name.
    Build(&'static str),
    Image(fn() -> &'static ImageProfile),
}

/// The rows that follow the builds of llama.cpp.
const OTHERS: &[Runtime] = &[Runtime::OLLAMA, Runtime::COMFYUI, Runtime::SD_CPP, Runtime::DIFFUSERS];

impl Runtime {
    /// The newest llama.cpp that ggufix knows.
    pub const LLAMA_CPP: Self = Self::of_build("llama.cpp");
    /// Ollama. It follows llama.cpp closely, so it goes by the newest build.
    pub const OLLAMA: Self = Self { name: "ollama", engine: Engine::Ollama, profile: Knowledge::Build("llama.cpp") };
    /// ComfyUI with the ComfyUI-GGUF nodes.
    pub const COMFYUI: Self = Self::for_images("comfyui", image::comfyui);
    /// stable-diffusion.cpp.
    pub const SD_CPP: Self = Self::for_images("sd.cpp", image::sd_cpp);
    /// Hugging Face diffusers.
    pub const DIFFUSERS: Self = Self::for_images("diffusers", image::diffusers);

    const fn of_build(name: &'static str) -> Self {
        Self { name, engine: Engine::LlamaCpp, profile: Knowledge::Build(name) }
    }

    const fn for_images(name: &'static str, profile: fn() -> &'static ImageProfile) -> Self {
        Self { name, engine: Engine::Image, profile: Knowledge::Image(profile) }
    }

    /// Every runtime. The builds of llama.cpp come first, from the newest to the oldest.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Runtime>> = LazyLock::new(|| {
            ggufix_profile::Profile::names().map(Runtime::of_build).chain(OTHERS.iter().copied()).collect()
        });
        &ALL
    }

    /// The builds of llama.cpp itself, from the newest to the oldest.
    pub(crate) fn builds() -> &'static [Self] {
        &Self::all()[..Self::all().len() - OTHERS.len()]
    }

    /// The runtimes that load files with llama.cpp's code.
    pub(crate) fn llama_based() -> &'static [Self] {
        static ROWS: LazyLock<Vec<Runtime>> = LazyLock::new(|| Runtime::matching(Runtime::is_llama));
        &ROWS
    }

    /// The runtimes for diffusion models.
    pub(crate) fn image_based() -> &'static [Self] {
        static ROWS: LazyLock<Vec<Runtime>> = LazyLock::new(|| Runtime::matching(Runtime::is_image));
        &ROWS
    }

    fn matching(is_wanted: fn(Self) -> bool) -> Vec<Self> {
        Self::all().iter().copied().filter(|&runtime| is_wanted(runtime)).collect()
    }

    /// The runtimes that a file of this kind is meant for.
    pub(crate) fn usual_for(kind: Kind) -> &'static [Self] {
        if kind == Kind::Diffusion { Self::image_based() } else { &[Self::LLAMA_CPP] }
    }

    /// The name that `--for` takes.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether it loads files with llama.cpp's code.
    pub(crate) fn is_llama(self) -> bool {
        matches!(self.engine, Engine::LlamaCpp | Engine::Ollama)
    }

    /// Whether it loads diffusion models.
    pub(crate) fn is_image(self) -> bool {
        self.engine == Engine::Image
    }

    /// The build of llama.cpp inside it, if it has one.
    pub(crate) fn build(self) -> Option<Self> {
        match self.profile {
            Knowledge::Build(name) => Some(Self::of_build(name)),
            Knowledge::Image(_) => None,
        }
    }

    /// Whether the llama.cpp inside it is older than the newest.
    pub(crate) fn is_older_build(self) -> bool {
        self.build().is_some_and(|build| build != Self::LLAMA_CPP)
    }

    /// What it asks of a diffusion model, if it loads those.
    pub(crate) fn image_profile(self) -> Option<&'static ImageProfile> {
        match self.profile {
            Knowledge::Image(profile) => Some(profile()),
            Knowledge::Build(_) => None,
        }
    }
}

impl PartialEq for Runtime {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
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
        if let Some(runtime) = Self::all().iter().find(|runtime| runtime.name.eq_ignore_ascii_case(name)) {
            return Ok(*runtime);
        }
        let names: Vec<&str> = Self::all().iter().map(|runtime| runtime.name).collect();
        Err(Error::Usage(format!("{} is not a known runtime; choose from {}", words::quote(name), names.join(", "))))
    }
}
