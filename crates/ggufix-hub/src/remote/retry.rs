//! Which failures are worth another try, and how long to wait before it.

use std::io;
use std::time::Duration;

use super::waiting;

const MAX_TRIES: u32 = 6;
/// Each of these has cost a whole timeout already.
const MAX_TIMEOUTS: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// The Hub counts requests in windows of five minutes. If a server asks for a much longer wait, the request fails.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// A request that did not succeed.
pub(super) enum Failure {
    /// Another try would end the same way.
    Final(io::Error),
    /// Another try may succeed. `wait` is what the server asked for.
    Temporary { why: String, wait: Option<Duration> },
    /// The server stayed silent for this long.
    Timeout(Duration),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Final(error)
    }
}

impl Failure {
    pub(super) fn refusal(why: impl Into<String>) -> Self {
        Self::Final(io::Error::other(why.into()))
    }

    pub(super) fn temporary(why: impl Into<String>) -> Self {
        Self::Temporary { why: why.into(), wait: None }
    }
}

/// Calls `attempt` until it succeeds or the tries are used up, with twice the wait each time.
pub(super) fn retry<T>(mut attempt: impl FnMut() -> Result<T, Failure>) -> io::Result<T> {
    let mut tries = 0;
    let mut timeouts = 0;
    loop {
        tries += 1;
        let (why, asked) = match attempt() {
            Ok(done) => return Ok(done),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Temporary { why, wait }) => (why, wait),
            Err(Failure::Timeout(silence)) => {
                timeouts += 1;
                let seconds = silence.as_secs();
                (format!("timed out: the server was silent for {seconds} s, the HF_HUB_DOWNLOAD_TIMEOUT"), None)
            }
        };
        let wait = asked.unwrap_or(FIRST_WAIT * (1 << (tries - 1)));
        if wait > MAX_WAIT {
            return Err(io::Error::other(format!("{why}, and asks to wait {} s; try again then", wait.as_secs())));
        }
        if tries == MAX_TRIES || timeouts == MAX_TIMEOUTS {
            return Err(io::Error::other(format!("{why}; gave up after {tries} tries")));
        }
        waiting::wait(&why, wait)?;
    }
}
