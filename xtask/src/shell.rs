//! Folders and child processes.

use std::env;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Where Cargo builds.
pub fn target() -> PathBuf {
    env::var_os("CARGO_TARGET_DIR").map_or_else(|| root().join("target"), PathBuf::from)
}

/// Where installed runtimes and downloaded models are kept between runs.
pub fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("ggufix-xtask");
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Waits until no other suite holds the lock of this name, and holds it until the result is dropped.
fn lock(name: &str) -> Result<File> {
    let lock = File::create(cache()?.join(format!("{name}.lock")))?;
    lock.lock()?;
    Ok(lock)
}

/// The folder `name` in the cache, filled by `fill` unless an earlier run finished doing so.
pub fn cached(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache()?.join(name);
    let _lock = lock(name)?;
    if !folder.join("ready").exists() {
        eprintln!("preparing {}", folder.display());
        if folder.exists() {
            std::fs::remove_dir_all(&folder)?;
        }
        fill(&folder)?;
        std::fs::write(folder.join("ready"), "")?;
    }
    Ok(folder)
}

/// Runs `command` to its end and returns its standard output; a failure carries all that it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let done = command.stdin(Stdio::null()).output().with_context(|| format!("cannot start {command:?}"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&done.stdout), String::from_utf8_lossy(&done.stderr));
    ensure!(done.status.success(), "{command:?} ended with {}\n{stdout}{stderr}", done.status);
    Ok(stdout.into_owned())
}

/// The `ggufix` binary under test: the one that `GGUFIX` names, or a fresh release build.
pub fn ggufix() -> Result<PathBuf> {
    if let Some(path) = env::var_os("GGUFIX") {
        return Ok(std::path::absolute(path)?);
    }
    output(Command::new(env!("CARGO")).args(["build", "--release", "--package", "ggufix-cli"]).current_dir(root()))?;
    Ok(target().join("release/ggufix"))
}

/// A virtual environment in the cache with these packages from PyPI; returns its `python`.
pub fn python(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = cached(name, |folder| {
        output(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        let mut pip = Command::new(folder.join("bin/pip"));
        // This gives llama-cpp-python its multimodal library, without the part that needs ffmpeg. Others ignore it.
        pip.env("CMAKE_ARGS", "-DLLAVA_BUILD=ON -DMTMD_VIDEO=OFF -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG");
        // Its C++ compiles much faster with less optimisation. The decoders, which are a peer in benchmarks, are C.
        pip.env("CXXFLAGS", "-O1");
        output(pip.args(["install", "--quiet"]).args(packages)).map(drop)
    })?;
    Ok(folder.join("bin/python"))
}

/// A conda-forge environment in the cache with these packages.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    cached(name, |folder| {
        // All environments share one cache of packages.
        let _lock = lock("micromamba")?;
        let mut micromamba = Command::new("micromamba");
        micromamba.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(folder);
        output(micromamba.args(packages)).map(drop)
    })
}

/// The `program` on the PATH. Where there is none, apt installs these packages, which takes root.
pub fn debian(program: &str, packages: &[&str]) -> Result<PathBuf> {
    let _lock = lock("apt")?;
    if let Some(found) = on_path(program) {
        return Ok(found);
    }
    let is_root = output(Command::new("id").arg("-u"))?.trim() == "0";
    ensure!(is_root, "{program} is not on the PATH; on Debian, install {}", packages.join(" "));
    for args in [&["update"][..], &[&["install", "--yes", "--no-install-recommends"], packages].concat()] {
        let mut apt = Command::new("apt-get");
        output(apt.args(["-o", "DPkg::Lock::Timeout=600"]).args(args).env("DEBIAN_FRONTEND", "noninteractive"))?;
    }
    on_path(program).with_context(|| format!("apt has not put {program} on the PATH"))
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
