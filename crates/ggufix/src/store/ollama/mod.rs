//! Ollama's local store, which is only ever read.
//!
//! `manifests/HOST/NAMESPACE/MODEL/TAG` is a JSON file that lists a model's layers, and each layer is the file
//! `blobs/sha256-DIGEST`.

mod name;
mod template;

use std::env;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
pub(crate) use template::has_own_template;
use walkdir::WalkDir;

use crate::error::IoContext;
use crate::words::{list, quote, quote_path, suggestion};
use crate::{Error, Result, store};

const MODEL_LAYER: &str = "application/vnd.ollama.image.model";
/// The other layers that are GGUF files, each with the flag by which llama.cpp takes it.
const COMPANION_LAYERS: [(&str, &str); 2] =
    [("application/vnd.ollama.image.projector", "--mmproj"), ("application/vnd.ollama.image.adapter", "--lora")];
/// Where the Linux installer's service keeps its models.
const SERVICE_STORE: &str = "/usr/share/ollama/.ollama/models";
/// A manifest that lists every tensor as a layer has a few hundred kilobytes.
const MAX_MANIFEST_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

impl Layer {
    /// `None` unless the digest is a SHA-256, so that no manifest can lead out of the store.
    fn blob(&self, store: &Path) -> Option<PathBuf> {
        let hash = ["sha256:", "sha256-"].into_iter().find_map(|prefix| self.digest.strip_prefix(prefix))?;
        let is_hash = hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_hash.then(|| store.join("blobs").join(format!("sha256-{hash}")))
    }
}

/// The file that `path` stands for, if it is the name of a model in the store.
pub(crate) fn resolve(path: &Path) -> Result<Option<PathBuf>> {
    let Some(given) = name::after_scheme(path) else { return Ok(None) };
    let wanted = name::parts(given).ok_or_else(|| {
        Error::Usage(format!("{} is not an Ollama name, such as ollama://gemma3:4b", quote_path(path)))
    })?;
    let wanted = name::shortest(wanted);
    let stores = stores();
    let mut known = Vec::new();
    for store in &stores {
        let models = models_in(store);
        // Ollama ignores case, but a store may hold names that differ only in that.
        let matching = models.iter().filter(|(name, _)| name.eq_ignore_ascii_case(&wanted));
        if let Some((_, manifest)) = matching.min_by_key(|(name, _)| *name != wanted) {
            return blob_of(store, manifest, path).map(Some);
        }
        known.extend(models.into_iter().map(|(name, _)| name));
    }
    let stores = list(stores.iter().map(|store| quote_path(store)));
    let nearest = suggestion(&wanted, &known);
    let hint = if known.is_empty() { "; if Ollama keeps its models elsewhere, set OLLAMA_MODELS" } else { &nearest };
    Err(Error::input(path, format!("there is no model {} in {stores}{hint}", quote(&wanted))))
}

/// A file name for a copy of the model that `path` names: `gemma3-4b` for `ollama://gemma3:4b`.
pub(crate) fn local_name(path: &Path) -> Option<PathBuf> {
    let [.., model, tag] = name::parts(name::after_scheme(path)?)?;
    Some(format!("{model}-{tag}").into())
}

/// The projectors and adapters that every model with this blob has, each with llama.cpp's flag for it.
pub(crate) fn companions(blob: &Path) -> Vec<(&'static str, PathBuf)> {
    let store = blob.parent().filter(|folder| folder.ends_with("blobs")).and_then(Path::parent);
    let Some(store) = store else { return Vec::new() };
    let is_this_model = |layer: &Layer| layer.media_type == MODEL_LAYER && layer.blob(store).as_deref() == Some(blob);
    let as_companion = |layer: &Layer| {
        let (_, flag) = COMPANION_LAYERS.iter().find(|(media_type, _)| layer.media_type == *media_type)?;
        Some((*flag, layer.blob(store)?))
    };
    let mut shared: Option<Vec<_>> = None;
    for (_, manifest) in models_in(store) {
        let layers = layers_of(&manifest).unwrap_or_default();
        if layers.iter().any(is_this_model) {
            let companions: Vec<_> = layers.iter().filter_map(as_companion).collect();
            shared.get_or_insert_with(|| companions.clone()).retain(|companion| companions.contains(companion));
        }
    }
    shared.unwrap_or_default()
}

/// Refuses an output that is a name, or would lie among the blobs or manifests of a store.
pub(crate) fn check_output(path: &Path) -> Result<()> {
    let is_store = |root: &Path| root.join("manifests").is_dir() && root.join("blobs").is_dir();
    let is_part = |folder: &Path| {
        (folder.ends_with("blobs") || folder.ends_with("manifests")) && folder.parent().is_some_and(is_store)
    };
    // Links may lead into a store, and a store's own folders may be links.
    let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned())).unwrap_or_default();
    let is_direct = !folder.components().any(|part| part == Component::ParentDir);
    let places = [path.canonicalize().ok(), folder.canonicalize().ok(), is_direct.then_some(folder)];
    if name::after_scheme(path).is_some() || places.iter().flatten().any(|it| it.ancestors().any(is_part)) {
        let why = "is in Ollama's store, which ggufix only reads; write a file elsewhere and `ollama create` from that";
        return Err(Error::Usage(format!("{} {why}", quote_path(path))));
    }
    Ok(())
}

fn stores() -> Vec<PathBuf> {
    // Ollama strips blanks and quotes from its variables.
    let chosen = env::var("OLLAMA_MODELS").unwrap_or_default();
    match chosen.trim().trim_matches(['"', '\'']) {
        "" => {
            let service = Some(PathBuf::from(SERVICE_STORE)).filter(|store| store.is_dir());
            env::home_dir().map(|home| home.join(".ollama").join("models")).into_iter().chain(service).collect()
        }
        chosen => vec![chosen.into()],
    }
}

/// Each model's shortest name, and its manifest.
fn models_in(store: &Path) -> Vec<(String, PathBuf)> {
    let root = store.join("manifests");
    let manifests = WalkDir::new(&root).follow_links(true).min_depth(4).max_depth(4).sort_by_file_name();
    let named = manifests.into_iter().flatten().filter_map(|entry| {
        let parts: Vec<&str> = entry.path().strip_prefix(&root).ok()?.iter().filter_map(|part| part.to_str()).collect();
        Some((name::shortest(parts.try_into().ok()?), entry.path().to_owned()))
    });
    named.collect()
}

fn layers_of(manifest: &Path) -> Result<Vec<Layer>> {
    let bytes =
        store::open_file(manifest).and_then(|file| file.read_up_to(0, MAX_MANIFEST_BYTES)).cannot("read", manifest)?;
    let parsed: Manifest = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)
        .map_err(|error| Error::input(manifest, format!("it is not an Ollama manifest (line {})", error.line())))?;
    Ok(parsed.layers.unwrap_or_default())
}

fn blob_of(store: &Path, manifest: &Path, given: &Path) -> Result<PathBuf> {
    let layer = layers_of(manifest)?.into_iter().find(|layer| layer.media_type == MODEL_LAYER);
    let layer =
        layer.ok_or_else(|| Error::input(given, "it has no GGUF file: it is a cloud or a safetensors model"))?;
    let blob = layer.blob(store).ok_or_else(|| Error::input(manifest, "the digest of its model is not a SHA-256"))?;
    if !blob.try_exists().cannot("open", &blob)? {
        return Err(Error::input(given, format!("the store lacks {}; pull the model again", quote_path(&blob))));
    }
    Ok(blob)
}
