use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ggufix::words::{bytes, count};
use ggufix::{Edit, Editor, Model, Plan, Sharding};

use crate::Status;
use crate::output::{Output, notice};

const MORE: &str = "\
Examples:
  ggufix split model.gguf -o shards/model --max-size 48G
  ggufix split model.gguf -o model --max-tensors 128 --no-tensor-first-split";

#[derive(clap::Args)]
#[command(after_help = MORE)]
#[command(group = clap::ArgGroup::new("limit").args(["max_size", "max_tensors"]).required(true).multiple(true))]
pub struct Args {
    /// A file, or any shard of a set
    model: PathBuf,
    /// Write PREFIX-00001-of-00003.gguf and so on
    #[arg(short = 'o', long = "output", value_name = "PREFIX")]
    prefix: PathBuf,
    /// The largest size of a file, such as 40M, 1.5G or 2GiB
    #[arg(long, value_name = "SIZE", value_parser = size, alias = "split-max-size")]
    max_size: Option<u64>,
    /// The largest number of tensors in a file
    #[arg(long, value_name = "N", alias = "split-max-tensors")]
    max_tensors: Option<NonZeroUsize>,
    /// Put only the keys in the first shard
    #[arg(long)]
    no_tensor_first_split: bool,
    /// Write nothing
    #[arg(long)]
    dry_run: bool,
    /// Replace shards that exist
    #[arg(long)]
    force: bool,
}

/// Units are decimal, as in `llama-gguf-split`, unless they have an `i`.
fn size(text: &str) -> Result<u64> {
    let text = text.to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (base, unit) = unit.strip_suffix('i').map_or((1000f64, unit), |unit| (1024.0, unit));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == unit);
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * base.powi(power as i32));
    bytes.filter(|bytes| *bytes >= 1.0).map(|bytes| bytes.round() as u64).context("expected a size such as 40M or 1.5G")
}

impl Args {
    pub fn run(self, out: &mut dyn Write) -> Result<Status> {
        let mut sharding = Sharding::default();
        sharding.max_size = self.max_size;
        sharding.max_tensors = self.max_tensors.map(NonZeroUsize::get);
        sharding.keys_alone = self.no_tensor_first_split;
        let model = Model::open(&self.model)?;
        model.ensure_readable()?;
        let mut editor = Editor::new(model);
        editor.apply(&Edit::SplitShards(sharding))?;
        let plan = Plan::of(&editor)?;

        let oversized: Vec<u64> = plan.sizes().filter(|size| self.max_size.is_some_and(|max| *size > max)).collect();
        if let Some(&largest) = oversized.iter().max() {
            let shards = count(oversized.len(), "shard");
            let largest = bytes(largest);
            notice(&format_args!("a tensor cannot be cut, which leaves {shards} above --max-size, at up to {largest}"));
        }
        Output::to(self.prefix, self.dry_run, self.force).finish(out, &plan)
    }
}

#[test]
fn sizes_are_read_as_people_write_them() {
    let sizes = ["40M", "1.5G", "2GiB", "50 gb", "4096"].map(|text| size(text).unwrap());
    assert_eq!(sizes, [40_000_000, 1_500_000_000, 2 << 30, 50_000_000_000, 4096]);
    assert!(["0", "-1G", "1,5G", "G", "1X"].iter().all(|text| size(text).is_err()));
}
