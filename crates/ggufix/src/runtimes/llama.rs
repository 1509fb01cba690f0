//! What is known about llama.cpp and Ollama.

use ggufix_format::TensorType;
use ggufix_profile::Profile;

use crate::{Model, Runtime};

#[allow(dead_code, reason = "for the rules")]
impl Runtime {
    /// What this build of llama.cpp accepts. Ollama follows llama.cpp closely, so it goes by the newest profile.
    pub(crate) fn profile(self) -> Option<&'static Profile<'static>> {
        match self {
            Self::LlamaCpp | Self::Ollama => Some(Profile::newest()),
            _ if self.is_llama() => Profile::named(self.name()),
            _ => None,
        }
    }

    /// Whether its profile lists this value of `general.architecture`. Like those below, false without a profile.
    pub(crate) fn knows_architecture(self, name: &str) -> bool {
        self.profile().is_some_and(|profile| profile.architectures().contains(&name))
    }

    pub(crate) fn knows_type(self, ty: TensorType) -> bool {
        self.profile().is_some_and(|profile| profile.knows_type(ty))
    }

    /// Whether it knows this value of `tokenizer.ggml.model`.
    pub(crate) fn knows_tokenizer_model(self, name: &str) -> bool {
        self.profile().is_some_and(|profile| profile.tokenizer_models().contains(&name))
    }

    /// Whether it accepts this value of `tokenizer.ggml.pre` with a BPE tokenizer.
    pub(crate) fn knows_pre_tokenizer(self, name: &str) -> bool {
        self.profile().is_some_and(|profile| profile.pre_tokenizers().contains(&name))
    }
}

/// There is no profile, so a file without an error has the verdict "unknown".
pub(super) fn covers(_: Runtime, _: &Model) -> bool {
    false
}
