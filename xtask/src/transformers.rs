//! Measures what Hugging Face transformers reads of a GGUF file, and holds ggufix's verdicts to it.

use anyhow::{Result, ensure};
use ggufix_profile::Profile;

use crate::{conversions, shell};

const DATA: &str = "crates/ggufix/data/runtimes/transformers.toml";

pub fn measure() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut script = conversions::script("transformers_profile.py")?;
    script.env("HF_HUB_OFFLINE", "1").arg(scratch.path()).args(Profile::newest().architectures());
    std::fs::write(shell::root().join(DATA), shell::output(&mut script)?)?;
    println!("wrote {DATA}");
    Ok(())
}

pub fn conformance() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut script = conversions::script("transformers_suite.py")?;
    script.env("HF_HUB_OFFLINE", "1").arg(shell::ggufix()?).arg(scratch.path());
    ensure!(script.status()?.success(), "a verdict is wrong, or too many are unknown");
    Ok(())
}
