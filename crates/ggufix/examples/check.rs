//! Prints what is wrong with a model: `cargo run --example check -- MODEL`.
#![allow(clippy::print_stdout)]

use ggufix::{CheckOptions, Model};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: check MODEL")?;
    let report = ggufix::check(&Model::open(path)?, &CheckOptions::default())?;
    for finding in &report.findings {
        println!("{}[{}]: {}", finding.severity, finding.rule, finding.message);
    }
    for (runtime, verdict) in &report.verdicts {
        println!("{runtime}: {verdict}");
    }
    Ok(())
}
