//! The tensors that a model should have, going by its source.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ggufix_convert::{Buffers, Checkpoint, Conversion, Converted, Weights};
use ggufix_format::{Escaped, TensorType};

use super::pass::{Extent, Reader};
use super::tolerance::{Tolerance, quantization_error};
use super::{dims_of, kind_of, stored_of, weights_of};
use crate::error::IoContext;
use crate::runtime::dialects;
use crate::source::Identity;
use crate::source::config::TextConfig;
use crate::{Model, Source, Tensor};

pub(crate) const EMBEDDING: &str = "token_embd.weight";
pub(crate) const HEAD: &str = "output.weight";
/// llama.cpp's names for the pooler of BERT, which the converter drops, and the original's.
pub(crate) const POOLER: [(&str, &str); 2] = [("cls.weight", "pooler.dense.weight"), ("cls.bias", "pooler.dense.bias")];
/// These have a row for each token. Converters add or remove unused rows at the end.
const PER_TOKEN: [&str; 4] = [EMBEDDING, HEAD, "output.bias", "per_layer_token_embd.weight"];
/// Ways to quantize a checkpoint that leave its other tensors as they were. AWQ, for one, rescales the norms.
const PARTIAL_QUANTIZATIONS: [&str; 2] = ["fp8", "mxfp4"];

/// The source's weights, as the converter would write them.
pub(crate) struct Original {
    pub(crate) path: PathBuf,
    pub(crate) converted: Converted,
    /// The source, if it is a GGUF file.
    pub(crate) gguf: Option<Model>,
    /// Whether `config.json` says that the embedding is the output layer too.
    pub(crate) is_tied: bool,
}

/// One tensor of the original, beside the tensor of the model that it is compared with.
#[derive(Clone)]
pub(crate) struct Counterpart {
    pub(crate) weights: Weights,
    pub(crate) tolerance: Tolerance,
    /// How many weights the two share, counted from the first.
    pub(crate) shared: u64,
}

/// Why a tensor cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    NoCounterpart,
    PackedOriginal,
    OtherShape,
    Undecodable,
    TooCoarse,
}

impl Obstacle {
    /// Follows a list of tensors.
    pub(crate) fn reason(self) -> &'static str {
        match self {
            Self::NoCounterpart => "no counterpart is known in the source",
            Self::PackedOriginal => "quantized or incomplete in the source",
            Self::OtherShape => "another shape in the source",
            Self::Undecodable => "cut off, or in a form that cannot be decoded",
            Self::TooCoarse => "too coarsely quantized in both files",
        }
    }
}

impl Original {
    /// The error tells why the source's weights cannot be compared with this model's.
    pub(crate) fn of(source: &Source, model: &Model) -> Result<Self, String> {
        if Self::is_another_model(source, model) {
            return Err("the source is another model".into());
        }
        if !matches!(layout_of(model), Layout::Official) {
            return Err("the file has another program's layout".into());
        }
        let mut original =
            Self { path: source.given.clone(), converted: Converted::default(), gguf: None, is_tied: false };
        if let Some(first_shard) = &source.gguf {
            let gguf = all_shards(source, first_shard).map_err(|error| error.to_string())?;
            let gguf = match layout_of(&gguf) {
                Layout::Official => gguf,
                Layout::Translated(translated) => *translated,
                Layout::Untranslatable => return Err("the source has another program's layout".into()),
            };
            if gguf.architecture() != model.architecture() {
                return Err("the source has another architecture".into());
            }
            for tensor in gguf.tensors() {
                original.converted.tensors.entry(tensor.name.to_string_lossy().into()).or_insert(weights_of(tensor));
            }
            if gguf.tensors().is_empty() {
                return Err("the source has no weights".into());
            }
            original.gguf = Some(gguf);
        } else {
            let settings = source.text_config();
            original.converted = convert(source, settings, model)?;
            original.is_tied = settings.and_then(|it| it.get("tie_word_embeddings")?.as_bool()) == Some(true);
        }
        if original.converted.tensors.is_empty() {
            return Err("the source has no tensor with a name that belongs to this architecture".into());
        }
        Ok(original)
    }

    /// Whether the source is plainly another model, such as a larger one that was given for its tokenizer.
    pub(crate) fn is_another_model(source: &Source, model: &Model) -> bool {
        let identity = source.identify(model);
        identity.is_other() || identity == Identity::Target
    }

    /// Whether the original's output layer is the embedding of `model`, which llama.cpp then takes in its place.
    pub(crate) fn head_is_embedding_of(&self, model: &Model) -> crate::Result<bool> {
        let Some(embedding) = model.tensor(EMBEDDING) else { return Ok(false) };
        let Ok(head) = self.counterpart(HEAD, embedding) else { return Ok(false) };
        let reader = Reader { model_path: model.path(), original_path: &self.path, progress: &() };
        Ok(reader.distance(embedding, &head, Extent::Samples(4))?.is_within_tolerance())
    }

    /// What the tensor with this name should hold.
    pub(crate) fn weights(&self, name: &str) -> Option<Weights> {
        self.converted.weights(self.untied(name))
    }

    /// The same as it is stored, if the source is a GGUF file.
    pub(crate) fn stored(&self, name: &str) -> Option<&Tensor> {
        self.gguf.as_ref()?.tensor(self.untied(name))
    }

