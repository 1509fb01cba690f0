//! Runs programs for Windows with Wine, in a Windows of their own.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell;

const COMPILER: &str = "x86_64-w64-mingw32-gcc";

pub struct Wine {
    /// The folder that holds its drive C and its settings.
    prefix: PathBuf,
}

impl Wine {
    pub fn install() -> Result<Self> {
        shell::debian("wine", &["wine", "wine64"])?;
        shell::debian(COMPILER, &["gcc-mingw-w64-x86-64-win32"])?;
        let prefix = shell::cached("wine", |prefix| {
            std::fs::create_dir(prefix)?;
            let wine = Self { prefix: prefix.into() };
            shell::output(wine.command("wineboot").arg("--init"))?;
            let mut compile = Command::new(COMPILER);
            compile.args(["-shared", "-o"]).arg(prefix.join("drive_c/windows/system32/bcryptprimitives.dll"));
            shell::output(compile.arg(shell::root().join("xtask/c/process_prng.c"))).map(drop)
        })?;
        Ok(Self { prefix })
    }

    /// A command that runs this Windows program.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut wine = Command::new("wine");
        self.set_up(&mut wine).arg(program);
        wine
    }

    /// Makes the Wine that `command` starts use this Windows.
    pub fn set_up<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        // Without the overrides, Wine offers to download .NET and a browser, and adds to the user's menus.
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
        command.env("WINEPREFIX", &self.prefix).env("WINEDEBUG", "-all").env("LC_ALL", "C.UTF-8")
    }
}
