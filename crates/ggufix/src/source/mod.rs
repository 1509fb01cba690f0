//! What a model was published with: a folder of Hugging Face files, one such file, or another GGUF file.

mod agreement;
pub(crate) mod config;
mod conventions;
mod embedder;
mod folder;
mod gguf;
mod identity;
mod merges_txt;
mod offer;
mod rebuild;
pub(crate) mod safetensors;
mod sentencepiece;
mod settings;
mod sizes;
mod templates;
mod tiktoken;
mod tokenizer;
mod tokenizer_json;
mod vocab;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

pub(crate) use folder::Folder;
use ggufix_format::MAGIC;
pub(crate) use identity::Identity;
pub(crate) use offer::Offer;
pub(crate) use templates::template_key;
pub(crate) use tokenizer::{Certainty, Entry, Splitting, Tokenizer};

use crate::error::IoContext;
use crate::{Error, Model, Result, Store};

/// The original of a model, to compare it with and to take missing parts from.
#[derive(Clone)]
pub struct Source {
    /// The folder or file that the user named.
    pub(crate) given: PathBuf,
    paths: Vec<PathBuf>,
    /// The source itself, if it is a GGUF file.
    pub(crate) gguf: Option<Model>,
    pub(crate) tokenizer: Arc<Tokenizer>,
    /// The model's `config.json`.
    pub(crate) config: Option<Arc<config::Config>>,
    /// The original weights, unless the source is a GGUF file or one file of a tokenizer.
    pub(crate) checkpoint: Option<Arc<safetensors::Checkpoint>>,
    last_comparison: Arc<identity::LastComparison>,
    pub(crate) store: Arc<dyn Store>,
    is_folder: bool,
    /// What it says about embeddings, once a rule has asked.
    embedder: Arc<OnceLock<Result<embedder::Embedder, String>>>,
}

impl Source {
    /// Reads a folder, one of a folder's files, or the header of a GGUF file. Of a shard set, only the first is read.
    pub fn open_in(store: Arc<dyn Store>, path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref().to_owned();
        let is_folder = store.is_folder(&given).cannot("open", &given)?;
        if store.is_being_edited(&given) {
            return Err(Error::Interrupted(given));
        }
        let start = || store.open(&given).and_then(|file| file.read_up_to(0, MAGIC.len())).cannot("open", &given);
        if !is_folder && start()? == MAGIC {
            let model = gguf::open(&store, &given)?;
            // The shards that were not read are still no place for an output.
            let paths = [model.paths(), &model.files.missing].concat();
            let tokenizer = Arc::new(gguf::tokenizer(&model));
            return Ok(Self {
                given,
                paths,
                gguf: Some(model),
                tokenizer,
                config: None,
                checkpoint: None,
                last_comparison: Arc::default(),
                store,
                is_folder,
                embedder: Arc::default(),
            });
        }
        let mut folder = Folder::new(store.clone(), given.clone(), is_folder);
        let config = config::read(&mut folder)?.map(Arc::new);
        let tokenizer = Arc::new(read_tokenizer(&mut folder, config.as_deref())?);
        let checkpoint = safetensors::find(&mut folder)?.map(Arc::new);
        Ok(Self {
            given,
            paths: folder.into_paths()?,
            gguf: None,
            tokenizer,
            config,
            checkpoint,
            last_comparison: Arc::default(),
            store,
            is_folder,
            embedder: Arc::default(),
        })
    }

    /// Whether it has weights in safetensors files. Their headers are read to tell.
    pub fn has_safetensors(&self) -> Result<bool> {
        let Some(checkpoint) = &self.checkpoint else { return Ok(false) };
        let contents = checkpoint.contents()?;
        Ok(!contents.tensors.is_empty() || !contents.packed.is_empty())
    }

    /// The files that were read.
    pub fn paths(&self) -> &[PathBuf] {
        &self.paths
    }
}

/// On a server each name costs a request, so a file is asked for only if those before it leave a need.
fn read_tokenizer(folder: &mut Folder, config: Option<&config::Config>) -> Result<Tokenizer> {
    let mut tokenizer = Tokenizer::default();
    let had_json = tokenizer_json::read(folder, &mut tokenizer)?;
    vocab::read_table(folder, &mut tokenizer)?;
    sentencepiece::read(folder, &mut tokenizer, config.map(config::TextConfig))?;
    vocab::read_list(folder, &mut tokenizer)?;
    tiktoken::read(folder, &mut tokenizer)?;
    merges_txt::read(folder, &mut tokenizer)?;
    let settings = settings::read(folder, &mut tokenizer, config, had_json)?;
    conventions::apply(&mut tokenizer, config.map(config::TextConfig));
    templates::read(folder, &mut tokenizer, &settings)?;
    Ok(tokenizer)
}

/// Whether a name that a file of the source gives can only mean something that lies beside that file.
fn is_plain_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '\\', ':', '?', '#', '%', '\0'])
}
