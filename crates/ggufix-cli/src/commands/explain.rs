use std::io::Write;

use anyhow::Result;
use ggufix::Rule;

use crate::Status;
use crate::render::style::{HEADING, paint};

#[derive(clap::Args)]
pub struct Args {
    /// The name in a finding's brackets, such as duplicate-tensor
    #[arg(value_parser = Rule::named)]
    rule: Option<&'static Rule>,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let Some(rule) = self.rule else {
            for rule in Rule::all() {
                writeln!(out, "{:24} {}", rule.name(), rule.summary())?;
            }
            return Ok(Status::Success);
        };
        write!(out, "{} ({})\n\n{}", paint(HEADING, rule.name()), rule.family(), rule.page())?;
        if !rule.messages().is_empty() {
            writeln!(out, "\nRuntimes say:")?;
        }
        rule.messages().iter().try_for_each(|message| writeln!(out, "  {}", message.replace('*', "…")))?;
        Ok(Status::Success)
    }
}
