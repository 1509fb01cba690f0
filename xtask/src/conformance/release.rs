//! The workflow for releases passes actionlint, and its script packs an archive whose command works.

use std::process::Command;

use anyhow::{Context, Result};

use super::founding;
use crate::shell;

pub fn run() -> Result<()> {
    let tools = shell::conda("actionlint", &["actionlint=1.7.12", "shellcheck"])?.join("bin");
    let mut actionlint = Command::new(tools.join("actionlint"));
    actionlint.arg("-shellcheck").arg(tools.join("shellcheck")).arg(".github/workflows/release.yml");
    shell::output(actionlint.current_dir(shell::root()))?;
    shell::output(Command::new(tools.join("shellcheck")).args([".ci/pack", ".ci/run"]).current_dir(shell::root()))?;
    println!("actionlint and ShellCheck find nothing");

    let (ggufix, scratch) = (shell::ggufix()?, tempfile::tempdir()?);
    let mut pack = Command::new(shell::root().join(".ci/pack"));
    shell::output(pack.arg(ggufix.parent().context("the command is in no folder")?).arg("here").arg(scratch.path()))?;
    let name = concat!("ggufix-", env!("CARGO_PKG_VERSION"), "-here");
    shell::output(Command::new("tar").args(["-xzf", &format!("{name}.tar.gz")]).current_dir(scratch.path()))?;
    founding::repairs_the_sample(&|| Command::new(scratch.path().join(name).join("ggufix")))?;
    println!("the command in the archive repairs the sample");
    Ok(())
}
