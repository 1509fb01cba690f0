//! Reads a tiny checkpoint, and the GGUF file that the converter made of it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use ggufix_convert::{Checkpoint, Stored};
use ggufix_format::TensorType;
use serde::Deserialize;
use serde_json::{Map, Value};

pub struct Specimen {
    pub architecture: String,
    pub config: Value,
    pub checkpoint: Checkpoint,
    pub outputs: Vec<Output>,
}

/// A tensor that the converter wrote.
pub struct Output {
    pub name: String,
    /// With the length of a row last.
    pub shape: Vec<u64>,
    pub values: Vec<f32>,
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<u64>,
    data_offsets: (usize, usize),
}

impl Specimen {
    pub fn read(folder: &Path, name: &str) -> Result<Self> {
        let file = std::fs::read(folder.join(format!("{name}.gguf")))?;
        let parsed = ggufix_format::read(&file)?;
        let mut outputs = Vec::new();
        for tensor in &parsed.header.tensors {
            let size = tensor.ty.size_of(&tensor.dims).context("a tensor has no size")?;
            let bytes = &file[(parsed.data_start() + tensor.offset) as usize..][..size as usize];
            let mut values = vec![0.0; tensor.dims.iter().product::<u64>() as usize];
            ggufix_quant::decode(tensor.ty, bytes, &mut values)?;
            let shape = tensor.dims.iter().rev().copied().collect();
            outputs.push(Output { name: tensor.name.to_string(), shape, values });
        }
        let architecture = parsed.header.get("general.architecture").and_then(|value| value.as_text());
        Ok(Self {
            architecture: architecture.context("the file has no architecture")?.to_string(),
            config: serde_json::from_slice(&std::fs::read(folder.join(name).join("config.json"))?)?,
            checkpoint: read_checkpoint(&folder.join(name).join("model.safetensors"))?,
            outputs,
        })
    }
}

fn read_checkpoint(path: &Path) -> Result<Checkpoint> {
    let file = std::fs::read(path)?;
    let (length, rest) = file.split_first_chunk().context("the checkpoint is empty")?;
    let (table, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    let mut table: Map<String, Value> = serde_json::from_slice(table)?;
    table.remove("__metadata__");
    let mut checkpoint = Checkpoint::default();
    for (name, entry) in table {
        let Entry { dtype, shape, data_offsets: (start, end) } = serde_json::from_value(entry)?;
        let bytes = Arc::new(data[start..end].to_vec());
        match dtype.as_str() {
            "U8" => checkpoint.insert_bytes(&name, shape, bytes),
            _ => checkpoint.insert(&name, TensorType::from_name(&dtype).and_then(|ty| Stored::new(ty, shape, bytes))),
        }
    }
    Ok(checkpoint)
}
