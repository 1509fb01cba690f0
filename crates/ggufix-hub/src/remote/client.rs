//! One request, followed through its redirects. This file alone decides where credentials go.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use ggufix_format::Escaped;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use ureq::http::{HeaderMap, Method, Request, Response, Uri};

use super::agents::Agents;
use super::retry::Failure;
use super::settings;
use crate::address::Address;

const MAX_REDIRECTS: usize = 10;
/// Characters that people leave unescaped in an address, but that a request may not contain.
const UNSENDABLE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// The requests made for one address that the user gave.
pub(super) struct Client {
    agents: Agents,
    /// The server that the user named, which alone may see `authorization`.
    home: String,
    authorization: Option<String>,
    /// Once a server has answered, a failure to reach it is an outage, and no longer a mistyped address.
    was_answered: AtomicBool,
    received: AtomicU64,
}

/// The last response to a request.
pub(super) struct Answer {
    pub(super) response: Response<ureq::Body>,
    /// The address that gave it.
    pub(super) url: String,
    /// The headers of the redirects that led to it.
    pub(super) redirects: Vec<HeaderMap>,
}

impl Answer {
    pub(super) fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// The header from the first response that has it. The Hub describes a file in its redirect to that file.
    pub(super) fn first_header(&self, name: &str) -> Option<&str> {
        self.redirects.iter().chain([self.response.headers()]).find_map(|headers| headers.get(name))?.to_str().ok()
    }

    /// Where it redirects to.
    pub(super) fn location(&self) -> Option<String> {
        if !self.response.status().is_redirection() {
            return None;
        }
        let location = self.response.headers().get("location")?;
        follow(&self.url, &String::from_utf8_lossy(location.as_bytes()))
    }
}

impl Client {
    pub(super) fn new(home: &Address, authorization: Option<String>) -> Self {
        Self {
            agents: Agents::default(),
            home: home.server(),
            authorization,
            was_answered: AtomicBool::new(false),
            received: AtomicU64::new(0),
        }
    }

    pub(super) fn has_credentials(&self) -> bool {
        self.authorization.is_some()
    }

    pub(super) fn is_home(&self, url: &str) -> bool {
        Address::of(url).is_some_and(|address| address.server() == self.home)
    }

