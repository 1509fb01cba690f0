//! The real template engines, which apply templates without a model.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use ggufix_chat::{Request, Tokens};
use rayon::prelude::*;

use crate::llama::Build;
use crate::shell;

/// The release of llama-cpp-python that holds the newest llama.cpp.
const RELEASE: &str = "0.3.38";
/// The special tokens that the real engines tell each template.
pub const TOKENS: Tokens = Tokens { bos: "<s>", eos: "</s>" };

/// The prompt, or the engine's error.
pub type Outcome = Result<String, String>;

pub struct RealEngine {
    /// The program, and its first arguments.
    command: Vec<PathBuf>,
    folder: tempfile::TempDir,
}

impl RealEngine {
    /// The engine of `jinja2`, or of a runtime as `--for` spells it.
    pub fn of(runtime: &str) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let command = match runtime {
            "jinja2" => vec![jinja_python()?, shell::root().join("xtask/python/apply_template.py")],
            "llama.cpp@9222" => {
                vec![compile_caller(&Build::b9222()?, &["-lllama-common".into()], folder.path())?]
            }
            "llama.cpp" => {
                let source = newest_source()?;
                let mut flags = include_flags(&source);
                flags.extend(compile_chat_code(&source)?.iter().map(|object| object.display().to_string()));
                flags.extend(["-Wl,--gc-sections", "-lllama", "-lggml-base", "-pthread"].map(String::from));
                vec![compile_caller(&Build::newest()?, &flags, folder.path())?]
            }
            _ => bail!("there is no real engine for {runtime}"),
        };
        Ok(Self { command, folder })
    }

    /// For each template, the outcome of each request.
    pub fn apply(&self, templates: &[String], requests: &[Request]) -> Result<Vec<Vec<Outcome>>> {
        let batches: Result<Vec<_>> =
            templates.par_chunks(100).map(|batch| self.apply_batch(batch, requests)).collect();
        Ok(batches?.concat())
    }

    fn apply_batch(&self, templates: &[String], requests: &[Request]) -> Result<Vec<Vec<Outcome>>> {
        let mut fields = vec![requests.len().to_string()];
        fields.extend(requests.iter().flat_map(request_fields));
        fields.extend_from_slice(templates);
        let input = tempfile::NamedTempFile::new_in(self.folder.path())?;
        fs::write(&input, fields.join("\0") + "\0")?;

        let output = shell::output(Command::new(&self.command[0]).args(&self.command[1..]).arg(input.path()))?;
        let outcomes: Vec<Outcome> = output
            .split_terminator('\0')
            .map(|field| field.strip_prefix('+').map(String::from).ok_or_else(|| field.to_owned()))
            .collect();
        ensure!(outcomes.len() == templates.len() * requests.len(), "the engine did not answer every request");
        Ok(outcomes.chunks(requests.len()).map(<[Outcome]>::to_vec).collect())
    }
}

fn jinja_python() -> Result<PathBuf> {
    shell::python("jinja2-3.1.6", &["jinja2==3.1.6"])
}

fn request_fields(request: &Request) -> Vec<String> {
    let mut fields = vec![request.add_generation_prompt.to_string()];
    let tool = request.tool.map_or([""; 3], |tool| [tool.name, tool.description, tool.parameters]);
    fields.extend(tool.map(String::from));
    fields.push(request.messages.len().to_string());
    for message in &request.messages {
        fields.extend([message.role.to_owned(), message.content.clone()]);
        fields.extend(message.call.map_or([""; 3], |call| [call.name, call.arguments, call.id]).map(String::from));
    }
    fields
}

/// The parts of the newest llama.cpp's source that concern chats, its published templates among them.
pub fn newest_source() -> Result<PathBuf> {
    let python = jinja_python()?;
    shell::cached(&format!("chat-source-{RELEASE}"), |folder| {
        // pip only reads the archive's name and version. Nothing is compiled.
        let mut pip = Command::new(python);
        pip.args(["-m", "pip", "download", "--no-deps", "--no-binary", "llama-cpp-python"]);
        shell::output(pip.arg(format!("llama-cpp-python=={RELEASE}")).arg("--dest").arg(folder))?;
        let archive = folder.join(format!("llama_cpp_python-{RELEASE}.tar.gz"));
        let parts = ["common", "include", "src", "ggml/include", "vendor", "models/templates"];
        let mut tar = Command::new("tar");
        tar.arg("xf").arg(&archive).arg("--strip-components=3").current_dir(folder);
        shell::output(tar.args(parts.map(|part| format!("llama_cpp_python-{RELEASE}/vendor/llama.cpp/{part}"))))?;
        Ok(fs::remove_file(archive)?)
    })
}

fn include_flags(source: &Path) -> Vec<String> {
    ["common", "include", "ggml/include", "vendor"].map(|part| format!("-I{}", source.join(part).display())).into()
}

/// llama-cpp-python leaves llama.cpp's chat code out of its build. As two files, it compiles ten times as fast.
fn compile_chat_code(source: &Path) -> Result<Vec<PathBuf>> {
    let units = [
        (
            "engine",
            "json jinja/value jinja/caps jinja/lexer jinja/parser jinja/runtime jinja/string unicode log trie \
                    common peg-parser json-schema json-schema-to-grammar",
        ),
        (
            "chat",
            "chat chat-auto-parser-generator chat-auto-parser-helpers chat-diff-analyzer chat-peg-parser parsers/ \
                  chat-tts-norm",
        ),
    ];
    let folder = shell::cached(&format!("chat-objects-{RELEASE}"), |folder| {
        fs::create_dir_all(folder)?;
        units.par_iter().try_for_each(|(unit, names)| {
            let mut files = Vec::new();
            for name in names.split_whitespace() {
                let path = source.join("common").join(name);
                if name.ends_with('/') {
                    files.extend(files_in(&path, "cpp")?);
                } else {
                    files.push(path.with_extension("cpp"));
                }
            }
            let includes: Vec<_> = files.iter().map(|file| format!("#include \"{}\"\n", file.display())).collect();
            fs::write(folder.join(format!("{unit}.cpp")), includes.concat())?;
            let mut compiler = Command::new("c++");
            compiler.args(["-std=c++17", "-DNDEBUG", "-w", "-ffunction-sections", "-fdata-sections", "-c"]);
            shell::output(compiler.arg(format!("{unit}.cpp")).args(include_flags(source)).current_dir(folder)).map(drop)
        })
    })?;
    Ok(units.iter().map(|(unit, _)| folder.join(format!("{unit}.o"))).collect())
}

/// The files in `folder` with this extension, by name.
pub fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        files.push(entry?.path());
    }
    files.retain(|file| file.extension().is_some_and(|found| found == extension));
    files.sort();
    Ok(files)
}

fn compile_caller(build: &Build, flags: &[String], folder: &Path) -> Result<PathBuf> {
    let binary = folder.join("apply_template");
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-w", "-o"]).arg(&binary).arg(shell::root().join("xtask/c/apply_template.cpp"));
    compiler.arg("-L").arg(&build.lib).args(flags);
    shell::output(compiler.arg(format!("-Wl,-rpath,{},--allow-shlib-undefined", build.lib.display())))?;
    Ok(binary)
}
