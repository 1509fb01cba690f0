//! The progress bar, and Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ggufix::{Progress, Stage, WaitObserver};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::TERM_SIGNALS;

use crate::output::notice;

/// Set by the first Ctrl-C, once that is caught.
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static CATCHES_SIGNALS: AtomicBool = AtomicBool::new(false);

/// Less work than this is finished before anybody could read a bar.
const MIN_BYTES_FOR_BAR: u64 = 64 << 20;

/// Draws on standard error, and only if that is a terminal.
pub struct Bar {
    bar: ProgressBar,
}

impl Bar {
    pub fn new() -> Arc<Self> {
        let style =
            ProgressStyle::with_template("{msg:9} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left");
        let bar = ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Arc::new(Self { bar })
    }

    /// A bar for work that must clean up after itself: Ctrl-C cancels the work, and only a second one kills.
    pub fn for_writing() -> std::io::Result<Arc<Self>> {
        let bar = Self::new();
        // With the handlers there twice, the second would take the first Ctrl-C for a repeated one.
        if CATCHES_SIGNALS.swap(true, Ordering::Relaxed) {
            return Ok(bar);
        }
        for &signal in TERM_SIGNALS {
            signal_hook::flag::register_conditional_default(signal, INTERRUPTED.clone())?;
            signal_hook::flag::register(signal, INTERRUPTED.clone())?;
        }
        // Once it is caught, a limit on the size of files is a failed write like any other.
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        Ok(bar)
    }
}

impl Progress for Bar {
    fn begin(&self, stage: Stage, total: u64) {
        if total >= MIN_BYTES_FOR_BAR {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_message(match stage {
            Stage::Writing => "writing",
            Stage::Verifying => "verifying",
            _ => "reading",
        });
    }

    fn advance(&self, bytes: u64) {
        self.bar.inc(bytes);
        if Some(self.bar.position()) >= self.bar.length() {
            self.bar.finish_and_clear();
        }
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}

/// Tells the user why nothing happens while a server's rate limit runs out.
pub struct Waits;

impl WaitObserver for Waits {
    fn waiting(&self, reason: &str, duration: Duration) {
        notice(&format_args!("{reason}; waiting {} s", duration.as_secs()));
    }

    fn cancelled(&self) -> bool {
        INTERRUPTED.load(Ordering::Relaxed)
    }
}
