//! Holds `ggufix memory` to llama.cpp's own account, for models of every architecture.
//!
//! `docs/contributing/memory.md` lists the variables that change the run.

mod specimens;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt, fs};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::Deserialize;

use crate::llama::Build;
use crate::profile::probe::{self, Probe};
use crate::profile::{compile_probe, names};
use crate::shell;

const MODELS_PER_ARCHITECTURE: usize = 2;
const MIN_ARCHITECTURES: usize = 100;

const SETTINGS: [Settings; 5] = [
    Settings { context: 4096, cache_type: "f16", batch: 512, sequences: 1, flash_attention: true },
    Settings { context: 32768, cache_type: "q8_0", batch: 512, sequences: 1, flash_attention: true },
    Settings { context: 131_072, cache_type: "q4_0", batch: 512, sequences: 1, flash_attention: true },
    Settings { context: 20000, cache_type: "f16", batch: 1024, sequences: 4, flash_attention: true },
    Settings { context: 8192, cache_type: "f16", batch: 512, sequences: 1, flash_attention: false },
];

const TARGETS: [Target; 3] = [
    Target { name: "weights", of: |account| account.weights, tolerance: 0.01, min_share: 0.98 },
    Target { name: "context", of: |account| account.context, tolerance: 0.01, min_share: 0.98 },
    Target { name: "compute", of: |account| account.compute, tolerance: 0.15, min_share: 0.90 },
];

struct Settings {
    context: u32,
    cache_type: &'static str,
    batch: u32,
    sequences: u32,
    flash_attention: bool,
}

/// An architecture meets a target if every figure of all its models is within the tolerance.
struct Target {
    name: &'static str,
    of: fn(&Account) -> u64,
    tolerance: f64,
    min_share: f64,
}

#[derive(Clone, Copy, Deserialize)]
struct Account {
    weights: u64,
    context: u64,
    compute: u64,
}

/// A line of `memory --json`.
#[derive(Deserialize)]
struct Estimate {
    path: PathBuf,
    #[serde(flatten)]
    account: Account,
}

struct Comparison<'a> {
    path: &'a Path,
    settings: &'a Settings,
    real: Account,
    estimate: Option<Account>,
}

pub fn run() -> Result<()> {
    let ggufix = shell::ggufix()?;
    let scratch = tempfile::tempdir()?;
    let builds = [Build::newest()?, Build::b9222()?];
    let (folder, is_full_run) = match env::var_os("SPECIMENS") {
        Some(folder) => (PathBuf::from(folder), false),
        None => {
            let folder = env::var_os("KEEP").map_or(scratch.path().join("models"), PathBuf::from);
            grow_models(&compile_probe(&builds[0], scratch.path())?, &folder)?;
            (folder, env::var_os("ARCHITECTURES").is_none())
        }
    };
    let mut paths = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "gguf"));
    paths.sort();
    let results = builds.map(|build| {
        let comparisons = compare(&ggufix, &build, &compile_oracle(&build, scratch.path())?, &paths)?;
        sum_up(&build.runtime, &comparisons, is_full_run)
    });
    results.into_iter().collect()
}

/// Writes `ARCHITECTURE@NUMBER.gguf` for each model.
fn grow_models(probe: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    let count = env::var("MODELS").map_or(Ok(MODELS_PER_ARCHITECTURE), |count| count.parse())?;
    let mut architectures = names::architectures(&mut Probe::start(probe)?)?;
    if let Ok(only) = env::var("ARCHITECTURES") {
        architectures.retain(|name| only.split(',').any(|wanted| wanted == name));
    }
    architectures.par_iter().with_max_len(1).try_for_each(|architecture| {
        for (number, model) in specimens::grow(architecture, count, &mut Probe::start(probe)?)?.iter().enumerate() {
            probe::write_model(&folder.join(format!("{architecture}@{number}.gguf")), model)?;
        }
        Ok(())
    })
}

fn compile_oracle(build: &Build, folder: &Path) -> Result<PathBuf> {
    let binary = folder.join(format!("memory-{}", build.runtime));
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-o"]).arg(&binary).arg(shell::root().join("xtask/c/memory.cpp"));
    if fs::read_to_string(build.include.join("llama.h"))?.contains("LLAMA_LOAD_MODE_NONE") {
        compiler.arg("-DHAS_LOAD_MODE");
    }
    compiler.arg("-I").arg(&build.include).arg("-L").arg(&build.lib).args(["-lllama", "-lggml", "-lggml-base"]);
    shell::output(compiler.arg(format!("-Wl,-rpath,{},--allow-shlib-undefined", build.lib.display())))?;
    Ok(binary)
}

