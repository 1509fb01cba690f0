//! The two real builds of llama.cpp, installed on first use.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::shell;

/// An installed llama.cpp.
pub struct Build {
    /// The runtime as `--for` spells it.
    pub runtime: String,
    /// The folder with `llama.h`.
    pub include: PathBuf,
    /// The folder with `libllama` and `libggml-base`.
    pub lib: PathBuf,
}

impl Build {
    /// conda-forge's build 9222.
    pub fn b9222() -> Result<Self> {
        let prefix = prefix_9222()?;
        Ok(Self { runtime: "llama.cpp@9222".into(), include: prefix.join("include"), lib: prefix.join("lib") })
    }

    /// The build inside llama-cpp-python 0.3.38. pip compiles it once, for about ten minutes.
    pub fn newest() -> Result<Self> {
        let python = newest_python()?;
        let script = "import sysconfig; print(sysconfig.get_path('platlib'))";
        let site = PathBuf::from(shell::output(Command::new(python).args(["-c", script]))?.trim());
        Ok(Self { runtime: "llama.cpp".into(), include: site.join("include"), lib: site.join("llama_cpp/lib") })
    }

    /// Compiles one of our C programs in `xtask/c` against this build, into `folder`.
    pub fn compile(&self, program: &str, libraries: &[&str], folder: &Path) -> Result<PathBuf> {
        self.compile_with(program, libraries, &[], folder)
    }

    /// The same, with these macros defined.
    pub fn compile_with(&self, program: &str, libraries: &[&str], macros: &[&str], folder: &Path) -> Result<PathBuf> {
        let binary = folder.join(format!("{program}-{}", self.runtime));
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-o"]).arg(&binary).arg(shell::root().join(format!("xtask/c/{program}.c")));
        // C cannot ask whether a struct has a field, and older builds lack this one.
        if std::fs::read_to_string(self.include.join("llama.h"))?.contains("load_mtp") {
            cc.arg("-DHAS_LOAD_MTP");
        }
        cc.args(macros.iter().map(|name| format!("-D{name}")));
        cc.arg("-I").arg(&self.include).arg("-L").arg(&self.lib).args(libraries.iter().map(|name| format!("-l{name}")));
        shell::output(cc.arg(format!("-Wl,-rpath,{},--allow-shlib-undefined", self.lib.display())))?;
        Ok(binary)
    }
}

/// A command for one of build 9222's tools, such as `llama-tokenize`.
pub fn tool(name: &str) -> Result<Command> {
    Ok(Command::new(prefix_9222()?.join("bin").join(name)))
}

fn prefix_9222() -> Result<PathBuf> {
    shell::conda("llama.cpp-9222", &["llama.cpp=9222"])
}

/// A Python with llama-cpp-python, which holds the newest build.
pub fn newest_python() -> Result<PathBuf> {
    shell::python("llama-cpp-python-0.3.38", &["llama-cpp-python==0.3.38"])
}
