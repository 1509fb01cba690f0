use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix completions bash > ~/.local/share/bash-completion/completions/ggufix
  ggufix completions zsh > ~/.zfunc/_ggufix
  ggufix completions fish > ~/.config/fish/completions/ggufix.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        // The generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ggufix", &mut script);
        out.write_all(&script)?;
        Ok(Status::Success)
    }
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  ggufix man | man -l -
  ggufix man > ~/.local/share/man/man1/ggufix.1")]
pub struct Man {}

impl Man {
    /// One page, with a section for each command.
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let mut ggufix = Cli::command().disable_help_subcommand(true);
        ggufix.build();
        let page = clap_mangen::Man::new(ggufix.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        page.render_synopsis_section(out)?;
        for command in [&ggufix].into_iter().chain(ggufix.get_subcommands()) {
            let help = command.clone().render_long_help().to_string().replace('\\', "\\e").replace('-', "\\-");
            let title =
                if command.has_subcommands() { "DESCRIPTION".into() } else { command.get_name().to_uppercase() };
            writeln!(out, ".SH {title}\n.nf")?;
            help.lines().try_for_each(|line| writeln!(out, "\\&{line}"))?;
            writeln!(out, ".fi")?;
        }
        Ok(Status::Success)
    }
}
