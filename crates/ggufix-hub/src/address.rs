//! Addresses as text: telling one from a path, taking one apart, and showing it.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// The query parameter with which a Hub page names the file that it shows.
pub(crate) const SHOWN_FILE: &str = "show_file_info";
/// Query parameters of Hub pages and download links. Any other may be a signature or a key.
const HARMLESS_PARAMETERS: [&str; 2] = ["download", SHOWN_FILE];
pub(crate) const PUBLIC_HOSTS: [&str; 3] = ["huggingface.co", "www.huggingface.co", "hf.co"];
const HIDDEN: &str = "***";

/// `scheme://credentials@host/path?query#fragment`, without the fragment. Absent parts are empty.
#[derive(Clone, Copy)]
pub(crate) struct Address<'a> {
    pub(crate) scheme: &'static str,
    pub(crate) credentials: &'a str,
    /// With its port. After `hf://`, the first name.
    pub(crate) host: &'a str,
    /// With its leading slash.
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
}

impl<'a> Address<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.trim().split_once("://")?;
        let scheme = ["https", "http", "hf"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
        // What follows `hf://` is written as it is, and is not a URL.
        let rest = if scheme == "hf" { rest } else { rest.split_once('#').map_or(rest, |(before, _)| before) };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (credentials, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        Some(Self { scheme, credentials, host, path, query })
    }

    /// The scheme, host and port in one spelling: equal for two addresses on the same server.
    pub(crate) fn server(&self) -> String {
        let usual_port = if self.scheme == "https" { ":443" } else { ":80" };
        format!("{}://{}", self.scheme, self.host.strip_suffix(usual_port).unwrap_or(self.host).to_ascii_lowercase())
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<Cow<'a, str>> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(decode)
    }
}

pub(crate) fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// Whether `path` is an address, which begins with `https://`, `http://` or `hf://`, and not a local path.
pub fn is_address(path: &Path) -> bool {
    Address::of(&path.to_string_lossy()).is_some()
}

/// The address that was probably meant by `text`, which has no scheme and is not a file or folder.
///
/// llama.cpp takes `owner/repo:Q4_K_M`, and Ollama takes `hf.co/owner/repo:Q4_K_M`.
pub fn intended_address(text: &str) -> Option<String> {
    let after_host = PUBLIC_HOSTS.iter().find_map(|host| text.strip_prefix(host)?.strip_prefix('/'));
    let names = after_host.unwrap_or(text);
    let (repository, tag) = names.split_once(':').unwrap_or((names, ""));
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    let is_repository = repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name));
    if is_repository && (tag.is_empty() || is_name(tag)) && !repository.to_ascii_lowercase().ends_with(".gguf") {
        Some(format!("hf://{names}"))
    } else if after_host.is_some() {
        Some(format!("https://{text}"))
    } else {
        None
    }
}

/// `path`, safe to show or log: the credentials and the query of an address become `***`.
pub fn without_secrets(path: &Path) -> Cow<'_, Path> {
    let text = path.to_string_lossy();
    let Some(address) = Address::of(&text) else { return path.into() };
    let credentials = if address.credentials.is_empty() { String::new() } else { format!("{HIDDEN}@") };
    let query = shown_query(address.query);
    PathBuf::from(format!("{}://{credentials}{}{}{query}", address.scheme, address.host, address.path)).into()
}

/// `message` with the credentials and the query of every URL in it hidden, even if its scheme is mistyped.
pub fn hide_secrets_in(message: &str) -> String {
    let mut shown = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once("://") {
        let word = after.split(|c: char| c.is_whitespace() || c.is_control()).next().unwrap_or_default();
        let url = word.trim_end_matches(['\'', '"', '`', ':', ';', ',']);
        rest = &after[url.len()..];
        shown += before;
        shown += "://";

        // A password may hold a slash that was not escaped, so the last `@` after a `name:` counts too.
        let host = url.split('/').next().unwrap_or_default();
        let has_password = host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let credentials_end = if has_password { url.rfind('@') } else { host.rfind('@') };
        if credentials_end.is_some() {
            shown += HIDDEN;
        }
        let url = &url[credentials_end.unwrap_or(0)..];
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        shown += place;
        shown += &shown_query(query);
    }
    shown + rest
}

