//! What each flag of `edit` does with its value.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ggufix::format::{ByteOrder, TensorType};
use ggufix::words::quote;
use ggufix::{Donor, Edit, EditSequence, Literal, Recipe, Renaming, Select, Token};

/// The edits so far, and the files that were read for them.
pub(super) struct Session<'a> {
    pub(super) edits: EditSequence<'a>,
    pub(super) inputs: Vec<PathBuf>,
    /// Whether `--yarn` goes with `--context`.
    pub(super) yarn: bool,
}

impl Session<'_> {
    fn make(&mut self, edit: Edit) -> Result<()> {
        Ok(self.edits.apply(&edit)?)
    }

    fn follow(&mut self, recipe: Recipe) -> Result<()> {
        self.inputs.extend_from_slice(recipe.paths());
        Ok(recipe.apply(self.edits.editor())?)
    }

    fn add_input(&mut self, file: &str) -> &mut Self {
        self.inputs.push(file.into());
        self
    }
}

/// A name never has `=`, but a value may.
fn name_and_value(text: &str) -> Result<(&str, &str)> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    ensure!(!name.trim().is_empty(), "there is no name before the =");
    Ok((name.trim(), value))
}

fn old_and_new<T: for<'a> From<&'a str>>((old, new): (&str, &str)) -> (T, T) {
    (old.into(), new.trim().into())
}

fn renaming(text: &str) -> Result<Renaming> {
    let (from, to) = text.rsplit_once('=').unwrap_or_default();
    Ok(Renaming::new(from, to)?)
}

pub(super) fn set(session: &mut Session, text: &str) -> Result<()> {
    let (target, value) = name_and_value(text)?;
    Ok(session.edits.assign(target, Literal::word(value))?)
}

pub(super) fn set_file(session: &mut Session, text: &str) -> Result<()> {
    let (target, file) = name_and_value(text)?;
    Ok(session.add_input(file).edits.assign(target, Literal::from_file(file)?)?)
}

pub(super) fn remove(session: &mut Session, glob: &str) -> Result<()> {
    session.make(Edit::RemoveKeys(Select::glob(glob.parse()?)))
}

pub(super) fn rename(session: &mut Session, text: &str) -> Result<()> {
    session.make(Edit::RenameKeys([old_and_new(name_and_value(text)?)].into()))
}

pub(super) fn rename_pattern(session: &mut Session, text: &str) -> Result<()> {
    session.make(Edit::RenameKeyPattern(renaming(text)?))
}

pub(super) fn copy_keys(session: &mut Session, glob: &str) -> Result<()> {
    session.make(Edit::CopyKeys(Select::glob(glob.parse()?)))
}

pub(super) fn chat_template_file(session: &mut Session, file: &str) -> Result<()> {
    session.add_input(file).make(Edit::chat_template_from(file)?)
}

pub(super) fn special_token(session: &mut Session, text: &str) -> Result<()> {
    set_special_token(session, text, |text| Ok(Token::Text(text.into())))
}

pub(super) fn special_token_id(session: &mut Session, text: &str) -> Result<()> {
    set_special_token(session, text, token_id)
}

pub(super) fn rename_tensor(session: &mut Session, text: &str) -> Result<()> {
    session.make(Edit::RenameTensors([old_and_new(name_and_value(text)?)].into()))
}

pub(super) fn rename_tensor_table(session: &mut Session, file: &str) -> Result<()> {
    session.follow(Recipe::from_rename_table(file)?)
}

pub(super) fn rename_tensor_pattern(session: &mut Session, text: &str) -> Result<()> {
    session.make(Edit::RenameTensorPattern(renaming(text)?))
}

pub(super) fn drop_tensors(session: &mut Session, tensors: &str) -> Result<()> {
    session.make(Edit::DropTensors(tensors.parse()?))
}

pub(super) fn drop_blocks(session: &mut Session, blocks: &str) -> Result<()> {
    session.make(Edit::DropBlocks(blocks.parse()?))
}

