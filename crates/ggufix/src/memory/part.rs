//! One file of those that run together.

use ggufix_format::{Escaped, TensorType};

use super::network::Network;
use super::settings::{Habits, Settings};
use super::units::{cache_type_name, format_bytes};
use super::weights::{self, Weights};
use super::{MemoryOptions, Needs, projector};
use crate::runtime::llama::Assessment;
use crate::words::quote_path;
use crate::{Error, Kind, Model, Result};

/// A model that keeps a context: the main one, or a draft.
pub(super) struct TextModel<'a> {
    pub network: Network<'a>,
    pub weights: Weights,
    /// Whether the runtime is known to refuse the file as it is.
    pub is_refused: bool,
    options: MemoryOptions,
}

impl<'a> TextModel<'a> {
    pub(super) fn new(model: &'a Model, options: &MemoryOptions) -> Result<Self> {
        let Some(network) = Network::of(model) else { return Err(unknown_architecture(model)) };
        let assessment = Assessment::of(options.runtime, model);
        let weights = Weights::of(&network, assessment.as_ref(), Habits::of(options.runtime));
        let has_unknown_type = model.tensors().iter().any(|tensor| !options.runtime.knows_type(tensor.ty()));
        let is_refused = has_unknown_type || assessment.is_none_or(|assessment| !assessment.faults.is_empty());
        let text_model = Self { network, weights, is_refused, options: options.clone() };
        text_model.ensure_usable()?;
        Ok(text_model)
    }

    /// A draft has flags of its own for the type of its cache.
    pub(super) fn draft(model: &'a Model, options: &MemoryOptions) -> Result<Self> {
        Self::new(model, &MemoryOptions { cache_type: TensorType::F16, ..options.clone() })
    }

    fn ensure_usable(&self) -> Result<()> {
        let network = &self.network;
        let path = network.numbers.model.path();
        let mut needed = vec!["block_count", "embedding_length"];
        if network.keeps_context && network.blocks.iter().any(|block| block.attends) {
            needed.push("attention.head_count");
        }
        if let Some(key) = needed.into_iter().find(|key| network.numbers.given(key).is_none()) {
            let key = network.numbers.model.own_key(key).unwrap_or_default();
            return Err(Error::input(path, format!("it lacks the key {key}; try: ggufix check {}", quote_path(path))));
        }
        match network.cache_type_problem(&self.settings(1)) {
            Some(why) => {
                let name = cache_type_name(self.options.cache_type);
                Err(Error::input(path, format!("its cache cannot have the type {name}, because {why}")))
            }
            None => Ok(()),
        }
    }

    pub(super) fn settings(&self, context: u64) -> Settings {
        Settings::new(&self.network, &self.options, context)
    }

    pub(super) fn needs(&self, context: u64) -> Needs {
        let settings = self.settings(context);
        Needs {
            weights: bytes(self.weights.on_processor()),
            context: bytes(self.network.context(&settings).iter().sum()),
            compute: bytes(self.network.compute_buffer(&settings)),
        }
    }
}

/// A file that is loaded along with the main model.
pub(super) enum Companion<'a> {
    Draft(Box<TextModel<'a>>),
    /// One whose needs do not depend on the context.
    Fixed(Needs),
}

impl<'a> Companion<'a> {
    pub(super) fn new(model: &'a Model, options: &MemoryOptions) -> Result<Self> {
        match model.kind() {
            Kind::Draft | Kind::LanguageModel => Ok(Self::Draft(Box::new(TextModel::draft(model, options)?))),
            Kind::Projector => Ok(Self::Fixed(Needs {
                weights: bytes(weights::all_bytes(model)),
                context: 0,
                compute: bytes(projector::compute_buffer(model)),
            })),
            Kind::Adapter | Kind::ControlVector => {
                Ok(Self::Fixed(Needs { weights: bytes(weights::all_bytes(model)), ..Needs::default() }))
            }
            _ => Err(Error::input(model.path(), "it is not a projector, a draft, an adapter or a control vector")),
        }
    }

    pub(super) fn needs(&self, context: u64) -> Needs {
        match self {
            Self::Draft(draft) => draft.needs(context),
            Self::Fixed(needs) => *needs,
        }
    }
}

fn unknown_architecture(model: &Model) -> Error {
    let weights = format_bytes(bytes(weights::all_bytes(model)));
    let why = match model.architecture() {
        Some(name) => {
            format!("ggufix does not know how the architecture {} keeps its context", Escaped(name.as_bytes()))
        }
        None => "it does not say which architecture it has".into(),
    };
    Error::input(model.path(), format!("{why}, so there is no estimate; the weights alone take {weights}"))
}

/// Only a damaged file can need more than this type holds.
pub(super) fn bytes(sum: u128) -> u64 {
    sum.try_into().unwrap_or(u64::MAX)
}
