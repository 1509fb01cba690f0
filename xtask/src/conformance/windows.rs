//! The command builds for Windows. Under Wine it passes the tests, and writes the same bytes as on this system.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::founding;
use crate::cross::{self, Rust, WINDOWS};
use crate::shell;
use crate::wine::Wine;

/// The crates that have to do with files, paths or the console.
const PACKAGES: [&str; 4] = ["ggufix", "ggufix-cli", "ggufix-format", "ggufix-hub"];

/// Parts of the names of the tests that CI runs: those of the command, and of what reads and writes files.
const TESTS: &str = "write:: store:: words:: wildcards:: file_names:: address:: place:: in_place:: writing:: shards:: \
    stored:: recipes:: ollama:: release:: accidents:: basics:: editing:: portable:: releases:: remote:: snapshots::";

/// Without optimisation, these would take most of the tests' time.
const BUSY_CRATES: &str = "core alloc std compiler_builtins aho-corasick memchr regex-automata regex-syntax sha2 \
    toml toml_parser winnow xxhash-rust ggufix-format ggufix-profile";

pub fn run() -> Result<()> {
    let wine = Wine::install()?;
    let mut test = Rust::with(WINDOWS)?.cargo("test");
    test.args(["--profile", "cross", "--tests", "--no-fail-fast"]);
    test.args(PACKAGES.iter().flat_map(|name| ["--package", name]));
    test.args(BUSY_CRATES.split(' ').map(|name| format!("--config=profile.cross.package.{name}.opt-level=1")));
    let wanted = std::env::var("TESTS").unwrap_or(TESTS.into());
    if wanted != "all" {
        test.arg("--").args(wanted.split(' '));
    }
    let printed = shell::output(wine.set_up(&mut test).env(cross::variable(WINDOWS, "RUNNER"), "wine"))?;
    let passed = cross::count_passed(&printed);
    ensure!(passed > 0, "no test ran:\n{printed}");
    println!("{passed} tests pass under Wine");

    let scratch = tempfile::tempdir()?;
    founding::write_all(scratch.path())?;
    let exe = cross::build_folder().join(WINDOWS).join("cross/ggufix.exe");
    let user = User { wine, exe, native: shell::ggufix()?, folder: scratch.path() };
    for (rule, args) in founding::CASES {
        user.repairs(rule, args).context(rule)?;
        println!("{rule}: the same bytes as on this system");
    }
    user.edits_in_place_and_undoes()?;
    println!("edits in place are undone, also one that was made on this system");
    user.drops_a_model_on_the_program()?;
    println!("a dropped model is reported in Unicode, and the window stays open");
    Ok(())
}

/// Somebody with `ggufix.exe` and a folder of models.
struct User<'a> {
    wine: Wine,
    exe: PathBuf,
    /// The command for this system.
    native: PathBuf,
    folder: &'a Path,
}

impl User<'_> {
    fn on_windows(&self, args: &[&str]) -> Result<String> {
        shell::output(self.wine.command(&self.exe).args(args).current_dir(self.folder))
    }

    fn here(&self, args: &[&str]) -> Result<String> {
        shell::output(Command::new(&self.native).args(args).current_dir(self.folder))
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        Ok(fs::read(self.folder.join(name))?)
    }

    fn repairs(&self, rule: &str, args: &[&str]) -> Result<()> {
        let report = self.on_windows(&[&["fix", "-o", "windows.gguf", "--force"], args].concat())?;
        ensure!(report.contains(&format!("repaired[{rule}]")), "{report}");
        self.here(&[&["fix", "-o", "here.gguf", "--force"], args].concat())?;
        ensure!(self.read("windows.gguf")? == self.read("here.gguf")?, "the repaired files differ");
        Ok(())
    }

    fn edits_in_place_and_undoes(&self) -> Result<()> {
        let model = "短い vocabulary.gguf";
        fs::copy(self.folder.join("short-vocabulary.gguf"), self.folder.join(model))?;
        let before = (self.read(model)?, self.folder.read_dir()?.count());
        // Where the file system can, this moves the weights. Windows then has to write the file anew to take it back.
        self.here(&["edit", model, "--in-place", "--set", &format!("general.description={}", "x".repeat(5000))])?;
        self.on_windows(&["fix", "短*.gguf", "--in-place"])?;
        self.on_windows(&["edit", model, "--in-place", "--set", "general.name=Tést"])?;
        ensure!(self.here(&["get", model, "general.name"])? == "Tést", "the new name is not in the file");
        self.here(&["check", model])?;
        for _ in 0..3 {
            self.on_windows(&["undo", model])?;
        }
        ensure!((self.read(model)?, self.folder.read_dir()?.count()) == before, "the folder is not as it was");
        Ok(())
    }

    fn drops_a_model_on_the_program(&self) -> Result<()> {
        let model = self.folder.join("dropped.gguf");
        fs::write(&model, founding::short_vocabulary().key("general.name", "Модель").bytes())?;
        let model = format!("Z:{}", model.display()).replace('/', "\\");
        let mut terminal = Command::new("python3");
        terminal.arg(shell::root().join("xtask/python/terminal.py")).args(["Press Enter", "wine"]).arg(&self.exe);
        let shown = shell::output(self.wine.set_up(&mut terminal).arg(&model))?;
        for expected in ["Модель", "short-vocabulary", "waited for Enter, and exited with 1"] {
            ensure!(shown.contains(expected), "{expected:?} is not in:\n{shown}");
        }
        Ok(())
    }
}
