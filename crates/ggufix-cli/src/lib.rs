//! The `ggufix` command: arguments, rendering and progress. The work is done by the `ggufix` library.
//!
//! This is a library only so that the binary and the Python wheel can start the same command.

mod commands;
mod judging;
mod many;
mod output;
mod progress;
mod render;
pub mod text;
mod wildcards;
mod window;

use std::ffi::{OsStr, OsString};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use clap::{CommandFactory, Parser};

use crate::render::style::{ERROR, paint};

/// Tells why a GGUF model file will not load or misbehaves, repairs it, and proves that nothing else changed
#[derive(Parser)]
#[command(name = "ggufix", bin_name = "ggufix", version, override_usage = USAGE, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

const USAGE: &str = "ggufix <COMMAND>\n       ggufix <MODEL>...";

const EXAMPLES: &str = "\
Without a command, ggufix shows and checks the models. It then takes the flags of check.

Examples:
  ggufix model.gguf
  ggufix check model.gguf
  ggufix fix model.gguf -o model.fixed.gguf
  ggufix show model.gguf --tensors 'blk.0.*'
  ggufix explain duplicate-tensor";

/// How a command ended. The numbers are the exit codes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    /// The model has a fault, or the answer is no.
    Found = 1,
    /// The tool could not do its job.
    Failed = 2,
}

/// Standard output. When its reader goes away the command still finishes, so that the exit code tells the truth.
struct Stdout<W>(W);

fn unless_closed<T>(result: io::Result<T>, otherwise: T) -> io::Result<T> {
    if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) { Ok(otherwise) } else { result }
}

impl<W: Write> Write for Stdout<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(self.0.write_all(bytes).map(|()| bytes.len()), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(self.0.flush(), ())
    }
}

/// Reports a failure of the tool on standard error.
fn complain(error: &dyn std::fmt::Display) {
    let error = ggufix::hide_secrets_in(&error.to_string());
    // There is nowhere left to report a failure of this.
    let _ = writeln!(anstream::stderr(), "{} {error}", paint(ERROR, "ggufix:"));
}

/// Prints the help, the version or a usage error.
fn print_usage(error: &clap::Error) -> Status {
    // There is nowhere left to report a failure to print.
    if !error.use_stderr() {
        let _ = error.print();
        let _ = io::stdout().flush();
        return Status::Success;
    }
    // clap quotes the wrong argument, which may be an address with a password.
    let message = ggufix::hide_secrets_in(&error.render().ansi().to_string());
    let _ = write!(anstream::stderr(), "{message}");
    Status::Failed
}

/// Whether the `first` argument is a model, as in `ggufix MODEL`. A word that is not a file stays a mistyped command.
fn is_model(first: &OsStr) -> bool {
    let word = first.to_string_lossy();
    let looks_like_path = word.contains(['.', '/', '\\', ':', '*']) || Path::new(first).exists();
    looks_like_path && !word.starts_with('-') && word != "help" && Cli::command().find_subcommand(first).is_none()
}

/// Runs the command and returns its exit code. The first of the `arguments` is the name of the program.
///
/// It takes over the process: it prints, raises the limit of open files, and handles Ctrl-C while it writes.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let mut arguments: Vec<OsString> = arguments.into_iter().collect();
    let begins_with_model = arguments.get(1).is_some_and(|first| is_model(first));
    // A double click gives no argument, and a drop gives only files. A script that names a command never waits.
    let may_be_by_mouse = arguments.iter().skip(1).all(|it| Path::new(it).is_absolute());
    if begins_with_model {
        arguments.splice(1..1, ["check".into(), "--show".into()]);
    }
    if cfg!(windows) {
        arguments = wildcards::expand(&Cli::command(), arguments);
    }
    let status = run_command(arguments);
    if may_be_by_mouse {
        window::keep_open();
    }
    status as u8
}

fn run_command(arguments: Vec<OsString>) -> Status {
    let command = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli.command,
        Err(error) => return print_usage(&error),
    };
    // All shards of a set are open at once, and macOS starts a shell with 256 files. If this fails, opening reports it.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    ggufix::observe_waits(Arc::new(progress::Waits));
    // Colours are stripped by parsing the output as text, which would spoil raw values.
    let stream: Box<dyn Write> =
        if command.prints_raw() { Box::new(io::stdout().lock()) } else { Box::new(anstream::stdout().lock()) };
    let mut out = BufWriter::new(Stdout(stream));
    let status = command.run(&mut out);
    let flushed = out.flush();
    status.and_then(|status| Ok(flushed.map(|()| status)?)).unwrap_or_else(|error| {
        complain(&format_args!("{error:#}"));
        Status::Failed
    })
}
