//! What a file is for.

use std::fmt;

use ggufix_format::StopReason;

use super::{Pooling, diffusion};
use crate::Model;
use crate::model::keys;

/// Architectures that only propose tokens for another model.
const DRAFTS: [&str; 5] = ["dflash", "dflash-draft", "eagle3", "gemma4-assistant", "gemma4_assistant"];
/// Parts of the names of the architectures that cannot write text.
const ENCODERS: [&str; 3] = ["bert", "-embedding", "llama-embed"];

/// What a file is for, which decides how it is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A model that writes text.
    LanguageModel,
    /// A model that turns text into vectors.
    Embedder,
    /// A model that scores how well a passage answers a question, or classifies text.
    Reranker,
    /// A draft for speculative decoding, which runs beside its target model.
    Draft,
    /// A LoRA adapter.
    Adapter,
    /// A control vector.
    ControlVector,
    /// A vision or audio projector ("mmproj").
    Projector,
    /// A tokenizer without weights.
    Vocabulary,
    /// An importance matrix, for quantizing.
    Imatrix,
    /// An image or video diffusion model.
    Diffusion,
    /// A GGUF file with no sign of what it holds.
    Unknown,
    /// Not a GGUF file.
    NotGguf,
}

impl Model {
    /// What the file is for, from its keys and tensor names.
    pub fn kind(&self) -> Kind {
        let first = &self.files.first().parsed;
        if first.stop.as_ref().is_some_and(|stop| stop.reason == StopReason::NoMagic) {
            return Kind::NotGguf;
        }
        let has_no_tensors = self.tensors().is_empty() && first.declared_tensors == 0 && self.files.is_whole();
        let first_ends_with = |suffix: &[u8]| self.tensors().first().is_some_and(|first| first.name.ends_with(suffix));
        match (self.get_str(keys::TYPE), self.architecture()) {
            (Some("imatrix"), _) => Kind::Imatrix,
            (Some("adapter"), _) => Kind::Adapter,
            (Some("mmproj" | "projector" | "clip-vision"), _) | (_, Some("clip")) => Kind::Projector,
            (_, Some("controlvector")) => Kind::ControlVector,
            (_, Some(architecture)) if DRAFTS.contains(&architecture) => Kind::Draft,
            _ if first_ends_with(b".lora_a") || first_ends_with(b".lora_b") => Kind::Adapter,
            (_, None) if first_ends_with(b".in_sum2") || first_ends_with(b".counts") => Kind::Imatrix,
            (_, None) if self.keys.iter().any(|key| key.name.starts_with(b"clip.has_")) => Kind::Projector,
            _ if diffusion::is_diffusion(self) => Kind::Diffusion,
            _ if has_no_tensors && self.get(keys::TOKENS).is_some() => Kind::Vocabulary,
            (_, Some(_)) if self.has_only_mtp_blocks() => Kind::Draft,
            (_, Some(architecture)) => self.kind_of_text_model(architecture),
            _ if self.tensor("token_embd.weight").is_some() => Kind::LanguageModel,
            _ => Kind::Unknown,
        }
    }

    /// Whether the blocks for multi-token prediction were split off their model, to serve it as a draft.
    fn has_only_mtp_blocks(&self) -> bool {
        let mut names = self.tensors().iter().map(|tensor| &tensor.name);
        self.files.is_whole()
            && self.get_own("nextn_predict_layers").is_some()
            && names.clone().any(|name| name.ends_with(b".nextn.eh_proj.weight"))
            && !names.any(|name| name.starts_with(b"blk.0."))
    }

    fn kind_of_text_model(&self, architecture: &str) -> Kind {
        let is_encoder = ENCODERS.iter().any(|part| architecture.contains(part));
        let has_classifier = ["cls.output.weight", "cls.weight"].iter().any(|name| self.tensor(name).is_some());
        match self.pooling() {
            Some(Pooling::Rank) => Kind::Reranker,
            Some(_) => Kind::Embedder,
            None if is_encoder && has_classifier => Kind::Reranker,
            None if is_encoder => Kind::Embedder,
            None => Kind::LanguageModel,
        }
    }
}

impl Kind {
    /// Whether it is made for one model, which is then its [`base`](crate::CheckOptions::base).
    pub fn is_companion(self) -> bool {
        matches!(self, Self::Adapter | Self::Draft | Self::Projector | Self::ControlVector | Self::Imatrix)
    }

    /// Whether it is a language model, an embedder or a reranker: a model that runs on its own and takes text.
    pub fn reads_text(self) -> bool {
        matches!(self, Self::LanguageModel | Self::Embedder | Self::Reranker)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::LanguageModel => "language model",
            Self::Embedder => "embedder",
            Self::Reranker => "reranker",
            Self::Draft => "draft model",
            Self::Adapter => "adapter",
            Self::ControlVector => "control vector",
            Self::Projector => "projector",
            Self::Vocabulary => "vocabulary",
            Self::Imatrix => "importance matrix",
            Self::Diffusion => "diffusion model",
            Self::Unknown => "unknown",
            Self::NotGguf => "not a GGUF file",
        })
    }
}
