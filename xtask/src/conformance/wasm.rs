//! The core of the library builds for WebAssembly, and works there with nothing from its host.

use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

const TARGET: &str = "wasm32-unknown-unknown";
/// The module is given no imports, so it could not even start if it needed any.
const RUN_MAIN: &str = "WebAssembly.instantiate(require('fs').readFileSync(process.argv[1]))
    .then(({ instance }) => process.exit(instance.exports.main(0, 0)))";

pub fn run() -> Result<()> {
    // conda-forge's Rust has the standard library for this target, whichever Rust builds the rest.
    let rust = shell::conda("rust-1.94.0-wasm32", &["rust=1.94.0", "rust-std-wasm32-unknown-unknown=1.94.0"])?;
    let folder = shell::target().join("wasm");
    let mut cargo = Command::new(rust.join("bin/cargo"));
    cargo.args(["build", "--locked", "--package", "ggufix-wasm-check", "--target", TARGET]).current_dir(shell::root());
    // Nothing is optimised, since the run is short and compiling is not.
    cargo.args(["--config", "profile.dev.package.'*'.opt-level=0", "--config", "profile.dev.debug=false"]);
    shell::output(cargo.env("RUSTC", rust.join("bin/rustc")).env("CARGO_TARGET_DIR", &folder))?;

    let module = folder.join(TARGET).join("debug/ggufix-wasm-check.wasm");
    shell::output(Command::new("node").args(["--eval", RUN_MAIN]).arg(module))
        .context("the core fails in WebAssembly")?;
    println!("the core checks, repairs and streams a model in {TARGET}");
    Ok(())
}
