//! The wheel, built from the checkout and installed as a user would install it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::shell;

/// The gguf-py that the module is compared with.
pub const GGUF_PY: &str = "gguf==0.19.0";

/// A fresh virtual environment that holds the wheel and what the wheel asks for.
pub struct Environment {
    bin: PathBuf,
}

impl Environment {
    /// Builds the wheel with this profile of Cargo, in the checkout's target folder, and installs it in `folder`.
    pub fn create(folder: &Path, profile: &str) -> Result<Self> {
        let maturin = shell::python("maturin", &["maturin>=1.8,<2"])?.with_file_name("maturin");
        let wheels = folder.join("wheels");
        let mut build = Command::new(maturin);
        build.args(["build", "--profile", profile, "--out"]).arg(&wheels);
        shell::output(build.current_dir(shell::root()).env("CARGO_TARGET_DIR", shell::target()))?;

        let built: Vec<PathBuf> = wheels.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        let [wheel] = &built[..] else { bail!("there should be one wheel, but there are {built:?}") };
        ensure!(wheel.to_string_lossy().contains("-cp39-abi3-"), "{} is not for every Python", wheel.display());

        shell::output(Command::new("python3").args(["-m", "venv"]).arg(folder.join("venv")))?;
        let environment = Self { bin: folder.join("venv/bin") };
        environment.install(&[&wheel.to_string_lossy()])?;
        Ok(environment)
    }

    pub fn install(&self, packages: &[&str]) -> Result<()> {
        shell::output(self.command("pip").args(["install", "--quiet", "--no-compile"]).args(packages)).map(drop)
    }

    /// One of its programs, such as `python` or `ggufix`.
    pub fn command(&self, name: &str) -> Command {
        let mut command = Command::new(self.bin.join(name));
        command.env_remove("PYTHONPATH");
        command
    }
}
