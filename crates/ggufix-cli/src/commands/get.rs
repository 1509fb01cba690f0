use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use ggufix::Model;
use ggufix::format::{Escaped, Value};
use ggufix::words::{quote, quote_path, suggestion};

use crate::render::json;
use crate::{Status, complain};

#[derive(clap::Args)]
#[command(
    after_help = "A string is printed byte for byte, without a newline added; on a terminal it is escaped. An array \
is printed as JSON. Exit code 1: the key is absent."
)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    /// Such as tokenizer.chat_template
    key: String,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        match model.get(&self.key) {
            Some(Value::String(text)) if io::stdout().is_terminal() => {
                text.split(|&byte| byte == b'\n').try_for_each(|line| writeln!(out, "{}", Escaped(line)))?;
            }
            Some(Value::String(text)) => out.write_all(text)?,
            Some(array @ Value::Array(_)) => writeln!(out, "{}", json::line(&json::value(array)))?,
            Some(scalar) => writeln!(out, "{scalar}")?,
            None => {
                let nearest = || suggestion(&self.key, model.keys().iter().map(|key| &key.name));
                let hint = model.damage().map_or_else(nearest, |damage| format!(": {damage}"));
                complain(&format_args!("{} has no key {}{hint}", quote_path(&self.model), quote(&self.key)));
                return Ok(Status::Found);
            }
        }
        Ok(Status::Success)
    }
}