/// `text` is `TENSORS`, or `TENSORS=FILE` for another file than `--source`.
pub(super) fn graft(session: &mut Session, text: &str) -> Result<()> {
    let Some((tensors, file)) = text.split_once('=') else { return session.make(Edit::Graft(text.parse()?)) };
    let inputs = session.edits.editor().graft_from(Donor::open(file)?, tensors.trim().parse()?)?;
    session.inputs.extend(inputs);
    Ok(())
}

pub(super) fn context(session: &mut Session, text: &str) -> Result<()> {
    let length = u32::try_from(ggufix::memory::parse_tokens(text)?).ok();
    let length = length.with_context(|| format!("a context cannot have {} tokens", quote(text)))?;
    session.make(Edit::SetContext { length, yarn: session.yarn })
}

pub(super) fn stack(session: &mut Session, text: &str) -> Result<()> {
    session.make(Edit::StackPattern(renaming(text)?))
}

pub(super) fn recipe(session: &mut Session, file: &str) -> Result<()> {
    session.follow(Recipe::open(file)?)
}

pub(super) fn rename_prefix(session: &mut Session, text: &str) -> Result<()> {
    let (from, to) = old_and_new(name_and_value(text)?);
    session.make(Edit::RenameKeyPrefix { from, to })
}

pub(super) fn append(session: &mut Session, text: &str) -> Result<()> {
    let (name, value) = name_and_value(text)?;
    session.make(Edit::Append { name: name.into(), value: Literal::word(value) })
}

pub(super) fn trim(session: &mut Session, text: &str) -> Result<()> {
    let (name, len) = name_and_value(text)?;
    let len = len.trim().parse().with_context(|| format!("{} is not a length", quote(len)))?;
    session.make(Edit::TrimItems { name: name.into(), len })
}

pub(super) fn chat_template(session: &mut Session, text: &str) -> Result<()> {
    let is_name = Path::new(text).is_file() || (text.ends_with(".jinja") && !text.contains('{'));
    ensure!(!is_name, "{} is the name of a file; --chat-template-file reads one", quote(text));
    session.make(Edit::chat_template(text))
}

fn set_special_token(session: &mut Session, text: &str, token: fn(&str) -> Result<Token>) -> Result<()> {
    let (role, value) = name_and_value(text)?;
    session.make(Edit::SpecialTokens([(role.to_ascii_lowercase(), token(value)?)].into()))
}

fn token_id(id: &str) -> Result<Token> {
    id.trim().parse().ok().map(Token::Id).with_context(|| format!("{} is not an id", quote(id)))
}

pub fn tensor_type(name: &str) -> Result<TensorType> {
    TensorType::from_name(name.trim()).with_context(|| format!("{} is not a tensor type", quote(name)))
}

pub(super) fn cast(session: &mut Session, text: &str) -> Result<()> {
    let (tensors, ty) = text.rsplit_once('=').unwrap_or_default();
    session.make(Edit::Cast { tensors: tensors.parse()?, to: tensor_type(ty)? })
}

pub(super) fn reshape(session: &mut Session, text: &str) -> Result<()> {
    let (name, shape) = name_and_value(text)?;
    let dims = shape.trim_matches(['[', ']', ' ']).split([',', 'x']).map(|dim| dim.trim().parse());
    let dims =
        dims.collect::<Result<_, _>>().with_context(|| format!("{} is not a shape such as 64,32", quote(shape)))?;
    session.make(Edit::Reshape { name: name.into(), dims })
}

pub(super) fn byte_order(session: &mut Session, order: &str) -> Result<()> {
    session.make(Edit::SetByteOrder(match order {
        "native" if cfg!(target_endian = "big") => ByteOrder::Big,
        "little" | "native" => ByteOrder::Little,
        "big" => ByteOrder::Big,
        _ => bail!("{} is not little, big or native", quote(order)),
    }))
}