    /// The bytes of files that have arrived so far.
    pub(super) fn received(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    pub(super) fn count_received(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    /// Asks for `url`, which the user gave or implied, and follows its redirects.
    pub(super) fn send(&self, method: &Method, url: &str, range: Option<&Range<u64>>) -> Result<Answer, Failure> {
        let mut answer = self.exchange(method, url, range, true)?;
        let mut redirects = Vec::new();
        while let Some(target) = answer.location() {
            let describes_file = ["x-linked-etag", "x-linked-size"].iter().all(|name| answer.header(name).is_some());
            if method == Method::HEAD && describes_file {
                break;
            }
            if redirects.len() == MAX_REDIRECTS {
                return Err(Failure::refusal(format!("the server redirects more than {MAX_REDIRECTS} times")));
            }
            redirects.push(answer.response.headers().clone());
            // Only a connection whose answer was read to its end can be used again.
            let _ = answer.response.body_mut().with_config().limit(1 << 16).read_to_vec();
            answer = self.send_redirected(method, url, &target, range)?;
        }
        Ok(Answer { redirects, ..answer })
    }

    /// Asks for `target`, to which `url` was redirected. Credentials are not carried along; only if the server that
    /// they belong to asks for them, as for a private repository that was renamed, does it get them again.
    pub(super) fn send_redirected(
        &self,
        method: &Method,
        url: &str,
        target: &str,
        range: Option<&Range<u64>>,
    ) -> Result<Answer, Failure> {
        let scheme = |url| Address::of(url).map(|address| address.scheme);
        match (scheme(url), scheme(target)) {
            (_, Some("https")) | (Some("http"), Some("http")) => {}
            (_, Some("http")) => return Err(Failure::refusal("the server redirects from https to unencrypted http")),
            _ => return Err(Failure::refusal("the server redirects to something other than a web address")),
        }
        let answer = self.exchange(method, target, range, false)?;
        if answer.status() == 401 && self.has_credentials() && self.is_home(target) {
            return self.exchange(method, target, range, true);
        }
        Ok(answer)
    }

    fn exchange(
        &self,
        method: &Method,
        url: &str,
        range: Option<&Range<u64>>,
        with_credentials: bool,
    ) -> Result<Answer, Failure> {
        let invalid = || Failure::refusal("the address is not valid");
        let uri = Address::of(url).and_then(|address| sendable(&address)).ok_or_else(invalid)?;
        let mut request = Request::builder().method(method).uri(&uri);
        if let Some(range) = range {
            request = request.header("range", format!("bytes={}-{}", range.start, range.end - 1));
        }
        if let Some(authorization) = &self.authorization
            && with_credentials
            && self.is_home(url)
        {
            request = request.header("authorization", authorization);
        }
        let agent = self.agents.for_address(&uri)?;
        let response = agent.run(request.body(()).map_err(|_| invalid())?).map_err(|error| {
            let proxy = if agent.config().proxy().is_some() { " through the proxy" } else { "" };
            self.failure(error, &format!("{}{proxy} cannot be reached", uri.host().unwrap_or_default()))
        })?;
        self.was_answered.store(true, Ordering::Relaxed);
        Ok(Answer { response, url: url.into(), redirects: Vec::new() })
    }

    /// Turns a connection's `error` into a failure whose message begins with `what`.
    pub(super) fn failure(&self, error: ureq::Error, what: &str) -> Failure {
        use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let was_cut = matches!(&error, ureq::Error::Io(cause)
            if matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof));
        let cause = match error {
            ureq::Error::Timeout(_) => return Failure::Timeout(settings::timeout()),
            ureq::Error::Io(cause) => cause.to_string(),
            // These quote the address, with its secrets.
            ureq::Error::BadUri(_) | ureq::Error::Http(_) => return Failure::refusal("the address is not valid"),
            other => other.to_string(),
        };
        let why = format!("{what}: {}", Escaped(cause.as_bytes()));
        if cause.contains("certificate") {
            Failure::refusal(format!("{why}; the system's certificates, or those in SSL_CERT_FILE, must vouch for it"))
        } else if was_cut || self.was_answered.load(Ordering::Relaxed) {
            Failure::temporary(why)
        } else {
            Failure::refusal(why)
        }
    }
}

/// The address without its credentials, which ureq would send by itself.
fn sendable(address: &Address) -> Option<Uri> {
    let query = if address.query.is_empty() { String::new() } else { format!("?{}", address.query) };
    let url = format!("{}://{}{}{query}", address.scheme, address.host, address.path);
    utf8_percent_encode(&url, UNSENDABLE).to_string().parse().ok()
}

/// The address that `link` means in a response from `base`.
pub(super) fn follow(base: &str, link: &str) -> Option<String> {
    let base = Address::of(base)?;
    let has_scheme = link.split_once(':').is_some_and(|(scheme, _)| scheme.bytes().all(|b| b.is_ascii_alphabetic()));
    let address = if has_scheme {
        link.into()
    } else if link.starts_with("//") {
        format!("{}:{link}", base.scheme)
    } else if link.starts_with('/') {
        format!("{}{link}", base.server())
    } else if link.starts_with('?') {
        format!("{}{}{link}", base.server(), base.path)
    } else {
        let (folder, _) = base.path.rsplit_once('/').unwrap_or_default();
        format!("{}{folder}/{link}", base.server())
    };
    Some(address)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_from_their_page() {
        for (link, meant) in [
            ("http://other/x", "http://other/x"),
            ("//other/x", "https://other/x"),
            ("/x?to=http://y", "https://host/x?to=http://y"),
            ("x", "https://host/a/x"),
            ("?page=2", "https://host/a/b?page=2"),
        ] {
            assert_eq!(follow("https://host/a/b?key=1", link).unwrap(), meant);
        }
    }

    #[test]
    fn a_redirect_never_drops_the_encryption() {
        let client = Client::new(&Address::of("https://127.0.0.1:0").unwrap(), None);
        for target in ["http://127.0.0.1:0/m.gguf", "file:///m.gguf", "hf://o/r/m.gguf"] {
            let sent = client.send_redirected(&Method::GET, "https://127.0.0.1:0/m.gguf", target, None);
            assert!(matches!(sent, Err(Failure::Final(why)) if why.to_string().contains("redirects")));
        }
    }
}
