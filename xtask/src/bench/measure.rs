//! The time and memory of whole commands, and the targets that they must reach.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::shell;

/// What streaming work may use, whatever the size of the file.
pub const MAX_MEMORY: u64 = 128_000_000;

/// What one run cost.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub time: Duration,
    /// The peak of resident memory, in bytes.
    pub memory: u64,
}

/// A folder on the checkout's disk, since `/tmp` may be memory.
pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(shell::target())?)
}

/// Runs `command`, which must succeed, and throws away its standard output.
pub fn cost(command: &mut Command) -> Result<Cost> {
    // A child starts with its parent's peak, so bring ours down to what is in use now.
    // SAFETY: it takes no pointer, and only hands freed memory back to the system.
    #[cfg(target_env = "gnu")]
    let _ = unsafe { libc::malloc_trim(0) };
    std::fs::write("/proc/self/clear_refs", "5").context("benchmarks need Linux")?;
    let start = Instant::now();
    let child = command.stdout(Stdio::null()).spawn().with_context(|| format!("cannot start {command:?}"))?.id();
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and both pointers are to locals. Only this call gives one child's usage.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        ensure!(libc::wait4(child as i32, &mut status, 0, &mut usage) > 0, std::io::Error::last_os_error());
        usage
    };
    let (time, status) = (start.elapsed(), ExitStatus::from_raw(status));
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(Cost { time, memory: usage.ru_maxrss as u64 * 1024 })
}

/// The peer of every command that writes: a real copy, on the disk. The copy is then removed.
pub fn copy_and_sync(file: &Path) -> Result<Cost> {
    let copy = file.with_extension("copy");
    let script = r#"cp --reflink=never --sparse=never "$0" "$1" && sync "$1""#;
    let cost = cost(Command::new("sh").args(["-c", script]).args([file, &copy]))?;
    remove(&copy).map(|()| cost)
}

/// Removes an output, and waits for the disk so that the next run does not pay for it.
pub fn remove(file: &Path) -> Result<()> {
    std::fs::remove_file(file)?;
    shell::output(&mut Command::new("sync")).map(drop)
}

/// Runs the contenders in turn, `rounds` times, and gives each one's best time with its largest memory.
pub fn race<const N: usize>(rounds: usize, contenders: [&dyn Fn() -> Result<Cost>; N]) -> Result<[Cost; N]> {
    let mut best = [Cost { time: Duration::MAX, memory: 0 }; N];
    for _ in 0..rounds {
        for (best, contender) in best.iter_mut().zip(contenders) {
            let cost = contender()?;
            *best = Cost { time: best.time.min(cost.time), memory: best.memory.max(cost.memory) };
        }
    }
    Ok(best)
}

/// Prints figures, and remembers those that miss their targets.
#[derive(Default)]
pub struct Targets {
    missed: Vec<String>,
}

impl Targets {
    /// `ours` may take `most` times as long as `peer`.
    pub fn ratio(&mut self, label: &str, ours: Cost, peer: Cost, most: f64) {
        let ratio = ours.time.as_secs_f64() / peer.time.as_secs_f64();
        let (time, peer, megabytes) = (ours.time, peer.time, ours.memory / 1_000_000);
        println!("{label}: {time:.2?} against {peer:.2?}, {ratio:.2}x (at most {most}x), {megabytes} MB");
        self.require(label, ratio <= most);
    }

    /// The same for work that must also stay under [`MAX_MEMORY`].
    pub fn streaming(&mut self, label: &str, ours: Cost, peer: Cost, most: f64) {
        self.ratio(label, ours, peer, most);
        self.require(&format!("the memory of {label}"), ours.memory < MAX_MEMORY);
    }

    pub fn require(&mut self, label: &str, reached: bool) {
        self.missed.extend((!reached).then(|| label.into()));
    }

    pub fn finish(self) -> Result<()> {
        ensure!(self.missed.is_empty(), "missed: {}", self.missed.join("; "));
        Ok(())
    }
}
