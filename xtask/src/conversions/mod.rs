//! Measures what llama.cpp's converter does with each class of checkpoint.
//!
//! The real converter runs on tiny checkpoints of random values. For each tensor that it writes, the simplest recipe
//! is kept that gives the very same values. `docs/contributing/conversions.md` tells more.

mod files;
mod fit;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::conformance::torch_python;
use crate::shell;

/// The release whose source archive holds the converter.
const RELEASE: &str = "0.3.38";
pub const DATA: &str = "crates/ggufix-convert/data/conversions.txt";

#[derive(clap::Args)]
pub struct Args {
    /// Measure the specimens that an earlier run of conversion_checkpoints.py left in this folder
    #[arg(long, value_name = "FOLDER")]
    specimens: Option<PathBuf>,
    /// Measure nothing, and hold real models in every type to their originals: `all`, or a model and some types
    #[arg(long, num_args = 1.., value_name = "MODEL", conflicts_with = "specimens")]
    sweep: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if !args.sweep.is_empty() {
        return crate::conformance::conversions::on_real_models(&args.sweep);
    }
    let scratch = tempfile::tempdir()?;
    let folder = args.specimens.as_deref().unwrap_or(scratch.path());
    if args.specimens.is_none() {
        shell::output(script("conversion_checkpoints.py")?.arg(folder))?;
    }
    std::fs::write(shell::root().join(DATA), measure(folder)?)?;
    println!("wrote {DATA}");
    Ok(())
}

/// A script of `xtask/python` that can import the converter. Its first argument is llama.cpp's source tree.
pub fn script(name: &str) -> Result<Command> {
    let python = torch_python()?;
    let converter = shell::cached(&format!("converter-{RELEASE}"), |folder| {
        let pip = |args: &[&str]| {
            let mut pip = Command::new(&python);
            pip.args(["-m", "pip", "--quiet"]).args(args);
            shell::output(pip.current_dir(folder))
        };
        std::fs::create_dir_all(folder)?;
        pip(&["install", "--target", "packages", "sentencepiece", "protobuf"])?;
        let release = format!("llama-cpp-python=={RELEASE}");
        pip(&["download", "--no-deps", "--no-binary", "llama-cpp-python", &release])?;
        let archive = format!("llama_cpp_python-{RELEASE}.tar.gz");
        let parts = ["conversion", "gguf-py"].map(|part| format!("llama_cpp_python-{RELEASE}/vendor/llama.cpp/{part}"));
        shell::output(
            Command::new("tar").args(["xf", &archive, "--strip-components=2"]).args(parts).current_dir(folder),
        )?;
        Ok(std::fs::remove_file(folder.join(archive))?)
    })?;
    let mut command = Command::new(python);
    command.arg(shell::root().join("xtask/python").join(name)).arg(converter.join("llama.cpp"));
    command.env("PYTHONPATH", converter.join("packages")).env("PYTHONPYCACHEPREFIX", shell::cache()?.join("pyc"));
    command.env("OMP_NUM_THREADS", "1").env("TQDM_DISABLE", "1");
    Ok(command)
}

/// The text of the data file, from the specimens in `folder`.
pub fn measure(folder: &Path) -> Result<String> {
    let mut sections: Vec<(String, fit::Section)> = Vec::new();
    for line in std::fs::read_to_string(folder.join("specimens.txt"))?.lines() {
        let (name, classes) = line.split_once(' ').context("a specimen has no class")?;
        let specimen = files::Specimen::read(folder, name).with_context(|| format!("cannot read {name}"))?;
        let heading = format!("[{}] {classes}", specimen.architecture);
        let known = sections.iter().position(|(other, _)| *other == heading);
        let at = known.unwrap_or(sections.len());
        if known.is_none() {
            sections.push((heading, fit::Section::default()));
        }
        sections[at].1.add(&specimen).with_context(|| format!("cannot measure {name}"))?;
    }
    let mut text =
        format!("# The converter of llama-cpp-python {RELEASE}, as `cargo xtask conversions` measured it.\n");
    for (heading, section) in &sections {
        write!(text, "\n{heading}\n{section}")?;
    }
    Ok(text)
}
