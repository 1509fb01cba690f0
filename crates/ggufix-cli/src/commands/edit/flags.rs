//! The flags of `edit`. They take effect in the order in which they were typed, which clap's derive cannot keep.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, ArgAction, ArgGroup, ArgMatches, Command};
use ggufix::format::{ByteOrder, TensorType};
use ggufix::words::quote;
use ggufix::{Edit, Editor, Literal, Recipe, Renaming, Select, Token};

/// Its name, the form of its value, its help, and what it does with its value.
type Flag = (&'static str, &'static str, &'static str, fn(&mut Session, &str) -> Result<()>);

#[rustfmt::skip]
const KEYS: &[Flag] = &[
    ("set", "KEY[:TYPE]=VALUE", "Set a key, which keeps its type unless one is stated; 'KEY[7]=VALUE' sets an array's item", set),
    ("set-file", "KEY[:TYPE]=FILE", "Set a key to the text of a file", set_file),
    ("remove", "GLOB", "Remove keys", |to, glob| to.make(Edit::RemoveKeys(Select::glob(glob.parse()?)))),
    ("rename", "OLD=NEW", "Rename a key", |to, text| to.make(Edit::RenameKeys([owned(halves(text)?)].into()))),
    ("rename-prefix", "OLD=NEW", "Rename the keys that begin with OLD", rename_prefix),
    ("rename-pattern", "REGEX=NEW", "Rename the keys that match as a whole; $1 in NEW is the first group", |to, text| to.make(Edit::RenameKeyPattern(renaming(text)?))),
    ("copy-keys", "GLOB", "Take keys from --source", |to, glob| to.make(Edit::CopyKeys(Select::glob(glob.parse()?)))),
    ("append", "KEY=VALUE", "Add an item, or a JSON list of them, to an array", append),
    ("trim", "KEY=LENGTH", "Shorten an array", trim),
    ("chat-template", "TEXT", "Set the chat template, or all of them from a JSON list", chat_template),
    ("chat-template-file", "FILE", "The same from a Jinja file, or from tokenizer_config.json", |to, file| to.reading(file).make(Edit::chat_template_from(file)?)),
    ("special-token", "ROLE=TEXT", "Choose the token for bos, eos, eot, padding, unknown and so on by its text", |to, text| special(to, text, |text| Ok(Token::Text(text.into())))),
    ("special-token-id", "ROLE=ID", "The same by its id", |to, text| special(to, text, token_id)),
];

#[rustfmt::skip]
const TENSORS: &[Flag] = &[
    ("rename-tensor", "OLD=NEW", "Rename a tensor", |to, text| to.make(Edit::RenameTensors([owned(halves(text)?)].into()))),
    ("rename-tensor-table", "FILE", "Rename tensors all at once, by a file with an old and a new name on each line", |to, file| to.follow(Recipe::from_rename_table(file)?)),
    ("rename-tensor-pattern", "REGEX=NEW", "Rename the tensors that match as a whole", |to, text| to.make(Edit::RenameTensorPattern(renaming(text)?))),
    ("drop", "TENSORS", "Remove tensors", |to, tensors| to.make(Edit::DropTensors(tensors.parse()?))),
    ("cast", "TENSORS=TYPE", "Convert tensors to F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1 or Q4_0", cast),
    ("reshape", "NAME=DIMS", "Give a tensor another shape, such as 64,32, with the length of a row first", reshape),
    ("graft", "TENSORS", "Take tensors from --source", |to, tensors| to.make(Edit::Graft(tensors.parse()?))),
    ("stack", "REGEX=NEW", "Stack the tensors that would get the same name along a new dimension", |to, text| to.make(Edit::StackPattern(renaming(text)?))),
];

const WHOLE: &[Flag] = &[
    ("byte-order", "ORDER", "Turn the header and the weights little, big or native", byte_order),
    ("recipe", "FILE", "Make the edits of a TOML file", |to, file| to.follow(Recipe::open(file)?)),
];

const SECTIONS: [(&str, &[Flag]); 3] = [("Keys", KEYS), ("Tensors", TENSORS), ("The whole model", WHOLE)];

fn flags() -> impl Iterator<Item = &'static Flag> {
    SECTIONS.into_iter().flat_map(|(_, flags)| flags)
}