    /// Where the original has no output layer, that of the model can only be a copy of the embedding.
    fn untied<'a>(&self, name: &'a str) -> &'a str {
        if name == HEAD && !self.converted.tensors.contains_key(HEAD) { EMBEDDING } else { name }
    }

    /// The original's tensor `name`, ready to be compared with `tensor`.
    pub(crate) fn counterpart(&self, name: &str, tensor: &Tensor) -> Result<Counterpart, Obstacle> {
        let Some(weights) = self.weights(name) else {
            let is_absent = self.converted.parts_of(self.untied(name)).is_empty();
            return Err(if is_absent { Obstacle::NoCounterpart } else { Obstacle::PackedOriginal });
        };
        let own_count = weights_of(tensor).ok_or(Obstacle::Undecodable)?.count();
        let tolerance = Tolerance::between(tensor.ty, coarsest_type(&weights)).ok_or(Obstacle::TooCoarse)?;
        let has_same_rows = tensor.dims.len() == 1 || tensor.dims.first() == dims_of(&weights).first();
        if own_count != weights.count() && !(PER_TOKEN.contains(&name) && has_same_rows) {
            return Err(Obstacle::OtherShape);
        }
        Ok(Counterpart { shared: own_count.min(weights.count()), weights, tolerance })
    }
}

/// The least exact of the types in which these weights are stored.
pub(crate) fn coarsest_type(weights: &Weights) -> TensorType {
    let error = |ty: &TensorType| quantization_error(*ty).unwrap_or(0.0);
    weights.stored_types().max_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(TensorType::F32)
}

/// Whether a small tensor of the original at `path` is all zeros.
pub(crate) fn is_all_zero(weights: &Weights, path: &Path) -> crate::Result<bool> {
    const MAX_WEIGHTS: u64 = 1 << 22;
    if weights.count() > MAX_WEIGHTS {
        return Ok(false);
    }
    let mut values = vec![0.0; weights.count() as usize];
    weights.read(0, &mut values, &mut Buffers::default()).cannot("read", path)?;
    Ok(values.iter().all(|value| *value == 0.0))
}

/// How a model stands to the names and shapes of llama.cpp's own converter.
enum Layout {
    Official,
    Translated(Box<Model>),
    Untranslatable,
}

fn layout_of(model: &Model) -> Layout {
    let Some(dialect) = dialects::of(model) else { return Layout::Official };
    match dialect.translate(model) {
        _ if !dialect.is_translated() => Layout::Untranslatable,
        Ok(translation) if translation.edits.is_empty() => Layout::Official,
        Ok(translation) => Layout::Translated(Box::new(translation.editor.model)),
        Err(_) => Layout::Untranslatable,
    }
}

/// A source is opened by its first shard, which is all that its keys need.
fn all_shards(source: &Source, first: &Model) -> crate::Result<Model> {
    if first.files.is_whole() { Ok(first.clone()) } else { Model::open_in(source.store.clone(), &source.given) }
}

fn checkpoint_of(source: &Source) -> Result<Checkpoint, String> {
    let contents = source.checkpoint.as_ref().map(|checkpoint| checkpoint.contents());
    let mut checkpoint = Checkpoint::default();
    if let Some(contents) = contents.transpose().map_err(|error| error.to_string())? {
        for (name, tensor) in &contents.tensors {
            checkpoint.insert(name, stored_of(tensor));
        }
        for packed in &contents.packed {
            match packed.dtype.as_str() {
                "U8" => checkpoint.insert_bytes(&packed.name, packed.shape.clone(), packed.data.shared()),
                _ => checkpoint.insert(&packed.name, None),
            }
        }
    }
    if checkpoint.patterns().next().is_none() {
        return Err("the source has no weights; give a folder with safetensors files".into());
    }
    Ok(checkpoint)
}

fn convert(source: &Source, settings: Option<TextConfig>, model: &Model) -> Result<Converted, String> {
    let checkpoint = checkpoint_of(source)?;
    let class = source.config.as_ref().and_then(|config| config.get("architectures")?.get(0)?.as_str());
    let architecture = model.architecture().unwrap_or_default();
    let Some(conversion) = Conversion::find(architecture, class) else {
        let class = Escaped(class.unwrap_or("a checkpoint").as_bytes());
        return Err(format!("the conversion of {class} to this architecture has not been measured"));
    };
    if let Some(quantization) = settings.and_then(|it| it.get("quantization_config")?.get("quant_method")?.as_str())
        && !PARTIAL_QUANTIZATIONS.contains(&quantization)
    {
        return Err(format!("the source is quantized with {}", Escaped(quantization.as_bytes())));
    }

    // A config.json may leave out the numbers that are the default of its class.
    let stated = |name: &str| settings?.get(name)?.as_u64();
    let setting = |name: &str| match (stated(name), name) {
        (None, "num_attention_heads") if stated("n_head").or(stated("n_heads")).is_none() => {
            largest_own(model, "attention.head_count")
        }
        (None, "num_key_value_heads") => largest_own(model, "attention.head_count_kv"),
        (value, _) => value,
    };
    let kinds: BTreeSet<String> = model.tensors().iter().map(kind_of).collect();
    let mut converted = conversion.with_names(|kind| kinds.contains(kind)).convert(&checkpoint, &setting);
    add_pooler(&mut converted, &checkpoint);
    Ok(converted)
}

/// A number of the architecture, which a hybrid model gives for each block, with 0 where it does not apply.
fn largest_own(model: &Model, ending: &str) -> Option<u64> {
    let value = model.get_own(ending)?;
    match value.as_array() {
        Some(items) => (0..items.len()).filter_map(|at| items.get(at)?.as_u64()).max(),
        None => value.as_u64(),
    }
}

/// A classifier that has no dense layer of its own was trained on the output of the pooler.
fn add_pooler(converted: &mut Converted, checkpoint: &Checkpoint) {
    if !converted.tensors.contains_key("cls.output.weight") {
        return;
    }
    for (name, original_name) in POOLER {
        if let Some(stored) = checkpoint.get(original_name) {
            converted.tensors.entry(name.into()).or_insert(Some(stored.clone().into()));
        }
    }
}
