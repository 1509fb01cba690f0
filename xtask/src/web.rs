//! Builds the page, and runs its tools.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::cross::{self, Rust, WASM};
use crate::shell;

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
    let module = cross::build_folder().join(WASM).join("web/ggufix_web.wasm");
    let mut bindgen = Rust::with(WASM)?.cargo_for_host("run");
    // It runs for a few seconds, and optimising it would take a minute.
    bindgen.args(["--package", "ggufix-web", "--bin", "bindgen", "--features", "bindgen", "--profile", "cross"]);
    shell::output(bindgen.arg("--").arg(module).arg(sources().join("generated"))).map(drop)
}

/// A command of Cargo for the core in WebAssembly.
pub fn cargo_for_core(subcommand: &str) -> Result<Command> {
    let mut cargo = Rust::with(WASM)?.cargo(subcommand);
    cargo.args(["--package", "ggufix-web", "--lib", "--profile", "web"]);
    Ok(cargo)
}

/// Runs a project of `playwright.config.ts` on `page`, with the files in `models`, and gives what it printed.
pub fn playwright(project: &str, page: &Path, models: &Path) -> Result<String> {
    let mut playwright = npm(&["exec", "--no", "--", "playwright", "test", "--project", project]);
    playwright.env("GGUFIX_PAGE", page).env("GGUFIX_MODELS", models).env("GGUFIX", shell::ggufix()?);
    shell::output(playwright.env("CHROMIUM", chromium()?))
}

/// The browser that `CHROMIUM` names, or one on the PATH, or Debian's.
fn chromium() -> Result<PathBuf> {
    let named = std::env::var_os("CHROMIUM").map(PathBuf::from);
    match named.or_else(|| ["chromium", "chromium-browser", "google-chrome"].into_iter().find_map(shell::on_path)) {
        Some(browser) => Ok(browser),
        None => shell::debian("chromium", &["chromium", "fonts-dejavu-core"]),
    }
}
