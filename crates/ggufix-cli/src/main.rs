//! The `ggufix` binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(ggufix_cli::run(std::env::args_os()))
}