/// A query with its question mark, hidden unless it is harmless.
fn shown_query(query: &str) -> String {
    let is_harmless = |pair: &str| pair.split_once('=').is_some_and(|(name, _)| HARMLESS_PARAMETERS.contains(&name));
    if query.is_empty() {
        String::new()
    } else if query.split('&').all(is_harmless) {
        format!("?{query}")
    } else {
        format!("?{HIDDEN}")
    }
}

/// For an address, a name for its file in the current folder. It holds nothing that could lead elsewhere.
pub fn local_name(path: &Path) -> Option<PathBuf> {
    let text = path.to_string_lossy();
    let address = Address::of(&text)?;
    let file = address.parameter(SHOWN_FILE).unwrap_or_else(|| decode(address.path));
    let last = file.rsplit(['/', '\\']).next().unwrap_or_default();
    let name = last.trim_start_matches(['.', '-']).replace(|c: char| !c.is_alphanumeric() && !"._-+".contains(c), "_");
    Some(if name.is_empty() { "model.gguf".into() } else { name.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_nothing_else() {
        for (typed, shown) in [
            ("https://me:p@ss@host:8/a/m.gguf?sig=a/b#key", "https://***@host:8/a/m.gguf?***"),
            ("https://host/m.gguf?download=true&key=1", "https://host/m.gguf?***"),
            ("https://host/m.gguf?download=true", "https://host/m.gguf?download=true"),
            ("hf://owner/repo@v1/m#1.gguf", "hf://owner/repo@v1/m#1.gguf"),
            ("what?/me@home.gguf", "what?/me@home.gguf"),
        ] {
            assert_eq!(without_secrets(Path::new(typed)).to_str(), Some(shown));
        }
    }

    #[test]
    fn secrets_are_hidden_anywhere_in_a_message() {
        for (message, shown) in [
            ("argument 'http://me:pw@host:1/m.gguf' found", "argument 'http://***@host:1/m.gguf' found"),
            (
                "--x=htps://me:a/b?c@host/m and https://host/m?sig=1: no",
                "--x=htps://***@host/m and https://host/m?***: no",
            ),
            ("hf://o/r@v1/m.gguf, https://host:8/o/r@v1 or ://", "hf://o/r@v1/m.gguf, https://host:8/o/r@v1 or ://"),
        ] {
            assert_eq!(hide_secrets_in(message), shown);
        }
    }

    #[test]
    fn the_shorthand_of_other_programs_is_recognised() {
        for (typed, meant) in [
            ("owner/repo:Q4_K_M", "hf://owner/repo:Q4_K_M"),
            ("owner/repo-GGUF", "hf://owner/repo-GGUF"),
            ("hf.co/owner/repo:m-Q8_0.gguf", "hf://owner/repo:m-Q8_0.gguf"),
            ("huggingface.co/o/r/blob/main/m.gguf", "https://huggingface.co/o/r/blob/main/m.gguf"),
        ] {
            assert_eq!(intended_address(typed).as_deref(), Some(meant));
        }
        for typed in ["models/m.gguf", "./models", "../a", "/a/b", "C:/models", "a/b/c", "m", "ollama://o/m:4b"] {
            assert_eq!(intended_address(typed), None, "{typed}");
        }
    }

    #[test]
    fn a_local_name_stays_in_its_folder() {
        for (address, name) in [
            ("https://host/a/my%20model.gguf?sig=x/y", "my_model.gguf"),
            ("https://host/..%2F..%5C.bashrc", "bashrc"),
            ("https://host/C:m.gguf", "C_m.gguf"),
            ("https://host/a/..", "model.gguf"),
            ("https://huggingface.co/o/r?show_file_info=Q4%2Fm.gguf", "m.gguf"),
        ] {
            assert_eq!(local_name(Path::new(address)), Some(name.into()));
        }
        assert_eq!(local_name(Path::new("a/m.gguf")), None);
    }
}
