//! What a server's refusal means, in plain words.

use std::io;
use std::time::Duration;

use super::client::{Answer, Client};
use super::retry::Failure;

const LOG_IN: &str = "set HF_TOKEN or run `hf auth login`";

/// Why `answer` is not what was asked for. Only a file that is absent is [`io::ErrorKind::NotFound`].
///
/// The server's own words are never repeated: they may quote a token or a signed address.
pub(super) fn explain(answer: &Answer, client: &Client, on_hub: bool) -> Failure {
    let status = answer.response.status();
    let answered = format!("the server answers {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    if on_hub
        && client.is_home(&answer.url)
        && let Some(why) = by_hub(answer, client)
    {
        return Failure::refusal(why);
    }
    match status.as_u16() {
        404 | 410 => io::Error::new(io::ErrorKind::NotFound, format!("it is not there: {answered}")).into(),
        401 | 403 => io::Error::new(io::ErrorKind::PermissionDenied, format!("access is denied: {answered}")).into(),
        408 | 429 | 500 | 502.. => Failure::Temporary { why: answered, wait: asked_wait(answer) },
        _ => Failure::refusal(answered),
    }
}

fn by_hub(answer: &Answer, client: &Client) -> Option<String> {
    let message = answer.header("x-error-message").unwrap_or_default();
    let has_token = client.has_credentials();
    Some(match (answer.header("x-error-code").unwrap_or_default(), answer.status()) {
        ("RevisionNotFound", _) => "the repository has no such revision: no branch, tag or commit of that name".into(),
        ("GatedRepo", _) if has_token => {
            "the repository is gated, and your token has no access: accept the terms on its page, and let the token \
             read gated repositories"
                .into()
        }
        ("GatedRepo", _) => format!("the repository is gated: accept the terms on its page, then {LOG_IN}"),
        _ if message.starts_with("Access to this resource is disabled") => "the repository has been disabled".into(),
        _ if message.starts_with("Invalid credentials") => format!("the Hub does not accept your token: {LOG_IN}"),
        // The Hub does not tell a stranger whether a private repository exists.
        ("RepoNotFound", _) | (_, 401) if has_token => {
            "the repository is not found: it does not exist, or it is private and your token has no access".into()
        }
        ("RepoNotFound", _) | (_, 401) => {
            format!("the repository is not found: check its name, and if it is private, {LOG_IN}")
        }
        _ => return None,
    })
}

/// From `Retry-After`, or from the Hub's `RateLimit: "api";r=0;t=55`: no request remains for 55 seconds.
fn asked_wait(answer: &Answer) -> Option<Duration> {
    let limit = |name| answer.header("ratelimit")?.split(';').find_map(|field| field.trim().strip_prefix(name));
    let seconds = match (limit("r="), limit("t=")) {
        (Some("0"), Some(seconds)) => seconds,
        _ => answer.header("retry-after")?,
    };
    seconds.trim().parse().ok().map(Duration::from_secs)
}
