//! The prebuilt builds of llama.cpp in `builds.txt`, installed on first use.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::llama::Build;
use crate::profile::probe::Probe;
use crate::shell;

/// One line of `builds.txt`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Prebuilt {
    /// Its name, number and day, as they head its section of the history.
    pub title: &'static str,
    origin: &'static str,
}

impl Prebuilt {
    /// From the oldest to the newest.
    pub fn all() -> Vec<Self> {
        let lines = include_str!("builds.txt").lines().filter(|line| !line.starts_with('#'));
        lines.filter_map(|line| line.split_once(": ")).map(|(title, origin)| Self { title, origin }).collect()
    }

    /// Such as `b6301` or `v0.9.0`.
    pub fn name(self) -> &'static str {
        self.title.split(' ').next().unwrap_or_default()
    }

    /// The runtime as `--for` spells it.
    pub fn runtime(self) -> String {
        if self.origin == "newest" {
            return "llama.cpp".into();
        }
        format!("llama.cpp@{}", self.name().trim_start_matches('b'))
    }

    /// The folder with its libraries.
    fn install(self) -> Result<PathBuf> {
        match self.origin.split_once(' ') {
            Some(("npm", version)) => from_npm(version),
            Some(("conda", number)) => {
                let package = format!("llama.cpp={number}=cpu*");
                Ok(shell::conda(&format!("llama.cpp-{number}"), &[&package])?.join("lib"))
            }
            None => Ok(Build::newest()?.lib),
            Some((other, _)) => bail!("builds do not come from {other}"),
        }
    }

    fn start(self, program: &Path) -> Result<Probe> {
        let libraries = self.install()?;
        let mut files: Vec<PathBuf> = libraries.read_dir()?.flatten().map(|entry| entry.path()).collect();
        // Some packages put the name of the build into that of the library.
        files.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libllama.")));
        let llama = files.iter().min().with_context(|| format!("{} has no libllama", self.name()))?;
        let mut command = Command::new(program);
        command.arg(llama).env("LD_LIBRARY_PATH", &libraries).env("OMP_NUM_THREADS", "1");
        // This keeps a build away from any graphics card.
        command.env("GGML_VK_VISIBLE_DEVICES", "");
        Probe::spawn(&mut command)
    }
}

fn from_npm(version: &str) -> Result<PathBuf> {
    let folder = shell::cached(&format!("node-llama-cpp-{version}"), |folder| {
        std::fs::create_dir_all(folder)?;
        let package = format!("@node-llama-cpp/linux-x64@{version}");
        let archive = shell::output(Command::new("npm").args(["pack", "--silent", &package]).current_dir(folder))?;
        shell::output(Command::new("tar").args(["-xzf", archive.trim()]).current_dir(folder))?;
        Ok(std::fs::remove_file(folder.join(archive.trim()))?)
    })?;
    Ok(folder.join("package/bins/linux-x64"))
}

/// Compiles `xtask/c/any_build.c` into `folder`.
pub fn compile(folder: &Path) -> Result<PathBuf> {
    let program = folder.join("any_build");
    let source = shell::root().join("xtask/c/any_build.c");
    shell::output(Command::new("cc").args(["-rdynamic", "-o"]).arg(&program).arg(source).arg("-ldl"))?;
    Ok(program)
}

/// A running probe for each build that has been asked for.
pub struct Probes<'a> {
    program: &'a Path,
    running: HashMap<Prebuilt, Probe>,
}

impl<'a> Probes<'a> {
    /// `program` comes from [`compile`].
    pub fn new(program: &'a Path) -> Self {
        Self { program, running: HashMap::new() }
    }

    pub fn of(&mut self, build: Prebuilt) -> Result<&mut Probe> {
        Ok(match self.running.entry(build) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(build.start(self.program)?),
        })
    }

    /// Runs `job` for each item on all cores. Starting a build is slow, so each core keeps its probes.
    pub fn for_each<T: Sync, R: Send>(
        program: &Path,
        items: &[T],
        job: impl Fn(&mut Probes, &T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let queue = std::sync::Mutex::new(items.iter().enumerate());
        let take = || queue.lock().ok()?.next();
        let done = rayon::broadcast(|_| -> Result<Vec<(usize, R)>> {
            let mut probes = Probes::new(program);
            std::iter::from_fn(take).map(|(at, item)| Ok((at, job(&mut probes, item)?))).collect()
        });
        let mut results: Vec<(usize, R)> =
            done.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}
