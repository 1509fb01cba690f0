//! What a sentence-transformers model does after its last block: `modules.json`, and the folders that it names.

use serde::Deserialize;
use serde_json::Value as Json;

use super::{Folder, Source};
use crate::runtime::Pooling;

/// The names of the ways to pool that llama.cpp has: the flag, and the value of `pooling_mode` in newer releases.
const MODES: [(&str, &str, Pooling); 3] = [
    ("pooling_mode_mean_tokens", "mean", Pooling::Mean),
    ("pooling_mode_cls_token", "cls", Pooling::FirstToken),
    ("pooling_mode_lasttoken", "lasttoken", Pooling::LastToken),
];

#[derive(Clone, Copy, Default)]
pub(crate) struct Embedder {
    pub(crate) pooling: Option<Pooling>,
    /// The dense layers that follow the pooling.
    pub(crate) dense_layers: usize,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    #[serde(rename = "type")]
    class: String,
}

impl Source {
    /// What the source says about embeddings. The error tells why that cannot be known.
    pub(crate) fn embedder(&self) -> Result<Embedder, String> {
        let read = || match &self.gguf {
            Some(gguf) => Ok(Embedder { pooling: gguf.pooling(), dense_layers: 0 }),
            None => read(&mut Folder::new(self.store.clone(), self.given.clone(), self.is_folder)),
        };
        self.embedder.get_or_init(read).clone()
    }
}

fn read(folder: &mut Folder) -> Result<Embedder, String> {
    let modules: Vec<Module> = folder.json("modules.json").map_err(|error| error.to_string())?.unwrap_or_default();
    let dense_layers = modules.iter().filter(|module| module.class.ends_with("Dense")).count();
    let Some(module) = modules.iter().find(|module| module.class.ends_with("Pooling")) else {
        return Ok(Embedder { pooling: None, dense_layers });
    };
    if !super::is_plain_name(&module.path) {
        return Err("modules.json of the source names a folder that is not beside it".into());
    }
    let settings: Option<serde_json::Map<String, Json>> =
        folder.json(&format!("{}/config.json", module.path)).map_err(|error| error.to_string())?;
    let settings = settings.ok_or("the source lacks the folder that its modules.json names")?;

    let flags =
        settings.iter().filter(|(name, value)| name.starts_with("pooling_mode_") && **value == Json::Bool(true));
    let mut chosen: Vec<&str> = flags.map(|(name, _)| name.as_str()).collect();
    match settings.get("pooling_mode") {
        Some(Json::String(mode)) => chosen = vec![mode],
        Some(Json::Array(modes)) => chosen = modes.iter().filter_map(Json::as_str).collect(),
        _ => {}
    }
    match MODES.iter().find(|(flag, mode, _)| chosen == [*flag] || chosen == [*mode]) {
        Some((.., pooling)) => Ok(Embedder { pooling: Some(*pooling), dense_layers }),
        None => Err("the source pools in a way that llama.cpp does not have".into()),
    }
}
