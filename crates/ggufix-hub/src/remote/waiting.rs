//! Long waits that a server asks for, and who is told about them.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::lock;

/// Nobody wonders about a shorter wait.
const MIN_ANNOUNCED_WAIT: Duration = Duration::from_secs(2);
/// How often a waiting thread asks whether it should stop.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Hears of long waits, so that a program does not seem to hang while the Hub's rate limit runs out.
pub trait WaitObserver: Send + Sync {
    /// A wait begins. `reason` is safe to print. Requests that wait at the same time are announced once.
    fn waiting(&self, reason: &str, duration: Duration);

    /// Asked several times a second during a wait. `true` ends the wait, and the request fails.
    fn cancelled(&self) -> bool {
        false
    }
}

/// A rate limit holds for all requests of a program, so they share one observer.
static OBSERVER: Mutex<Option<Arc<dyn WaitObserver>>> = Mutex::new(None);
/// When the wait that was announced last will end.
static ANNOUNCED_UNTIL: Mutex<Option<Instant>> = Mutex::new(None);

/// Tells `observer` about all long waits from now on, in the place of any earlier observer.
pub fn observe_waits(observer: Arc<dyn WaitObserver>) {
    *lock(&OBSERVER) = Some(observer);
}

pub(super) fn wait(reason: &str, duration: Duration) -> io::Result<()> {
    let observer = lock(&OBSERVER).clone();
    let Some(observer) = observer else {
        thread::sleep(duration);
        return Ok(());
    };
    let end = Instant::now() + duration;
    if duration >= MIN_ANNOUNCED_WAIT && is_news(end) {
        observer.waiting(reason, duration);
    }
    while let Some(remaining) = end.checked_duration_since(Instant::now()) {
        if observer.cancelled() {
            return Err(io::Error::other("interrupted"));
        }
        thread::sleep(remaining.min(POLL_INTERVAL));
    }
    Ok(())
}

/// Whether a wait until `end` is clearly longer than the one announced last. If so, it counts as announced.
fn is_news(end: Instant) -> bool {
    let mut announced = lock(&ANNOUNCED_UNTIL);
    if announced.is_some_and(|until| end < until + MIN_ANNOUNCED_WAIT) {
        return false;
    }
    *announced = Some(end);
    true
}