/// The flags that were given, with their values.
pub struct Edits(Vec<(&'static Flag, String)>);

impl clap::Args for Edits {
    fn augment_args(command: Command) -> Command {
        let args = SECTIONS.into_iter().flat_map(|(heading, flags)| {
            flags.iter().map(move |&(name, value, help, _)| {
                Arg::new(name).long(name).value_name(value).help(help).help_heading(heading).action(ArgAction::Append)
            })
        });
        command.args(args).group(ArgGroup::new("edits").args(flags().map(|flag| flag.0)).multiple(true))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Edits {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut given: Vec<(usize, &Flag, &String)> = Vec::new();
        for flag in flags() {
            let (places, values) = (matches.indices_of(flag.0), matches.get_many(flag.0));
            given.extend(places.into_iter().flatten().zip(values.into_iter().flatten()).map(|(at, it)| (at, flag, it)));
        }
        given.sort_by_key(|(at, ..)| *at);
        Ok(Self(given.into_iter().map(|(_, flag, value)| (flag, value.clone())).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|edits| *self = edits)
    }
}

impl Edits {
    /// Makes the edits, and returns the files that were read for them.
    pub fn apply(&self, editor: &mut Editor) -> Result<Vec<PathBuf>> {
        ensure!(!self.0.is_empty(), "no edit was named; `ggufix edit --help` lists them");
        let mut session = Session { editor, inputs: Vec::new() };
        for ((name, form, _, apply), value) in &self.0 {
            ensure!(value.contains('=') || !form.contains('='), "--{name} takes {form}, not {}", quote(value));
            apply(&mut session, value).with_context(|| format!("--{name}"))?;
        }
        Ok(session.inputs)
    }
}

struct Session<'a> {
    editor: &'a mut Editor,
    inputs: Vec<PathBuf>,
}

impl Session<'_> {
    fn make(&mut self, edit: Edit) -> Result<()> {
        Ok(self.editor.apply(&edit)?)
    }

    fn follow(&mut self, recipe: Recipe) -> Result<()> {
        self.inputs.extend_from_slice(recipe.paths());
        Ok(recipe.apply(self.editor)?)
    }

    fn reading(&mut self, file: &str) -> &mut Self {
        self.inputs.push(file.into());
        self
    }
}

/// A name never has `=`, but a value may.
fn halves(text: &str) -> Result<(&str, &str)> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    ensure!(!name.trim().is_empty(), "there is no name before the =");
    Ok((name.trim(), value))
}

fn owned<T: for<'a> From<&'a str>>((old, new): (&str, &str)) -> (T, T) {
    (old.into(), new.trim().into())
}

fn renaming(text: &str) -> Result<Renaming> {
    let (from, to) = text.rsplit_once('=').unwrap_or_default();
    Ok(Renaming::new(from, to)?)
}

fn set(to: &mut Session, text: &str) -> Result<()> {
    let (target, value) = halves(text)?;
    assign(to, target, Literal::word(value))
}

fn set_file(to: &mut Session, text: &str) -> Result<()> {
    let (target, file) = halves(text)?;
    assign(to.reading(file), target, Literal::from_file(file)?)
}

fn assign(to: &mut Session, target: &str, value: Literal) -> Result<()> {
    if let Some((name, ty)) = target.rsplit_once(':').filter(|_| to.editor.model().get(target).is_none()) {
        return to.make(Edit::Set([(name.into(), value.with_type(ty)?)].into()));
    }
    to.make(match target.strip_suffix(']').and_then(|target| target.rsplit_once('[')) {
        Some((name, index)) => {
            let index = index.parse().with_context(|| format!("{} is no index", quote(index)))?;
            Edit::SetItem { name: name.into(), index, value }
        }
        None => Edit::Set([(target.into(), value)].into()),
    })
}

fn rename_prefix(session: &mut Session, text: &str) -> Result<()> {
    let (from, to) = owned(halves(text)?);
    session.make(Edit::RenameKeyPrefix { from, to })
}

fn append(to: &mut Session, text: &str) -> Result<()> {
    let (name, value) = halves(text)?;
    to.make(Edit::Append { name: name.into(), value: Literal::word(value) })
}

fn trim(to: &mut Session, text: &str) -> Result<()> {
    let (name, len) = halves(text)?;
    let len = len.trim().parse().with_context(|| format!("{} is no length", quote(len)))?;
    to.make(Edit::TrimItems { name: name.into(), len })
}

fn chat_template(to: &mut Session, text: &str) -> Result<()> {
    let is_name = Path::new(text).is_file() || (text.ends_with(".jinja") && !text.contains('{'));
    ensure!(!is_name, "{} is the name of a file; --chat-template-file reads one", quote(text));
    to.make(Edit::chat_template(text))
}

fn special(to: &mut Session, text: &str, token: fn(&str) -> Result<Token>) -> Result<()> {
    let (role, value) = halves(text)?;
    to.make(Edit::SpecialTokens([(role.to_ascii_lowercase(), token(value)?)].into()))
}

fn token_id(id: &str) -> Result<Token> {
    id.trim().parse().ok().map(Token::Id).with_context(|| format!("{} is no id", quote(id)))
}

pub fn tensor_type(name: &str) -> Result<TensorType> {
    TensorType::from_name(name.trim()).with_context(|| format!("{} is no tensor type", quote(name)))
}

fn cast(to: &mut Session, text: &str) -> Result<()> {
    let (tensors, ty) = text.rsplit_once('=').unwrap_or_default();
    to.make(Edit::Cast { tensors: tensors.parse()?, to: tensor_type(ty)? })
}

fn reshape(to: &mut Session, text: &str) -> Result<()> {
    let (name, shape) = halves(text)?;
    let dims = shape.trim_matches(['[', ']', ' ']).split([',', 'x']).map(|dim| dim.trim().parse());
    let dims = dims.collect::<Result<_, _>>().with_context(|| format!("{} is no shape such as 64,32", quote(shape)))?;
    to.make(Edit::Reshape { name: name.into(), dims })
}

fn byte_order(to: &mut Session, order: &str) -> Result<()> {
    to.make(Edit::SetByteOrder(match order {
        "native" if cfg!(target_endian = "big") => ByteOrder::Big,
        "little" | "native" => ByteOrder::Little,
        "big" => ByteOrder::Big,
        _ => bail!("{} is not little, big or native", quote(order)),
    }))
}
