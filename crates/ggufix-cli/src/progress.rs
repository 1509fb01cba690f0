//! The progress bar, and Ctrl-C.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use ggufix::{Progress, Stage};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use signal_hook::consts::TERM_SIGNALS;

/// Less work than this is finished before anybody could read a bar.
const MIN_BYTES_FOR_BAR: u64 = 64 << 20;

/// Draws on standard error, and only if that is a terminal.
pub struct Bar {
    bar: ProgressBar,
    interrupted: Arc<AtomicBool>,
}

impl Bar {
    pub fn new() -> Arc<Self> {
        let style =
            ProgressStyle::with_template("{msg:9} {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left");
        let bar = ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
        Arc::new(Self { bar, interrupted: Arc::default() })
    }

    /// A bar for work that must clean up after itself: Ctrl-C cancels the work, and only a second one kills.
    pub fn for_writing() -> std::io::Result<Arc<Self>> {
        let bar = Self::new();
        for &signal in TERM_SIGNALS {
            signal_hook::flag::register_conditional_default(signal, bar.interrupted.clone())?;
            signal_hook::flag::register(signal, bar.interrupted.clone())?;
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
        self.interrupted.load(Ordering::Relaxed)
    }
}
