//! Decodes the first weights of a tensor of any type: `cargo run --example read_tensor -- MODEL NAME`.
#![allow(clippy::print_stdout)]

use ggufix::Model;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, path, name] = &std::env::args_os().collect::<Vec<_>>()[..] else {
        return Err("usage: read_tensor MODEL NAME".into());
    };
    let model = Model::open(path)?;
    let tensor = model.tensor(name.as_encoded_bytes()).ok_or("there is no such tensor")?;
    let mut values = vec![0.0; tensor.elements().unwrap_or(0).min(8) as usize];
    tensor.read_values(0, &mut values)?;
    println!("{} {:?} begins with {values:?}", tensor.ty(), tensor.dims());
    Ok(())
}
