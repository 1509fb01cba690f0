//! What is known about llama.cpp and Ollama.

use std::cell::OnceCell;

use ggufix_format::TensorType;
use ggufix_profile::{Architecture, Facts, Fault, Judgement, Profile, Support};

use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::{Kind, Model, Runtime};

impl Runtime {
    /// The runtime whose profile speaks for this one. Ollama follows llama.cpp closely, so it goes by the newest.
    pub(crate) fn build(self) -> Self {
        if self == Self::Ollama { Self::LlamaCpp } else { self }
    }

    /// What this build of llama.cpp accepts.
    pub(crate) fn profile(self) -> Option<&'static Profile<'static>> {
        self.is_llama().then(|| Profile::named(self.build().name()))?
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

/// What one build of llama.cpp makes of a model's keys and tensors.
pub(crate) struct Reading {
    pub(crate) architecture: &'static Architecture,
    pub(crate) facts: Facts,
    pub(crate) faults: Vec<Fault>,
    /// What the profile cannot vouch for.
    pub(crate) doubts: Vec<String>,
}

impl Reading {
    /// `None` unless the file is a model of an architecture that the build can load.
    pub(crate) fn of(runtime: Runtime, model: &Model) -> Option<Self> {
        let name = model.architecture().filter(|_| matches!(model.kind(), Kind::LanguageModel | Kind::Draft))?;
        let architecture = runtime.profile()?.architecture(name).filter(|it| it.support() != Support::Refused)?;
        Some(Self::as_architecture(architecture, model))
    }

    pub(crate) fn as_architecture(architecture: &'static Architecture, model: &Model) -> Self {
        let mut facts = architecture.facts(model.keys());
        for tensor in model.tensors() {
            facts.add_tensor(&tensor.name.to_string_lossy(), &tensor.dims, tensor.ty);
        }
        let Judgement { mut faults, doubts, .. } = architecture.judge(&facts);
        // A file without a tokenizer has a rule of its own, and its vocabulary has no size to hold tensors to.
        let has_vocabulary =
            matches!(model.get_str(TOKENIZER_MODEL), Some("no_vocab" | "none")) || model.get_strings(TOKENS).is_some();
        faults.retain(|fault| match fault {
            Fault::MissingKey { key, .. } => key != TOKENIZER_MODEL,
            Fault::Shape { keys, .. } | Fault::Values { keys, .. } => {
                has_vocabulary || !keys.iter().any(|key| key == TOKENS)
            }
            _ => true,
        });
        Self { architecture, facts, faults, doubts }
    }
}

/// Each build's reading of a model, worked out once. It must be dropped when the model changes.
#[derive(Default)]
pub(crate) struct Readings([OnceCell<Option<Reading>>; Runtime::LLAMA.len()]);

impl Readings {
    pub(crate) fn get(&self, runtime: Runtime, model: &Model) -> Option<&Reading> {
        let build = Runtime::LLAMA.iter().position(|&other| other == runtime.build())?;
        self.0[build].get_or_init(|| Reading::of(runtime, model)).as_ref()
    }
}

/// A fault that no finding tells of was hidden by another rule, so it leaves the verdict open too.
pub(super) fn covers(runtime: Runtime, model: &Model) -> bool {
    Reading::of(runtime, model).is_some_and(|reading| reading.faults.is_empty() && reading.doubts.is_empty())
}
