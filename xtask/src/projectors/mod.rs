//! Measures what a llama.cpp build accepts as a projector. `docs/contributing/projectors.md` explains the method.

pub mod catalog;
mod keys;
pub mod specimen;
mod tensors;
mod trials;
mod verify;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use ggufix_profile::Profile;
use rayon::prelude::*;

use self::catalog::Recipe;
use self::specimen::Specimen;
use self::trials::Trials;
use crate::llama::Build;
use crate::profile::probe::Probe;
use crate::profile::write;
use crate::shell;

const UNMEASURED: &str = "support unmeasured";

#[derive(clap::Args)]
pub struct Args {
    /// Measure only this runtime, as `--for` spells it
    #[arg(long, value_parser = ["llama.cpp", "llama.cpp@9222"])]
    runtime: Option<String>,
    /// Only try whether each specimen runs, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Measure only these projector types, and keep the others as they are
    types: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    if args.runtime.as_deref() != Some("llama.cpp@9222") {
        measure_build(&Build::newest()?, args)?;
    }
    if args.runtime.as_deref() != Some("llama.cpp") {
        measure_build(&Build::b9222()?, args)?;
    }
    Ok(())
}

/// Compiles `xtask/c/projector.c` against a build, into `folder`.
pub fn compile_probe(build: &Build, folder: &Path) -> Result<PathBuf> {
    let header = std::fs::read_to_string(build.include.join("mtmd.h"))?;
    let mut macros = Vec::new();
    for (name, sign) in [("TEXT_HAS_LENGTH", "text_len"), ("MAKES_SPEECH", "mtmd_gen_audio_process")] {
        if header.contains(sign) {
            macros.push(name);
        }
    }
    build.compile_with("projector", &["mtmd", "llama", "ggml", "ggml-base", "dl"], &macros, folder)
}

/// The recipes for the types that the build knows.
pub fn known_recipes(build: &Build, probe: &mut Probe) -> Result<Vec<Recipe>> {
    let mut known = Vec::new();
    for recipe in catalog::recipes(&build.runtime)? {
        if knows_type(probe, &recipe.name)? {
            known.push(recipe);
        }
    }
    Ok(known)
}

/// The titles of the sections that the shipped profile has no measurement for.
pub fn unmeasured_titles(runtime: &str) -> Result<Vec<String>> {
    let text = std::fs::read_to_string(profile_path(runtime))?;
    let profile = Profile::parse(&text)?;
    let titles = profile.architectures().iter().filter(|title| profile.statements(title) == [UNMEASURED]);
    Ok(titles.map(|title| (*title).to_owned()).collect())
}

fn profile_path(runtime: &str) -> PathBuf {
    shell::root().join(format!("crates/ggufix-profile/data/projectors/{runtime}.txt"))
}

/// The loader gives up on a type when it reads the name, or else when it comes to the type's own keys.
fn knows_type(probe: &mut Probe, name: &str) -> Result<bool> {
    let header = Specimen::build(&catalog::bare_recipe(name)?, "", None)?.header;
    let said = probe.ask("trace", &header, "")?.said;
    Ok(!said.contains("unknown projector type") && !said.contains("unknown vision projector type"))
}

/// The strings in the library that could be the name of a type.
fn words_in_library(build: &Build) -> Result<Vec<String>> {
    let library = std::fs::read(build.lib.join("libmtmd.so"))?;
    let is_name = |word: &&[u8]| {
        (3..32).contains(&word.len())
            && word.iter().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || b"-_.".contains(c))
    };
    let words = library.split(|&byte| byte == 0).filter(is_name);
    Ok(words.map(|word| String::from_utf8_lossy(word).into_owned()).collect())
}

fn measure_build(build: &Build, args: &Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let program = compile_probe(build, folder.path())?;
    let probe = &mut Probe::start(&program)?;
    let recipes = known_recipes(build, probe)?;
    let path = profile_path(&build.runtime);
    let old_text = std::fs::read_to_string(&path)?;
    let old = Profile::parse(&old_text)?;

    let section = |recipe: &Recipe| -> Result<(String, Vec<String>)> {
        let title = recipe.title();
        if !args.types.is_empty() && !args.types.contains(&recipe.name) {
            let mut kept: Vec<String> = old.statements(&title).into_iter().map(String::from).collect();
            if kept.is_empty() {
                kept.push(UNMEASURED.to_owned());
            }
            return Ok((title, kept));
        }
        let start = Instant::now();
        let mut trials = Trials::new(recipe, Probe::start(&program)?);
        let statements = measure_type(&mut trials, args.dry_run).unwrap_or_else(|error| {
            trials.remarks.push(format!("not measured: {error:#}"));
            vec![UNMEASURED.to_owned()]
        });
        if !args.dry_run {
            trials.remarks.push(format!("{} trials in {:.1?}", trials.done.len(), start.elapsed()));
        }
        trials.remarks.iter().for_each(|remark| println!("{} {title}: {remark}", build.runtime));
        Ok((title, statements))
    };
    let mut sections: Vec<_> = recipes.par_iter().with_max_len(1).map(section).collect::<Result<_>>()?;
    if args.dry_run {
        return Ok(());
    }

    // A compiler may spell a short name in instructions, where no search finds it. So names that are known are kept.
    let mut names: BTreeSet<String> = args.types.iter().cloned().collect();
    names.extend(old.architectures().iter().filter_map(|title| title.strip_prefix("any/")).map(String::from));
    if args.types.is_empty() {
        names.extend(words_in_library(build)?);
    }
    for name in names {
        if recipes.iter().all(|recipe| recipe.name != name) && knows_type(probe, &name)? {
            println!("{} {name}: not measured: it has no specimen", build.runtime);
            sections.push((format!("any/{name}"), vec![UNMEASURED.to_owned()]));
        }
    }
    // With one order, the text is the same whether a section was measured now or kept.
    sections.iter_mut().for_each(|(_, statements)| statements.sort());
    std::fs::write(&path, profile_text(&build.runtime, &sections))?;
    println!("wrote {}", path.display());
    Ok(())
}

fn measure_type(trials: &mut Trials, dry_run: bool) -> Result<Vec<String>> {
    let specimens = trials.sound_specimens()?;
    if dry_run {
        return Ok(Vec::new());
    }
    let mut statements = trials.recipe.definitions();
    statements.extend(keys::measure(trials, &specimens)?);
    statements.extend(tensors::measure(trials, &specimens)?);
    verify::complete(trials, &mut statements)?;
    Ok(statements)
}

fn profile_text(runtime: &str, sections: &[(String, Vec<String>)]) -> String {
    let titles = sections.iter().map(|(title, _)| title.clone()).collect();
    let lists = write::lists(&[("runtime", vec![runtime.to_owned()]), ("architectures", titles)]);
    let notice = "# Measured by `cargo xtask profile-projectors`; see docs/contributing/projectors.md. Do not edit.";
    format!("{notice}\nformat: 1\n{lists}{}", write::sections(sections))
}
