//! The environment variables and files that Hugging Face's own tools obey.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, io};

use ggufix_format::{Escaped, if_present};

use crate::place::PUBLIC_HUB;

const DEFAULT_TIMEOUT_SECONDS: u32 = 10;

/// The first of these variables that is set and not blank.
pub(super) fn variable(names: &[&str]) -> Option<String> {
    names
        .iter()
        .filter_map(|name| env::var(name).ok())
        .map(|value| value.trim().to_owned())
        .find(|value| !value.is_empty())
}

fn is_on(names: &[&str]) -> bool {
    variable(names).is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_ascii_lowercase().as_str()))
}

fn path_in(names: &[&str]) -> Option<PathBuf> {
    let path = PathBuf::from(variable(names)?);
    match path.strip_prefix("~") {
        Ok(rest) => Some(env::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}

fn hub_home() -> Option<PathBuf> {
    let caches = || path_in(&["XDG_CACHE_HOME"]).or_else(|| Some(env::home_dir()?.join(".cache")));
    path_in(&["HF_HOME"]).or_else(|| Some(caches()?.join("huggingface")))
}

/// The address of the Hub, without a slash at its end.
pub(super) fn endpoint() -> String {
    variable(&["HF_ENDPOINT"]).map_or_else(|| PUBLIC_HUB.into(), |endpoint| endpoint.trim_end_matches('/').into())
}

pub(super) fn is_offline() -> bool {
    is_on(&["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
}

/// How long a server may stay silent.
pub(super) fn timeout() -> Duration {
    let seconds = variable(&["HF_HUB_DOWNLOAD_TIMEOUT"]).and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS).into())
}

pub(super) fn cache_folder() -> Option<PathBuf> {
    path_in(&["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"]).or_else(|| Some(hub_home()?.join("hub")))
}

/// The user's access token. No error repeats it.
pub(super) fn token() -> io::Result<Option<String>> {
    if is_on(&["HF_HUB_DISABLE_IMPLICIT_TOKEN"]) {
        return Ok(None);
    }
    let (token, origin) = match variable(&["HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"]) {
        Some(token) => (token, "HF_TOKEN".into()),
        None => {
            let Some(file) = path_in(&["HF_TOKEN_PATH"]).or_else(|| Some(hub_home()?.join("token"))) else {
                return Ok(None);
            };
            let origin = Escaped(file.as_os_str().as_encoded_bytes()).to_string();
            let unreadable = |error| io::Error::other(format!("the token in {origin} cannot be read: {error}"));
            let saved = if_present(fs::read(&file)).map_err(unreadable)?.unwrap_or_default();
            (encoding_rs::UTF_8.decode(&saved).0.trim().to_owned(), origin)
        }
    };
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(io::Error::other(format!("{origin} holds spaces or other characters that no token has")));
    }
    if token.is_empty() { Ok(None) } else { Ok(Some(token)) }
}
