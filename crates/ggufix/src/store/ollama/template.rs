//! Whether Ollama lays out a model's chats itself.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Layer, MAX_MANIFEST_BYTES, MODEL_LAYER, models_in};
use crate::store;

const TEMPLATE_LAYER: &str = "application/vnd.ollama.image.template";

#[derive(Deserialize)]
struct Manifest {
    config: Option<Layer>,
    layers: Vec<Layer>,
}

/// With either of these, Ollama writes the prompt with its own code.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    renderer: String,
    parser: String,
}

/// Whether `blob` lies in a store, and every model that uses it has a template layer or a built-in renderer.
pub(crate) fn has_own_template(blob: &Path) -> bool {
    let store = blob.parent().filter(|folder| folder.ends_with("blobs")).and_then(Path::parent);
    let Some(store) = store else { return false };
    let is_this_blob =
        |layer: &Layer| layer.media_type == MODEL_LAYER && layer.blob(store).is_some_and(|it| it == blob);
    let mut users: Vec<Manifest> = models_in(store).iter().filter_map(|(_, path)| read_json(path)).collect();
    users.retain(|manifest| manifest.layers.iter().any(is_this_blob));

    let has_template = |manifest: &Manifest| {
        let config_blob = manifest.config.as_ref().and_then(|layer| layer.blob(store));
        let config: Config = config_blob.and_then(|path| read_json(&path)).unwrap_or_default();
        let has_layer = manifest.layers.iter().any(|layer| layer.media_type == TEMPLATE_LAYER);
        has_layer || !config.renderer.is_empty() || !config.parser.is_empty()
    };
    !users.is_empty() && users.iter().all(has_template)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = store::open_file(path).ok()?.read_up_to(0, MAX_MANIFEST_BYTES).ok()?;
    serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0).ok()
}
