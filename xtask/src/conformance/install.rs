//! Each way of installing with Cargo gives a binary that works outside the checkout, and the library's examples run.
//!
//! These are debug builds, since what is tested is that every file gets into the package.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::founding;
use crate::shell;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: &[&str] =
    &["ggufix-format", "ggufix-quant", "ggufix-convert", "ggufix-profile", "ggufix-chat", "ggufix-hub", "ggufix"];
const UNOPTIMISED: &str = "profile.dev.package.'*'.opt-level=0";

type Install = fn(&Path) -> Result<PathBuf>;

pub fn run() -> Result<()> {
    let ways: [(&str, Install); 2] = [("cargo install --git", git), ("cargo package", crates)];
    for (way, install) in ways {
        let folder = tempfile::tempdir()?;
        let ggufix = install(folder.path())?;
        founding::repairs_the_sample(&|| Command::new(&ggufix)).context(way)?;
        println!("{way}: repairs the sample");
    }
    examples()
}

/// Cargo in the checkout. Builds share its target folder, so that dependencies are compiled once.
fn cargo(args: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(args).current_dir(shell::root()).env("CARGO_TARGET_DIR", shell::target());
    cargo
}

fn git(folder: &Path) -> Result<PathBuf> {
    let url = format!("file://{}", shell::root().canonicalize()?.display());
    let mut install = cargo(&["install", "--locked", "--git", &url, "ggufix-cli", "--debug"]);
    install.args(["--config", UNOPTIMISED, "--root"]);
    // In a shared target folder, Cargo would take the checkout's build for that of the commit, and compile nothing.
    shell::output(install.arg(folder).env_remove("CARGO_TARGET_DIR"))?;
    Ok(folder.join("bin/ggufix"))
}

/// Builds from the packaged crates alone, which stand in for the registry's.
fn crates(folder: &Path) -> Result<PathBuf> {
    let mut package = cargo(&["package", "--no-verify", "--allow-dirty", "--package", "ggufix-cli"]);
    shell::output(package.args(LIBRARIES.iter().flat_map(|name| ["--package", name])))?;
    for name in LIBRARIES.iter().chain(&["ggufix-cli"]) {
        let archive = shell::target().join(format!("package/{name}-{VERSION}.crate"));
        shell::output(Command::new("tar").arg("-xzf").arg(archive).current_dir(folder))?;
    }
    let mut build = cargo(&["build"]);
    for name in LIBRARIES {
        build.arg(format!("--config=patch.crates-io.{name}.path='../{name}-{VERSION}'"));
    }
    shell::output(build.current_dir(folder.join(format!("ggufix-cli-{VERSION}"))))?;
    let binary = folder.join("ggufix");
    std::fs::copy(shell::target().join("debug/ggufix"), &binary)?;
    for name in LIBRARIES {
        std::fs::remove_dir_all(folder.join(format!("{name}-{VERSION}")))?;
    }
    Ok(binary)
}

fn examples() -> Result<()> {
    let folder = tempfile::tempdir()?;
    shell::output(&mut cargo(&["build", "--bins", "--examples"]))?;
    for (program, args, expected) in [
        ("ggufix", &["sample", "a.gguf"][..], "wrote"),
        ("examples/check", &["a.gguf"], "llama.cpp: fails"),
        ("examples/repair", &["a.gguf", "b.gguf"], "12 tensors byte-identical"),
        ("examples/edit", &["b.gguf", "c.gguf"], "1 converted"),
        ("examples/read_tensor", &["c.gguf", "token_embd.weight"], "F16 [32, 272] begins with [-0.25,"),
    ] {
        let mut command = Command::new(shell::target().join("debug").join(program));
        let printed = shell::output(command.args(args).current_dir(folder.path()))?;
        ensure!(printed.contains(expected), "{program} printed {printed}");
    }
    println!("the library's examples run");
    Ok(())
}
