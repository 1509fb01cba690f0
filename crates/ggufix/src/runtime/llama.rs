//! What is known about llama.cpp and Ollama.

use std::cell::OnceCell;

use ggufix_format::TensorType;
use ggufix_profile::{Architecture, Facts, Fault, Judgement, Profile, Quirk, Support};

use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::{Kind, Model, Runtime};

impl Runtime {
    /// What the llama.cpp inside it accepts.
    pub(crate) fn build_profile(self) -> Option<&'static Profile<'static>> {
        Profile::named(self.build()?.name())
    }

    pub(crate) fn has_quirk(self, quirk: Quirk) -> bool {
        self.build_profile().is_some_and(|profile| profile.has_quirk(quirk))
    }

    /// Whether its profile lists this value of `general.architecture`. Like those below, false without a profile.
    pub(crate) fn knows_architecture(self, name: &str) -> bool {
        self.build_profile().is_some_and(|profile| profile.architectures().contains(&name))
    }

    pub(crate) fn knows_type(self, ty: TensorType) -> bool {
        self.build_profile().is_some_and(|profile| profile.knows_type(ty))
    }

    /// Whether it knows this value of `tokenizer.ggml.model`.
    pub(crate) fn knows_tokenizer_model(self, name: &str) -> bool {
        self.build_profile().is_some_and(|profile| profile.tokenizer_models().contains(&name))
    }

    /// Whether it accepts this value of `tokenizer.ggml.pre` with a BPE tokenizer.
    pub(crate) fn knows_pre_tokenizer(self, name: &str) -> bool {
        self.build_profile().is_some_and(|profile| profile.pre_tokenizers().contains(&name))
    }
}

/// What one build of llama.cpp makes of a model's keys and tensors.
pub(crate) struct Assessment {
    pub(crate) architecture: &'static Architecture,
    pub(crate) facts: Facts,
    pub(crate) faults: Vec<Fault>,
    /// What the profile cannot vouch for.
    pub(crate) doubts: Vec<String>,
}

impl Assessment {
    /// `None` unless the file is a model of an architecture that the build can load.
    pub(crate) fn of(runtime: Runtime, model: &Model) -> Option<Self> {
        if !matches!(model.kind(), Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft) {
            return None;
        }
        let name = model.architecture()?;
        let architecture = runtime.build_profile()?.architecture(name).filter(|it| it.support() != Support::Refused)?;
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

/// Each build's assessment of a model, worked out once. It must be dropped when the model changes.
pub(crate) struct Assessments(Vec<OnceCell<Option<Assessment>>>);

impl Assessments {
    pub(crate) fn new() -> Self {
        Self(Runtime::builds().iter().map(|_| OnceCell::new()).collect())
    }

    pub(crate) fn get(&self, runtime: Runtime, model: &Model) -> Option<&Assessment> {
        let position = Runtime::builds().iter().position(|&build| Some(build) == runtime.build())?;
        self.0[position].get_or_init(|| Assessment::of(runtime, model)).as_ref()
    }
}

/// A fault that no finding tells of was hidden by another rule, so it leaves the verdict open too.
pub(crate) fn covers(runtime: Runtime, model: &Model) -> bool {
    Assessment::of(runtime, model)
        .is_some_and(|assessment| assessment.faults.is_empty() && assessment.doubts.is_empty())
}
