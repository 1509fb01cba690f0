//! Runs conformance suites and benchmarks by name, and carries on past a failure.

use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};

/// A conformance suite or a benchmark, by name.
pub type Job = (&'static str, fn() -> Result<()>);

/// A suite often waits for a download or for one thread, and a second one fills those gaps.
const SUITES_AT_ONCE: usize = 2;

/// Runs the `wanted` jobs, or all, one after another.
pub fn one_by_one(jobs: &[Job], wanted: &[String]) -> Result<()> {
    let chosen = choose(jobs, wanted)?;
    let mut failed = Vec::new();
    for (name, job) in &chosen {
        println!("== {name}");
        let start = Instant::now();
        match job() {
            Ok(()) => println!("{name} passed in {:.0?}", start.elapsed()),
            Err(error) => {
                println!("FAILED {name}: {error:#}");
                failed.push(*name);
            }
        }
    }
    sum_up(chosen.len(), &failed)
}

/// Runs the `wanted` suites, or all, side by side. Each has a process of its own, so that its lines stay together.
pub fn side_by_side(suites: &[Job], wanted: &[String]) -> Result<()> {
    let chosen = choose(suites, wanted)?;
    if chosen.len() == 1 {
        return one_by_one(suites, wanted);
    }
    let waiting = Mutex::new(chosen.iter().map(|suite| suite.0));
    let next = || waiting.lock().ok()?.next();
    let run_all = || std::iter::from_fn(next).filter(|name| !passes_in_a_process(name)).collect::<Vec<_>>();
    let failed: Vec<&str> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..SUITES_AT_ONCE).map(|_| scope.spawn(run_all)).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a thread only waits for processes")).collect()
    });
    sum_up(chosen.len(), &failed)
}

fn passes_in_a_process(suite: &str) -> bool {
    let done = std::env::current_exe().and_then(|xtask| Command::new(xtask).args(["conformance", suite]).output());
    match &done {
        Ok(done) => print!("{}{}", String::from_utf8_lossy(&done.stdout), String::from_utf8_lossy(&done.stderr)),
        Err(error) => println!("FAILED {suite}: {error}"),
    }
    done.is_ok_and(|done| done.status.success())
}

fn choose(jobs: &[Job], wanted: &[String]) -> Result<Vec<Job>> {
    let names: Vec<&str> = jobs.iter().map(|job| job.0).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        bail!("there is no {unknown}; choose from {}", names.join(", "));
    }
    Ok(jobs.iter().filter(|job| wanted.is_empty() || wanted.iter().any(|name| name == job.0)).copied().collect())
}

fn sum_up(count: usize, failed: &[&str]) -> Result<()> {
    if count > 1 {
        println!("{} passed, {} failed", count - failed.len(), failed.len());
    }
    ensure!(failed.is_empty(), "{} did not pass", failed.join(", "));
    Ok(())
}
