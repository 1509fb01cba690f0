//! What is known about llama.cpp and Ollama.

use std::cell::OnceCell;
use std::rc::Rc;

use ggufix_format::TensorType;
use ggufix_profile::{
    Architecture, Build, Difference, Effect, Facts, Fault, Judgement, NameKind, Profile, Quirk, Support,
};

use crate::model::keys::{TOKENIZER_MODEL, TOKENS};
use crate::{Kind, Model, Runtime};

impl Runtime {
    /// The whole profile that is nearest to the llama.cpp inside it.
    pub(crate) fn build_profile(self) -> Option<&'static Profile<'static>> {
        Some(self.measured_build()?.profile())
    }

    pub(crate) fn has_quirk(self, quirk: Quirk) -> bool {
        self.measured_build().is_some_and(|build| build.has_quirk(quirk))
    }

    /// Whether it knows this value of `general.architecture`. Like those below, false without a llama.cpp inside.
    pub(crate) fn knows_architecture(self, name: &str) -> bool {
        self.knows(NameKind::Architecture, name)
    }

    pub(crate) fn knows_type(self, ty: TensorType) -> bool {
        ty.is_current() && self.knows(NameKind::TensorType, &ty.to_string())
    }

    /// Whether it knows this value of `tokenizer.ggml.model`.
    pub(crate) fn knows_tokenizer_model(self, name: &str) -> bool {
        self.knows(NameKind::TokenizerModel, name)
    }

    /// Whether it accepts this value of `tokenizer.ggml.pre` with a BPE tokenizer.
    pub(crate) fn knows_pre_tokenizer(self, name: &str) -> bool {
        self.knows(NameKind::PreTokenizer, name)
    }

    fn knows(self, kind: NameKind, name: &str) -> bool {
        self.measured_build().is_some_and(|build| build.knows(kind, name))
    }
}

/// What one build of llama.cpp makes of a model's keys and tensors.
pub(crate) struct Assessment {
    pub(crate) architecture: &'static Architecture,
    pub(crate) facts: Rc<Facts>,
    pub(crate) faults: Vec<Fault>,
    /// What the profile cannot vouch for.
    pub(crate) doubts: Vec<String>,
    /// The differences of older builds that bear on this model.
    differences: Vec<&'static Difference>,
    /// Its build has no whole profile, and `differences` are only those of that build.
    is_derived: bool,
}

impl Assessment {
    /// `None` unless the file is a model of an architecture that the build can load.
    pub(crate) fn of(runtime: Runtime, model: &Model) -> Option<Self> {
        if !matches!(model.kind(), Kind::LanguageModel | Kind::Embedder | Kind::Reranker | Kind::Draft) {
            return None;
        }
        let name = model.architecture().filter(|name| runtime.knows_architecture(name))?;
        let architecture = runtime.build_profile()?.architecture(name).filter(|it| it.support() != Support::Refused)?;
        let in_reference = Self::as_architecture(architecture, model);
        let build = runtime.measured_build()?;
        Some(if build.reference() == build { in_reference } else { in_reference.in_build(build) })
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
        let differences = architecture.differences(model.keys(), &facts, &faults);
        Self { architecture, facts: Rc::new(facts), faults, doubts, differences, is_derived: false }
    }

    /// What follows from this assessment for a build that has the same profile as its reference.
    fn in_build(&self, build: Build) -> Self {
        let architecture = self.architecture;
        let differences: Vec<_> = self.differences.iter().copied().filter(|it| it.builds.contains(&build)).collect();
        let mut faults = Vec::new();
        let mut doubts = self.doubts.clone();
        for fault in &self.faults {
            match differences.iter().find(|it| it.is_about(architecture, fault)).map(|it| it.effect) {
                Some(Effect::Overlooks) => {}
                Some(Effect::MayOverlook) => doubts.push(format!("a fault that {build} runs some models with")),
                _ => faults.push(fault.clone()),
            }
        }
        if differences.iter().any(|it| it.effect == Effect::Doubts) {
            doubts.push(format!("such models in {build}"));
        }
        doubts.dedup();
        Self { architecture, facts: self.facts.clone(), faults, doubts, differences, is_derived: true }
    }

    /// Whether the two builds make the same of the model.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        std::ptr::eq(self.architecture, other.architecture)
            && self.faults == other.faults
            && self.doubts == other.doubts
            && self.limits().map(std::ptr::from_ref).eq(other.limits().map(std::ptr::from_ref))
    }

    /// Why the build refuses the model, although that is no fault for its reference.
    pub(crate) fn limits(&self) -> impl Iterator<Item = &'static Difference> {
        let own = if self.is_derived { &self.differences[..] } else { &[] };
        own.iter().copied().filter(|it| matches!(it.effect, Effect::Refuses | Effect::Needs))
    }
}

/// Each build's assessment of a model, worked out once. It must be dropped when the model changes.
pub(crate) struct Assessments(Vec<OnceCell<Option<Assessment>>>);

impl Assessments {
    pub(crate) fn new() -> Self {
        Self(Build::all().map(|_| OnceCell::new()).collect())
    }

    pub(crate) fn get(&self, runtime: Runtime, model: &Model) -> Option<&Assessment> {
        let build = runtime.measured_build()?;
        let position = Build::all().position(|other| other == build)?;
        let assess = || {
            if build.reference() == build {
                return Assessment::of(runtime, model);
            }
            if !runtime.knows_architecture(model.architecture()?) {
                return None;
            }
            Some(self.get(Runtime::of_build(build.reference()), model)?.in_build(build))
        };
        self.0[position].get_or_init(assess).as_ref()
    }

    /// A fault that no finding tells of was hidden by another rule, so it leaves the verdict open too.
    pub(crate) fn covers(&self, runtime: Runtime, model: &Model) -> bool {
        self.get(runtime, model)
            .is_some_and(|it| it.faults.is_empty() && it.doubts.is_empty() && it.limits().next().is_none())
    }
}
