use std::io::Write;

use anyhow::Result;

use crate::Status;

#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &mut dyn Write) -> Result<Status> {
        anyhow::bail!("not written yet")
    }
}
