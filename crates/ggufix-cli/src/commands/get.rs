use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use ggufix::format::{Escaped, TensorType, Value};
use ggufix::words::{count, number, quote, quote_path, shape, suggestion};
use ggufix::{Model, Select, Tensor, json};

use crate::{Status, complain, output};

const MORE: &str = "\
A string is printed byte for byte, without a newline added; on a terminal it is escaped. An array is printed as JSON.
Windows PowerShell changes the encoding and the line ends of what > takes, so save a template with -o.
Exit code 1: the key, the item or the tensor is absent.

Examples:
  ggufix get model.gguf tokenizer.chat_template -o template.jinja
  ggufix get model.gguf 'tokenizer.ggml.tokens[198]'
  ggufix get model.gguf --tensor output_norm.weight --values 64";

#[derive(clap::Args)]
#[command(after_help = MORE)]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    /// Such as tokenizer.chat_template, or KEY[7] for one item of an array
    #[arg(required_unless_present = "tensor")]
    key: Option<String>,
    /// Print the statistics and the first values of this tensor, or of all that a glob matches
    #[arg(long, value_name = "NAME", conflicts_with = "key")]
    tensor: Option<Select>,
    /// How many values to print
    #[arg(long, value_name = "N", default_value_t = 16, conflicts_with = "key")]
    values: u64,
    /// The index of the first value to print, counted row after row
    #[arg(long, value_name = "INDEX", default_value_t = 0, conflicts_with = "key")]
    from: u64,
    /// Write the key's value to this file
    #[arg(short = 'o', long = "output", value_name = "FILE", conflicts_with = "tensor")]
    path: Option<PathBuf>,
    /// Replace FILE if it exists
    #[arg(long, requires = "path")]
    force: bool,
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let model = Model::open(&self.model)?;
        model.ensure_settled()?;
        let Some(select) = &self.tensor else { return self.print_key(out, &model) };
        match select.tensors_of(&model) {
            Ok(tensors) => {
                tensors.iter().try_for_each(|tensor| self.print_tensor(out, tensor)).map(|()| Status::Success)
            }
            Err(absent) => {
                complain(&model.incompleteness().map_or(absent.to_string(), |why| format!("{absent}: {why}")));
                Ok(Status::Found)
            }
        }
    }

    fn print_key(&self, out: &mut dyn Write, model: &Model) -> Result<Status> {
        let key = self.key.as_deref().unwrap_or_default();
        let value = match self.value_of(model, key) {
            Ok(value) => value,
            Err(why) => {
                complain(&why);
                return Ok(Status::Found);
            }
        };
        match (value, &self.path) {
            (value, Some(path)) => model.export_bytes(bytes_of(value), path, &output::options(self.force)?)?,
            (Value::String(text), None) if io::stdout().is_terminal() => {
                text.split(|&byte| byte == b'\n').try_for_each(|line| writeln!(out, "{}", Escaped(line)))?;
            }
            (value, None) => out.write_all(&bytes_of(value))?,
        }
        Ok(Status::Success)
    }

    /// The value of `KEY` or `KEY[INDEX]`, or why there is none.
    fn value_of(&self, model: &Model, key: &str) -> Result<Value, String> {
        if let Some(value) = model.get(key) {
            return Ok(value.clone());
        }
        let Some((name, index)) = key.strip_suffix(']').and_then(|key| key.rsplit_once('[')) else {
            return Err(self.no_such_key(model, key));
        };
        let value = model.get(name).ok_or_else(|| self.no_such_key(model, name))?;
        let items = value.as_array().ok_or_else(|| format!("{} is a {}, not an array", quote(name), value.ty()))?;
        let item = index.parse().ok().and_then(|index| items.get(index));
        item.ok_or_else(|| {
            format!("{} has {}, so none with the index {}", quote(name), count(items.len(), "item"), quote(index))
        })
    }

    fn no_such_key(&self, model: &Model, key: &str) -> String {
        let hint = if let Some(damage) = model.damage() {
            format!(": {damage}")
        } else if model.tensor(key).is_some() {
            "; for the tensor, use --tensor".into()
        } else {
            suggestion(key, model.keys().iter().map(|key| &key.name))
        };
        format!("{} has no key {}{hint}", quote_path(&self.model), quote(key))
    }

    fn print_tensor(&self, out: &mut dyn Write, tensor: &Tensor) -> Result<()> {
        const PER_LINE: usize = 8;
        const PER_READ: usize = 4096;
        let stats = tensor.statistics()?;
        let elements = tensor.elements().unwrap_or_default();
        // The shortest digits that give back the weight, which for most types is an f32.
        let exact = |value: f64| match tensor.ty() {
            TensorType::I8 | TensorType::I16 | TensorType::I32 | TensorType::I64 => value.to_string(),
            TensorType::F64 => format!("{value:?}"),
            _ => format!("{:?}", value as f32),
        };
        writeln!(out, "{}: {} {}, {}", tensor.name(), tensor.ty(), shape(tensor.dims()), count(elements, "value"))?;
        writeln!(
            out,
            "  min {}  max {}  mean {:?}  std {:?}",
            exact(stats.min),
            exact(stats.max),
            stats.mean as f32,
            stats.deviation as f32
        )?;
        writeln!(
            out,
            "  zeros {}  NaN {}  infinite {}",
            number(stats.zeros),
            number(stats.nans),
            number(stats.infinities)
        )?;

        let end = elements.min(self.from.saturating_add(self.values));
        for first in (self.from..end).step_by(PER_READ) {
            let values = tensor.read_numbers(first, (end - first).min(PER_READ as u64) as usize)?;
            for (at, line) in (first..).step_by(PER_LINE).zip(values.chunks(PER_LINE)) {
                writeln!(out, "  [{at}] {}", line.iter().map(|value| exact(*value)).collect::<Vec<_>>().join(" "))?;
            }
        }
        Ok(())
    }
}

fn bytes_of(value: Value) -> Vec<u8> {
    match value {
        Value::String(text) => text.to_vec(),
        Value::Array(_) => format!("{}\n", json::line(&json::value(&value))).into(),
        scalar => format!("{scalar}\n").into(),
    }
}
