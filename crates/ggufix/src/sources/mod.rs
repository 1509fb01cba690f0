//! What a model was published with: a folder of Hugging Face files, one such file, or another GGUF file.

pub(crate) mod config;
mod folder;
mod merges_txt;
mod offer;
pub(crate) mod safetensors;
mod tokenizer_json;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use folder::Folder;
use ggufix_format::{MAGIC, Strings};
pub(crate) use offer::Offer;

use crate::error::IoContext;
use crate::model::file_names::ShardName;
use crate::model::{Files, keys};
use crate::{Error, Model, Result, input};

/// The original of a model, to compare it with and to take missing parts from.
#[derive(Clone)]
pub struct Source {
    paths: Vec<PathBuf>,
    /// The source itself, if it is a GGUF file.
    pub(crate) gguf: Option<Model>,
    pub(crate) tokenizer: Arc<Tokenizer>,
    /// The model's `config.json`.
    pub(crate) config: Option<Arc<config::Config>>,
    /// The original weights.
    pub(crate) checkpoint: Option<Arc<safetensors::Checkpoint>>,
}

/// What a source says about the tokenizer, whichever files it came from.
#[derive(Default)]
pub(crate) struct Tokenizer {
    /// Each token with its id.
    pub(crate) tokens: Vec<(u32, Box<[u8]>)>,
    /// As GGUF spells them: two tokens with a space between.
    pub(crate) merges: Strings,
    /// What was passed over while reading.
    pub(crate) remarks: Vec<String>,
}

impl Source {
    /// Reads a folder, one of a folder's files, or the header of a GGUF file. Of a shard set, only the first is read.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !input::is_folder(path)
            && input::open(path).and_then(|file| file.read_up_to(0, MAGIC.len())).cannot("open", path)? == MAGIC
        {
            return Self::from_gguf(path);
        }
        let mut folder = Folder::new(path)?;
        let mut tokenizer = Tokenizer::default();
        tokenizer_json::read(&mut folder, &mut tokenizer)?;
        merges_txt::read(&mut folder, &mut tokenizer)?;
        let config = config::read(&mut folder)?.map(Arc::new);
        let checkpoint = safetensors::read(&mut folder)?.map(Arc::new);
        Ok(Self { checkpoint, paths: folder.into_paths()?, gguf: None, tokenizer: Arc::new(tokenizer), config })
    }

    /// The files that were read.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }

    fn from_gguf(path: &Path) -> Result<Self> {
        let first = ShardName::parse(path).map_or_else(|| path.to_owned(), |name| name.sibling(0));
        let only_the_first =
            |path: &Path| if path == first { input::open(path) } else { Err(std::io::ErrorKind::NotFound.into()) };
        let model = Model::new(Files::open(&first, &only_the_first)?)?;
        let parsed = &model.files.first().parsed;
        if let Some(damage) =
            model.damage().filter(|_| parsed.declared_keys == 0 || (model.keys.len() as u64) < parsed.declared_keys)
        {
            return Err(Error::input(&first, damage));
        }
        let tokens =
            model.get_strings(keys::TOKENS).into_iter().flat_map(|tokens| (0..).zip(tokens.iter().map(Box::from)));
        let merges = model.get_strings(keys::MERGES).cloned().unwrap_or_default();
        let tokenizer = Arc::new(Tokenizer { tokens: tokens.collect(), merges, remarks: Vec::new() });
        // The shards that were not read are still no place for an output.
        let paths = [model.paths(), &model.files.missing].concat();
        Ok(Self { paths, gguf: Some(model), tokenizer, config: None, checkpoint: None })
    }
}
