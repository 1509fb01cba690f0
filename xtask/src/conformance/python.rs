//! The wheel works in a fresh environment outside the checkout: its command, its tests, its stubs and the examples.
//! llama.cpp runs what Python saved.
//!
//! It is a debug build, since what is tested is the binding and the package.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::founding;
use crate::models::{self, Generator};
use crate::shell;
use crate::wheel::{Environment, GGUF_PY};

const TESTS: &str = "crates/ggufix-python/tests";

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let environment = Environment::create(folder, "dev")?;
    founding::repairs_the_sample(&|| environment.command("ggufix"))?;
    println!("the wheel: its command repairs the sample");

    environment.install(&["pytest", "mypy", GGUF_PY])?;
    for name in [TESTS, "examples", "docs"] {
        copy_files(name, folder)?;
    }
    let mut pytest = environment.command("pytest");
    let printed = shell::output(pytest.args(["--quiet", TESTS]).env("GGUFIX", shell::ggufix()?).current_dir(folder))?;
    println!("pytest: {}", printed.lines().last().unwrap_or_default());
    shell::output(environment.command("stubtest").arg("ggufix._native").current_dir(folder))?;
    println!("the type stubs describe the compiled module");

    run_in_llama_cpp(&environment, folder)
}

/// Copies the files of a folder of the checkout to the same place below `root`.
fn copy_files(folder: &str, root: &Path) -> Result<()> {
    fs::create_dir_all(root.join(folder))?;
    for entry in shell::root().join(folder).read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_file() {
            fs::copy(entry.path(), root.join(folder).join(entry.file_name()))?;
        }
    }
    Ok(())
}

fn run_in_llama_cpp(environment: &Environment, folder: &Path) -> Result<()> {
    let smollm2 = models::smollm2()?;
    let mut python = environment.command("python");
    python.arg(shell::root().join("xtask/python/module_suite.py")).arg(&smollm2);
    print!("{}", shell::output(python.env("PYTHONPATH", folder.join(TESTS)).current_dir(folder))?);

    let [older, newest] = Generator::both(folder)?;
    let expected = older.generate(&smollm2.join("q8_0.gguf"))?;
    for name in ["rebuilt.gguf", "in-place.gguf"] {
        let said = older.generate(&folder.join(name)).context(name)?;
        ensure!(said == expected, "{name} says {said:?}, and the model that it was made like says {expected:?}");
        newest.load(&folder.join(name)).context(name)?;
        println!("{name}: llama.cpp says the same as with llama-quantize's file");
    }
    // A draft cannot compute without its target, so it only has to load.
    ensure!(newest.load(&folder.join("draft.gguf")).is_err(), "the draft loads without the repair");
    newest.load(&folder.join("draft.fixed.gguf")).context("the example's draft")?;
    println!("draft_model.py: llama.cpp refuses its input, and loads its output");
    Ok(())
}
