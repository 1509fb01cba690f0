//! The flags of `edit`. They take effect in the order in which they were typed, which clap's derive cannot keep.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use ggufix::Editor;
use ggufix::words::quote;

use super::actions::{self, Session};

/// A flag that makes an edit.
struct Flag {
    name: &'static str,
    /// How its value is written, such as `OLD=NEW`.
    form: &'static str,
    help: &'static str,
    apply: Apply,
}

type Apply = fn(&mut Session, &str) -> Result<()>;

const fn flag(name: &'static str, form: &'static str, apply: Apply, help: &'static str) -> Flag {
    Flag { name, form, help, apply }
}

const KEYS: &[Flag] = &[
    flag(
        "set",
        "KEY[:TYPE]=VALUE",
        actions::set,
        "Set a key, which keeps its type unless one is stated; 'KEY[7]=VALUE' sets an array's item",
    ),
    flag("set-file", "KEY[:TYPE]=FILE", actions::set_file, "Set a key to the text of a file"),
    flag("remove", "GLOB", actions::remove, "Remove keys"),
    flag("rename", "OLD=NEW", actions::rename, "Rename a key"),
    flag("rename-prefix", "OLD=NEW", actions::rename_prefix, "Rename the keys that begin with OLD"),
    flag(
        "rename-pattern",
        "REGEX=NEW",
        actions::rename_pattern,
        "Rename the keys that match as a whole; $1 in NEW is the first group",
    ),
    flag("copy-keys", "GLOB", actions::copy_keys, "Take keys from --source"),
    flag("append", "KEY=VALUE", actions::append, "Add an item, or a JSON list of them, to an array"),
    flag("trim", "KEY=LENGTH", actions::trim, "Shorten an array"),
    flag("chat-template", "TEXT", actions::chat_template, "Set the chat template, or all of them from a JSON list"),
    flag(
        "chat-template-file",
        "FILE",
        actions::chat_template_file,
        "The same from a Jinja file, or from tokenizer_config.json",
    ),
    flag(
        "special-token",
        "ROLE=TEXT",
        actions::special_token,
        "Choose the token for bos, eos, eot, padding, unknown and so on by its text",
    ),
    flag("special-token-id", "ROLE=ID", actions::special_token_id, "The same by its id"),
];

const TENSORS: &[Flag] = &[
    flag("rename-tensor", "OLD=NEW", actions::rename_tensor, "Rename a tensor"),
    flag(
        "rename-tensor-table",
        "FILE",
        actions::rename_tensor_table,
        "Rename tensors all at once, by a file with an old and a new name on each line",
    ),
    flag(
        "rename-tensor-pattern",
        "REGEX=NEW",
        actions::rename_tensor_pattern,
        "Rename the tensors that match as a whole",
    ),
    flag("drop", "TENSORS", actions::drop_tensors, "Remove tensors"),
    flag("cast", "TENSORS=TYPE", actions::cast, "Convert tensors to F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1 or Q4_0"),
    flag(
        "reshape",
        "NAME=DIMS",
        actions::reshape,
        "Give a tensor another shape, such as 64,32, with the length of a row first",
    ),
    flag(
        "graft",
        "TENSORS[=FILE]",
        actions::graft,
        "Take tensors from --source, or from a GGUF, .npy or .safetensors FILE",
    ),
    flag("stack", "REGEX=NEW", actions::stack, "Stack the tensors that would get the same name along a new dimension"),
];

const WHOLE: &[Flag] = &[
    flag("drop-blocks", "BLOCKS", actions::drop_blocks, "Remove blocks, such as 20-23 or 5,7, and renumber the rest"),
    flag("context", "TOKENS", actions::context, "Set the length of the context, such as 32768 or 32k"),
    flag("byte-order", "ORDER", actions::byte_order, "Turn the header and the weights little, big or native"),
    flag("recipe", "FILE", actions::recipe, "Make the edits of a TOML file"),
];

const SECTIONS: [(&str, &[Flag]); 3] = [("Keys", KEYS), ("Tensors", TENSORS), ("The whole model", WHOLE)];

fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.into_iter().flat_map(|(_, flags)| flags)
}

/// The flags that were given, with their values.
pub struct Edits(Vec<(&'static Flag, String)>);

impl clap::Args for Edits {
    fn augment_args(mut command: Command) -> Command {
        for (heading, flags) in SECTIONS {
            for flag in flags {
                let arg = Arg::new(flag.name).long(flag.name).value_name(flag.form).help(flag.help);
                command = command.arg(arg.help_heading(heading).action(ArgAction::Append));
            }
        }
        command.group(ArgGroup::new("edits").args(flags().map(|flag| flag.name)).multiple(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Edits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given: Vec<(usize, &Flag, &String)> = Vec::new();
        for flag in flags() {
            let positions = matches.indices_of(flag.name).into_iter().flatten();
            let values = matches.get_many(flag.name).into_iter().flatten();
            given.extend(positions.zip(values).map(|(position, value)| (position, flag, value)));
        }
        given.sort_by_key(|(at, ..)| *at);
        Ok(Self(given.into_iter().map(|(_, flag, value)| (flag, value.clone())).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|edits| *self = edits)
    }
}

impl Edits {
    /// Fails for a mistake that shows without any model.
    pub fn check_forms(&self) -> Result<()> {
        ensure!(!self.0.is_empty(), "no edit was named; `ggufix edit --help` lists them");
        for (Flag { name, form, .. }, value) in &self.0 {
            let needs_pair = form.contains('=') && !form.contains("[=");
            ensure!(value.contains('=') || !needs_pair, "--{name} takes {form}, not {}", quote(value));
        }
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(flag, _)| flag.name == name)
    }

    /// Makes the edits, and returns the files that were read for them.
    pub fn apply(&self, editor: &mut Editor, yarn: bool) -> Result<Vec<PathBuf>> {
        let mut session = Session { edits: editor.sequence(), inputs: Vec::new(), yarn };
        for (Flag { name, apply, .. }, value) in &self.0 {
            apply(&mut session, value).with_context(|| format!("--{name}"))?;
        }
        Ok(session.inputs)
    }
}
