//! Renames a model and stores its embedding as F16: `cargo run --example edit -- MODEL OUT`.
#![allow(clippy::print_stdout)]

use ggufix::format::TensorType;
use ggufix::{Edit, Model, Plan, Select, WriteOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, out] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: edit MODEL OUT".into());
    };
    let mut model = Model::open(path)?;
    model.apply(&Edit::set_key("general.name", "My model"))?;
    model.apply(&Edit::Cast { tensors: Select::glob("token_embd.*".parse()?), to: TensorType::F16 })?;

    let written = Plan::new(&model)?.write(out, &WriteOptions::default())?;
    println!("{} tensors byte-identical, {} converted", written.identical, written.converted);
    Ok(())
}
