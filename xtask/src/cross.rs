//! Cargo for other systems than this one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

pub const WASM: &str = "wasm32-unknown-unknown";
pub const WINDOWS: &str = "x86_64-pc-windows-gnu";
pub const MACOS: &str = "aarch64-apple-darwin";
pub const ARM_LINUX: &str = "aarch64-unknown-linux-gnu";

const CONDA_RUST: &str = "1.94.0";

/// All targets build here, so that they share their macros and build scripts.
pub fn build_folder() -> PathBuf {
    shell::target().join("cross")
}

/// A Rust that can build for one target: the one that runs this task if it can, and otherwise that of conda-forge.
pub struct Rust {
    target: &'static str,
    /// The folder with conda-forge's programs.
    tools: Option<PathBuf>,
}

impl Rust {
    pub fn with(target: &'static str) -> Result<Self> {
        let libraries = shell::output(Command::new("rustc").args(["--print", "target-libdir", "--target", target]))?;
        if Path::new(libraries.trim()).exists() {
            return Ok(Self { target, tools: None });
        }
        let mut packages = vec![format!("rust={CONDA_RUST}"), format!("rust-src={CONDA_RUST}")];
        packages.extend([WASM, MACOS, ARM_LINUX].map(|target| format!("rust-std-{target}={CONDA_RUST}")));
        let packages: Vec<&str> = packages.iter().map(String::as_str).collect();
        let prefix = shell::conda(&format!("rust-{CONDA_RUST}"), &packages)
            .with_context(|| format!("run `rustup target add {target}`, or install micromamba"))?;
        Ok(Self { target, tools: Some(prefix.join("bin")) })
    }

    /// A command of Cargo for the target.
    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = self.cargo_for_host(subcommand);
        cargo.args(["--target", self.target]);
        // conda-forge has no standard library for this target, so Cargo compiles one.
        if self.tools.is_some() && self.target == WINDOWS {
            cargo.arg("-Zbuild-std").env("RUSTC_BOOTSTRAP", "1");
        }
        cargo
    }

    /// A command of the same Cargo for this system.
    pub fn cargo_for_host(&self, subcommand: &str) -> Command {
        // Cargo looks for a subcommand in its home folder first, where it would find the Clippy of the other Rust.
        let program = match &self.tools {
            Some(tools) => tools.join(if subcommand == "clippy" { "cargo-clippy" } else { "cargo" }),
            None => env!("CARGO").into(),
        };
        let mut cargo = self.command(&program);
        cargo.args([subcommand, "--locked"]);
        cargo
    }

    /// A program that calls this Cargo.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        if let Some(tools) = &self.tools {
            command.env("RUSTC", tools.join("rustc")).env("CARGO", tools.join("cargo"));
        }
        command.current_dir(shell::root()).env("CARGO_TARGET_DIR", build_folder());
        command
    }
}

/// The name of the variable that gives Cargo a `setting`, such as `RUNNER`, for one target.
pub fn variable(target: &str, setting: &str) -> String {
    format!("CARGO_TARGET_{}_{setting}", target.to_uppercase().replace('-', "_"))
}

/// The sum of the tests that Cargo reports as passed in `printed`.
pub fn count_passed(printed: &str) -> usize {
    let count = |line: &str| line.strip_prefix("test result: ok. ")?.split(' ').next()?.parse::<usize>().ok();
    printed.lines().filter_map(count).sum()
}
