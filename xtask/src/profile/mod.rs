//! Measures what a llama.cpp build accepts. `docs/contributing/profiles.md` explains the method.

pub mod compute;
pub mod draft;
pub mod explore;
mod forms;
pub mod grow;
pub mod guide;
mod kernels;
mod keys;
mod limits;
mod loader;
pub mod names;
pub mod probe;
mod rows;
pub mod sample;
mod section;
mod sizes;
mod table;
pub mod write;

use std::path::{Path, PathBuf};

use anyhow::Result;
use ggufix_profile::Profile;
use rayon::prelude::*;

use self::probe::Probe;
use self::section::Section;
use crate::llama::Build;
use crate::shell;

#[derive(clap::Args)]
pub struct Args {
    /// Measure only this runtime, as `--for` spells it
    #[arg(long)]
    runtime: Option<String>,
    /// The folder with llama.h of a build of your own, which --runtime names
    #[arg(long, requires_all = ["lib", "runtime"])]
    include: Option<PathBuf>,
    /// The folder with its libllama.so
    #[arg(long, requires = "include")]
    lib: Option<PathBuf>,
    /// A file with more names of tokenizers to try, such as llama-vocab.cpp
    #[arg(long)]
    names: Vec<PathBuf>,
    /// Measure only these architectures, and keep the others as they are
    architectures: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if let (Some(runtime), Some(include), Some(lib)) = (&args.runtime, &args.include, &args.lib) {
        let (include, lib) = (std::path::absolute(include)?, std::path::absolute(lib)?);
        return measure(&Build { runtime: runtime.clone(), include, lib }, args);
    }
    let builds = match args.runtime.as_deref() {
        None => vec![Build::newest()?, Build::b9222()?],
        Some("llama.cpp") => vec![Build::newest()?],
        Some("llama.cpp@9222") => vec![Build::b9222()?],
        Some(other) => anyhow::bail!("{other} is not shipped; give its --include and --lib"),
    };
    builds.iter().try_for_each(|build| measure(build, args))
}

/// Compiles the probe against a build, into `folder`.
pub fn compile_probe(build: &Build, folder: &Path) -> Result<PathBuf> {
    build.compile("probe", &["llama", "ggml", "ggml-base", "dl"], folder)
}

/// These lists are written into a profile from the build's source, so a new measurement keeps them.
fn lists_read_from_source(runtime: &str) -> Vec<write::List> {
    let Some(shipped) = Profile::named(runtime) else { return Vec::new() };
    let words = |name: &str| shipped.list(name).iter().map(ToString::to_string).collect::<Vec<_>>();
    ["quirks", "unknown-stops"].into_iter().map(|name| (name, words(name))).filter(|list| !list.1.is_empty()).collect()
}

fn measure(build: &Build, args: &Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = compile_probe(build, folder.path())?;
    let probe = &mut Probe::start(&program)?;
    let architectures = names::architectures(probe)?;
    if let Some(unknown) = args.architectures.iter().find(|name| !architectures.contains(name)) {
        println!("{} does not have the architecture {unknown}", build.runtime);
    }
    let mut lists = vec![("runtime", vec![build.runtime.clone()])];
    lists.extend(lists_read_from_source(&build.runtime));
    lists.push(("architectures", architectures.clone()));
    lists.extend(names::types(probe)?);
    let mut files_with_names = args.names.clone();
    if args.architectures.is_empty() {
        files_with_names.push(build.lib.join("libllama.so"));
    }
    lists.extend(names::tokenizers(probe, &files_with_names)?);

    let path = shell::root().join(format!("crates/ggufix-profile/data/{}.txt", build.runtime));
    let old_text = if args.architectures.is_empty() { None } else { Some(std::fs::read_to_string(&path)?) };
    let old = old_text.as_deref().map(Profile::parse).transpose()?;
    let section = |name: &String| {
        if let Some(old) = &old
            && !args.architectures.contains(name)
        {
            return Ok((name.clone(), old.statements(name).into_iter().map(String::from).collect()));
        }
        let section = section::measure(name, &mut Probe::start(&program)?).unwrap_or_else(|error| Section {
            statements: vec!["support unmeasured".into()],
            remarks: vec![format!("the measurement failed: {error:#}")],
        });
        for remark in &section.remarks {
            println!("{} {name}: {remark}", build.runtime);
        }
        Ok((name.clone(), section.statements))
    };
    let sections: Vec<_> = architectures.par_iter().with_max_len(1).map(section).collect::<Result<_>>()?;
    std::fs::write(&path, write::profile(&lists, &sections))?;
    println!("wrote {}", path.display());
    Ok(())
}