/// One comparison for each file and each of the settings that the build takes.
fn compare<'a>(ggufix: &Path, build: &Build, oracle: &Path, paths: &'a [PathBuf]) -> Result<Vec<Comparison<'a>>> {
    let accounts: Vec<_> = paths.par_iter().map(|path| real_accounts(oracle, path)).collect::<Result<_>>()?;
    let mut comparisons = Vec::new();
    for (index, settings) in SETTINGS.iter().enumerate() {
        let estimates = estimates(ggufix, &build.runtime, settings, paths)?;
        for (path, accounts) in paths.iter().zip(&accounts) {
            if let Some(&Some(real)) = accounts.get(index) {
                comparisons.push(Comparison { path, settings, real, estimate: estimates.get(path).copied() });
            }
        }
    }
    Ok(comparisons)
}

/// An account for each of the settings, up to the first at which llama.cpp crashes.
fn real_accounts(oracle: &Path, path: &Path) -> Result<Vec<Option<Account>>> {
    let arguments = SETTINGS.map(|Settings { context, cache_type, batch, sequences, flash_attention }| {
        format!("{context},{cache_type},{batch},{sequences},{}", u8::from(flash_attention))
    });
    let done = Command::new(oracle).arg(path).args(arguments).env("GGML_NO_BACKTRACE", "1").output()?;
    let account = |line: &str| {
        let numbers: Vec<u64> = line.split(' ').filter_map(|number| number.parse().ok()).collect();
        let &[weights, context, compute] = numbers.as_slice() else { return None };
        Some(Account { weights, context, compute })
    };
    Ok(String::from_utf8(done.stdout)?.lines().map(account).collect())
}

fn estimates(
    ggufix: &Path,
    runtime: &str,
    settings: &Settings,
    paths: &[PathBuf],
) -> Result<HashMap<PathBuf, Account>> {
    // By its folder, since a draft that is named along with models would count as a part of them.
    let Some(folder) = paths.first().and_then(|path| path.parent()) else { return Ok(HashMap::new()) };
    let mut command = Command::new(ggufix);
    command.args(["memory", "--json", "--for", runtime]).args(settings.to_string().split(' ')).arg(folder);
    let mut estimates = HashMap::new();
    for line in String::from_utf8(command.output()?.stdout)?.lines() {
        let Estimate { path, account } = serde_json::from_str(line)?;
        estimates.insert(path, account);
    }
    Ok(estimates)
}

fn sum_up(runtime: &str, comparisons: &[Comparison], is_full_run: bool) -> Result<()> {
    ensure!(!comparisons.is_empty(), "{runtime} gave no account of any model");
    let mut missed = Vec::new();
    for target in &TARGETS {
        let mut worst: BTreeMap<String, &Comparison> = BTreeMap::new();
        for comparison in comparisons {
            let known = worst.entry(comparison.architecture()).or_insert(comparison);
            if target.error(comparison).abs() > target.error(known).abs() {
                *known = comparison;
            }
        }
        let misses: Vec<_> = worst.values().filter(|it| !target.is_met(it)).collect();
        for miss in &misses {
            let (file, percent) = (miss.path.file_name().unwrap_or_default().display(), 100.0 * target.error(miss));
            println!("{runtime}: miss: {} of {file} is off by {percent:+.1}% at {}", target.name, miss.settings);
        }
        let good_kinds = worst.len() - misses.len();
        let good_accounts = comparisons.iter().filter(|it| target.is_met(it)).count();
        println!(
            "{runtime}: {} within {}% for {good_kinds} of {} kinds of model, and in {good_accounts} of {} accounts",
            target.name,
            100.0 * target.tolerance,
            worst.len(),
            comparisons.len(),
        );
        let share = good_kinds as f64 / worst.len() as f64;
        if is_full_run && (worst.len() < MIN_ARCHITECTURES || share < target.min_share) {
            missed.push(target.name);
        }
    }
    ensure!(missed.is_empty(), "too few estimates agree with {runtime}: {}", missed.join(", "));
    Ok(())
}

impl Target {
    /// As a share of the real figure. No estimate counts as 0 bytes.
    fn error(&self, comparison: &Comparison) -> f64 {
        let real = (self.of)(&comparison.real) as f64;
        (comparison.estimate.as_ref().map_or(0, self.of) as f64 - real) / real.max(1.0)
    }

    fn is_met(&self, comparison: &Comparison) -> bool {
        self.error(comparison).abs() <= self.tolerance
    }
}

impl Comparison<'_> {
    /// For a file that was not grown here, its name.
    fn architecture(&self) -> String {
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy();
        name.split('@').next().unwrap_or_default().to_owned()
    }
}

impl fmt::Display for Settings {
    /// As flags of `ggufix memory`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { context, cache_type, batch, sequences, flash_attention } = self;
        write!(f, "--context {context} --cache-type {cache_type} --batch {batch} --parallel {sequences}")?;
        f.write_str(if *flash_attention { "" } else { " --no-flash-attention" })
    }
}
