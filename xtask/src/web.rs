//! Builds the page, and runs its tools.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

const TARGET: &str = "wasm32-unknown-unknown";

pub fn run() -> Result<()> {
    let page = build()?;
    println!("wrote {} ({} bytes)", page.display(), page.metadata()?.len());
    Ok(())
}

/// Builds the page, and gives its path.
pub fn build() -> Result<PathBuf> {
    shell::output(&mut npm(&["ci", "--no-audit", "--no-fund", "--ignore-scripts"]))?;
    compile_core()?;
    shell::output(&mut npm(&["run", "build"]))?;
    let page = shell::target().join("web/ggufix.html");
    std::fs::create_dir_all(shell::target().join("web"))?;
    std::fs::copy(sources().join("dist/index.html"), &page)?;
    Ok(page.canonicalize()?)
}

fn sources() -> PathBuf {
    shell::root().join("crates/ggufix-web/page")
}

pub fn npm(args: &[&str]) -> Command {
    let mut npm = Command::new("npm");
    npm.args(args).current_dir(sources());
    npm
}

/// Compiles the core, and writes it into the page's sources along with the JavaScript that calls it.
fn compile_core() -> Result<()> {
    shell::output(&mut cargo_for_core("build")?)?;
    let module = build_folder().join(TARGET).join("web/ggufix_web.wasm");
    let mut bindgen = cargo("run")?;
    // It runs for a few seconds, and optimising it would take a minute.
    bindgen.args(["--bin", "bindgen", "--features", "bindgen", "--config", "profile.dev.package.'*'.opt-level=0"]);
    bindgen.args(["--config", "profile.dev.debug=false", "--"]).arg(module).arg(sources().join("generated"));
    shell::output(&mut bindgen).map(drop)
}

/// A command of Cargo for the core in WebAssembly.
pub fn cargo_for_core(subcommand: &str) -> Result<Command> {
    let mut cargo = cargo(subcommand)?;
    cargo.args(["--lib", "--profile", "web", "--target", TARGET]);
    Ok(cargo)
}

fn build_folder() -> PathBuf {
    shell::target().join("wasm")
}

/// The Cargo that runs this task if its Rust has the target, and otherwise that of conda-forge.
fn cargo(subcommand: &str) -> Result<Command> {
    let libraries = shell::output(Command::new("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    let mut cargo = Command::new(env!("CARGO"));
    if !Path::new(libraries.trim()).exists() {
        let rust = shell::conda("rust-1.94.0-wasm32", &["rust=1.94.0", "rust-std-wasm32-unknown-unknown=1.94.0"])
            .with_context(|| format!("run `rustup target add {TARGET}`, or install micromamba"))?;
        let tools = rust.join("bin");
        // Cargo looks for a subcommand in its home folder first, where it would find the Clippy of the other Rust.
        cargo = Command::new(tools.join(if subcommand == "clippy" { "cargo-clippy" } else { "cargo" }));
        cargo.env("RUSTC", tools.join("rustc")).env("CARGO", tools.join("cargo"));
    }
    cargo.args([subcommand, "--locked", "--package", "ggufix-web"]).current_dir(shell::root());
    cargo.env("CARGO_TARGET_DIR", build_folder());
    Ok(cargo)
}

/// Runs a project of `playwright.config.ts` on `page`, with the files in `models`, and gives what it printed.
pub fn playwright(project: &str, page: &Path, models: &Path) -> Result<String> {
    let mut playwright = npm(&["exec", "--no", "--", "playwright", "test", "--project", project]);
    playwright.env("GGUFIX_PAGE", page).env("GGUFIX_MODELS", models).env("GGUFIX", shell::ggufix()?);
    shell::output(playwright.env("CHROMIUM", chromium()?))
}

/// The browser that `CHROMIUM` names, or one on the PATH. Where there is none, apt installs it.
fn chromium() -> Result<PathBuf> {
    if let Some(found) = find_chromium() {
        return Ok(found);
    }
    let is_root = shell::output(Command::new("id").arg("-u"))?.trim() == "0";
    ensure!(is_root, "install Chromium, or name a browser like it in the variable CHROMIUM");
    for args in [&["update"][..], &["install", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core"]] {
        let mut apt = Command::new("apt-get");
        shell::output(apt.args(["-o", "DPkg::Lock::Timeout=600"]).args(args).env("DEBIAN_FRONTEND", "noninteractive"))?;
    }
    find_chromium().context("apt has not put chromium on the PATH")
}

fn find_chromium() -> Option<PathBuf> {
    if let Some(named) = std::env::var_os("CHROMIUM") {
        return Some(named.into());
    }
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let in_folders = |name| folders.iter().map(move |folder| folder.join(name));
    ["chromium", "chromium-browser", "google-chrome"].into_iter().flat_map(in_folders).find(|path| path.is_file())
}
