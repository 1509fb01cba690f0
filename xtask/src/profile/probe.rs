//! The client of `xtask/c/probe.c`.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use ggufix_format::Header;

/// A running probe, with a scratch file of its own.
pub struct Probe {
    child: Child,
    answers: BufReader<ChildStdout>,
    scratch: tempfile::TempDir,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    #[default]
    Refused,
    Crashed,
}

#[derive(Default)]
pub struct Answer {
    pub outcome: Outcome,
    /// The build's first complaint.
    pub said: String,
    lines: String,
}

impl Answer {
    /// What follows the first word of each line of this kind.
    pub fn each<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a str> {
        self.lines.lines().filter_map(move |line| line.strip_prefix(kind)?.strip_prefix('\t'))
    }
}

impl Probe {
    pub fn start(program: &Path) -> Result<Self> {
        Self::spawn(&mut Command::new(program))
    }

    /// Starts any command that speaks as the probe does.
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // Or else ggml starts a debugger at each abort.
        command.env("GGML_NO_BACKTRACE", "1");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("the probe has no output")?);
        // In memory where the system offers it: a measurement writes half a million files.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?;
        Ok(Self { child, answers, scratch })
    }

    /// Writes `header` as a file of zeros, and asks about it.
    pub fn ask(&mut self, verb: &str, header: &Header, words: &str) -> Result<Answer> {
        let path = self.folder().join("model.gguf");
        write_model(&path, header)?;
        self.ask_about(verb, &path, words)
    }

    pub fn ask_about(&mut self, verb: &str, path: &Path, words: &str) -> Result<Answer> {
        let request = format!("{verb}\t{}\t{words}\n", path.display());
        self.child.stdin.as_mut().context("the probe has no input")?.write_all(request.as_bytes())?;
        let mut answer = Answer::default();
        loop {
            let start = answer.lines.len();
            ensure!(self.answers.read_line(&mut answer.lines)? > 0, "the probe ended during `{verb}`");
            answer.outcome = match &answer.lines[start..] {
                "end\tok\n" => Outcome::Ok,
                "end\trefused\n" => Outcome::Refused,
                "end\tcrashed\n" => Outcome::Crashed,
                _ => continue,
            };
            let said = answer.each("said").next().unwrap_or_default().trim().to_owned();
            return Ok(Answer { said, ..answer });
        }
    }

    /// A folder that goes when the probe does.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        // Waiting closes its input first, at the end of which it leaves.
        let _ = self.child.wait();
    }
}

/// Writes a sparse file with this header, whose tensors are packed and hold zeros.
pub fn write_model(path: &Path, header: &Header) -> Result<()> {
    let mut header = header.clone();
    let sizes: Option<Vec<u64>> = header.tensors.iter().map(|tensor| tensor.ty.size_of(&tensor.dims)).collect();
    let data = sizes.and_then(|sizes| header.pack(sizes)).context("a tensor has no size")?;
    let bytes = header.to_bytes()?;
    // A new file each time: cutting one short would pull it from under a process that still maps it.
    let _ = std::fs::remove_file(path);
    let mut file = File::create(path)?;
    file.write_all(&bytes)?;
    Ok(file.set_len((bytes.len() as u64).next_multiple_of(header.alignment()) + data)?)
}
