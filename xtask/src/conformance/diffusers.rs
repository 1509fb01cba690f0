//! The real diffusers fails on small broken models, and computes as a dense reference does on their repairs.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell;

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    for suite in ["diffusers_suite.py", "diffusion_names_suite.py"] {
        print!("{}", shell::output(&mut torch_script(suite, scratch.path())?)?);
    }
    Ok(())
}

/// A script of `xtask/python`, with the binary under test and a scratch folder as its first arguments.
pub(super) fn torch_script(name: &str, scratch: &Path) -> Result<Command> {
    let mut python = Command::new(torch_python()?);
    python.arg(shell::root().join("xtask/python").join(name)).arg(shell::ggufix()?).arg(scratch);
    // The models are so small that threads only cost time, and nothing is to be downloaded.
    python
        .env("OMP_NUM_THREADS", "1")
        .env("HF_HUB_OFFLINE", "1")
        .env("PYTHONPYCACHEPREFIX", shell::cache()?.join("pyc"));
    Ok(python)
}

/// PyPI's torch brings gigabytes of CUDA, so torch comes from conda-forge, and the rest from PyPI on top of it.
pub fn torch_python() -> Result<PathBuf> {
    const PACKAGES: [&str; 5] = ["diffusers==0.43.0", "transformers==5.27.1", "gguf==0.19.0", "accelerate", "pillow"];
    let torch = shell::conda("pytorch-2.14.1", &["pytorch-cpu=2.14.1", "pip"])?;
    let folder = shell::cached("diffusers-0.43.0", |folder| {
        shell::output(
            Command::new(torch.join("bin/python")).args(["-m", "venv", "--system-site-packages"]).arg(folder),
        )?;
        let mut pip = Command::new(folder.join("bin/pip"));
        shell::output(pip.args(["install", "--quiet", "--no-compile"]).args(PACKAGES)).map(drop)
    })?;
    Ok(folder.join("bin/python"))
}
