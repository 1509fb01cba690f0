//! The programs that load GGUF files, and how far ggufix can speak for each.

pub(crate) mod image;
pub(crate) mod llama;
pub(crate) mod ollama;

use std::fmt;
use std::str::FromStr;

use crate::{Error, Kind, Model, words};

/// A program that loads GGUF files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Runtime {
    /// The newest llama.cpp that ggufix knows.
    LlamaCpp,
    /// llama.cpp build 9222.
    LlamaCpp9222,
    /// Ollama.
    Ollama,
    /// ComfyUI with the ComfyUI-GGUF nodes.
    ComfyUi,
    /// stable-diffusion.cpp.
    SdCpp,
    /// Hugging Face diffusers.
    Diffusers,
}

impl Runtime {
    /// Every runtime.
    pub const ALL: &[Self] =
        &[Self::LlamaCpp, Self::LlamaCpp9222, Self::Ollama, Self::ComfyUi, Self::SdCpp, Self::Diffusers];
    /// Those that load files with llama.cpp's code.
    pub(crate) const LLAMA: &[Self] = &[Self::LlamaCpp, Self::LlamaCpp9222, Self::Ollama];
    pub(crate) const IMAGE: &[Self] = &[Self::ComfyUi, Self::SdCpp, Self::Diffusers];

    /// The name that `--for` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::LlamaCpp => "llama.cpp",
            Self::LlamaCpp9222 => "llama.cpp@9222",
            Self::Ollama => "ollama",
            Self::ComfyUi => "comfyui",
            Self::SdCpp => "sd.cpp",
            Self::Diffusers => "diffusers",
        }
    }

    pub(crate) fn is_llama(self) -> bool {
        Self::LLAMA.contains(&self)
    }

    /// The runtimes that a file of this kind is meant for.
    pub(crate) fn usual_for(kind: Kind) -> &'static [Self] {
        if kind == Kind::Diffusion { Self::IMAGE } else { &[Self::LlamaCpp] }
    }

    /// Whether the rules know all that this runtime asks of `model`, so that no finding means that it runs.
    pub(crate) fn covers(self, model: &Model) -> bool {
        match self {
            Self::Ollama => ollama::covers(model),
            _ if self.is_llama() => llama::covers(self, model),
            _ => image::covers(self, model),
        }
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Runtime {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|runtime| runtime.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|runtime| runtime.name()).collect();
            Error::Usage(format!("{} is no runtime; choose from {}", words::quote(name), names.join(", ")))
        })
    }
}

/// What a runtime will make of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It loads the file and computes as intended.
    Runs,
    /// It runs the file, but wrongly.
    Misbehaves,
    /// It refuses the file, crashes, or computes garbage.
    Fails,
    /// No error was found, but ggufix does not know all that the runtime asks of this file.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Runs => "runs",
            Self::Misbehaves => "misbehaves",
            Self::Fails => "fails",
            Self::Unknown => "unknown",
        })
    }
}
