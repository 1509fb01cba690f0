//! The caches that name files by their hashes. Their owners never look at a file again, so a change would go unnoticed.

use std::path::Path;

use super::folder_of;

/// Why the file at `path` must not be changed, if it lies in such a cache.
pub(crate) fn why_protected(path: &Path) -> Option<&'static str> {
    // A cache is made of links, and they may lead into it or out of it. So both ends count.
    let link = folder_of(path).canonicalize().ok()?.join(path.file_name()?);
    by_name(&link).or_else(|| by_name(&path.canonicalize().ok()?))
}

fn by_name(path: &Path) -> Option<&'static str> {
    const OLLAMA: &str = "it is a blob in Ollama's store, which is named by its hash";
    const HUB: &str = "it is in Hugging Face's cache, whose users take it for the published file";
    let names: Vec<_> = path.iter().map(|name| name.to_string_lossy()).collect();
    let names: Vec<&str> = names.iter().map(|name| &**name).collect();
    let is_in_repository =
        names.windows(2).any(|pair| is_repository(pair[0]) && matches!(pair[1], "blobs" | "snapshots"));
    match names[..] {
        [.., "blobs", name] if name.starts_with("sha256") => Some(OLLAMA),
        [.., "blobs", name] if is_hash(name) => Some(HUB),
        // huggingface_hub 2.8 shares large files among repositories, under the first two digits of their hashes.
        [.., "blobs", prefix, name] if is_hash(name) && prefix.len() == 2 => Some(HUB),
        _ if is_in_repository => Some(HUB),
        _ => None,
    }
}

fn is_repository(name: &str) -> bool {
    ["models--", "datasets--", "spaces--", "kernels--"].iter().any(|kind| name.starts_with(kind))
}

fn is_hash(name: &str) -> bool {
    name.len() == 64 && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
