//! Writes a model with its exact repairs: `cargo run --example repair -- MODEL OUT`.
#![allow(clippy::print_stdout)]

use ggufix::{FixOptions, Model, WriteOptions};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, out] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: repair MODEL OUT".into());
    };
    let fix = ggufix::fix(&Model::open(path)?, &FixOptions::default())?;
    let plan = fix.plan.as_ref().filter(|_| fix.succeeded()).ok_or("the model cannot be repaired")?;
    let written = plan.write(out, &WriteOptions::default())?;
    for finding in &fix.repaired {
        println!("repaired: {}", finding.message);
    }
    println!("{} tensors byte-identical", written.identical);
    Ok(())
}
