//! What a server's refusal means, in plain words.

use std::io;
use std::time::Duration;

use super::client::{Answer, Client};
use super::retry::Failure;

const LOG_IN: &str = "set HF_TOKEN or run `hf auth login`";

/// Why `answer` is not what was asked for. Only a file that is absent is [`io::ErrorKind::NotFound`].
///
/// `on_hub` is what the file lies in on the Hub: a `repository` or a `bucket`.
///
/// The server's own words are never repeated: they may quote a token or a signed address.
pub(super) fn explain(answer: &Answer, client: &Client, on_hub: Option<&str>) -> Failure {
    let status = answer.response.status();
    let answered = format!("the server answers {} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    if let Some(noun) = on_hub
        && client.is_home(&answer.url)
        && let Some(why) = reason_from_hub(answer, client, noun)
    {
        return Failure::refusal(why);
    }
    match status.as_u16() {
        404 | 410 => io::Error::new(io::ErrorKind::NotFound, format!("it is not there: {answered}")).into(),
        401 | 403 => io::Error::new(io::ErrorKind::PermissionDenied, format!("access is denied: {answered}")).into(),
        429 if on_hub.is_some() && !client.has_credentials() => {
            let why = format!("{answered} (the Hub allows more requests if you {LOG_IN})");
            Failure::Temporary { why, wait: asked_wait(answer) }
        }
        408 | 429 | 500 | 502.. => Failure::Temporary { why: answered, wait: asked_wait(answer) },
        _ => Failure::refusal(answered),
    }
}

fn reason_from_hub(answer: &Answer, client: &Client, noun: &str) -> Option<String> {
    let code = answer.header("x-error-code").unwrap_or_default();
    let message = answer.header("x-error-message").unwrap_or_default();
    let has_token = client.has_credentials();
    // The Hub does not tell a stranger whether a private repository exists.
    let is_not_found = code == "RepoNotFound" || answer.status() == 401;
    let reason = if code == "RevisionNotFound" {
        "the repository has no such revision: no branch, tag or commit of that name".into()
    } else if code == "GatedRepo" && has_token {
        "the repository is gated, and your token has no access: accept the terms on its page, and let the token read \
         gated repositories"
            .into()
    } else if code == "GatedRepo" {
        format!("the repository is gated: accept the terms on its page, then {LOG_IN}")
    } else if message.starts_with("Access to this resource is disabled") {
        format!("the {noun} has been disabled")
    } else if message.starts_with("Invalid credentials") {
        format!("the Hub does not accept your token: {LOG_IN}")
    } else if is_not_found && has_token {
        format!("the {noun} is not found: it does not exist, or it is private and your token has no access")
    } else if is_not_found {
        format!("the {noun} is not found: check its name, and if it is private, {LOG_IN}")
    } else {
        return None;
    };
    Some(reason)
}

fn asked_wait(answer: &Answer) -> Option<Duration> {
    if answer.status() == 429
        && let Some(seconds) = answer.header("ratelimit").and_then(seconds_until_reset)
    {
        // The seconds are rounded, so huggingface_hub waits one more.
        return Some(Duration::from_secs(seconds.saturating_add(1)));
    }
    answer.header("retry-after")?.trim().parse().ok().map(Duration::from_secs)
}

/// The Hub's `RateLimit: "api";r=0;t=55` means that no request remains for 55 seconds. It may list several limits.
fn seconds_until_reset(header: &str) -> Option<u64> {
    let mut longest = None;
    for limit in header.replace(' ', "").split(',') {
        let field = |name| limit.split(';').find_map(|field| field.strip_prefix(name)?.parse::<u64>().ok());
        if field("r=") == Some(0) {
            longest = longest.max(field("t="));
        }
    }
    longest
}

#[test]
fn only_a_limit_that_is_used_up_asks_for_a_wait() {
    assert_eq!(seconds_until_reset(r#""api";r=0;t=55"#), Some(55));
    assert_eq!(seconds_until_reset(r#""pages";r=9;t=99, "api"; r = 0; t = 7"#), Some(7));
    assert_eq!(seconds_until_reset(r#""api";r=3;t=55"#), None);
}
