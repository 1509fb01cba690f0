//! A model against its original: all of it on disk, and samples of it from a server.

use std::fs::File;
use std::io::{BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_format::{Header, TensorInfo, TensorType};
use ggufix_testkit::server::{Request, Response, Server};
use serde_json::{Map, Value, json};

use super::measure::{Targets, cost, race, scratch};
use super::samples;
use crate::{models, shell};

const ROUNDS: usize = 5;
/// What the Hub allows in five minutes without a token.
const MAX_REQUESTS: usize = 3000;
const SHARD_BYTES: u64 = 5_000_000_000;
/// Every row of every matrix is the same, so the converter's order of rows changes nothing. Rows are a multiple of this.
const PERIOD: u64 = 256;

pub fn run() -> Result<()> {
    let (folder, ggufix, mut targets) = (scratch()?, shell::ggufix()?, Targets::default());
    // A small size only shows that the benchmark works.
    let is_trial = std::env::var_os("GGUFIX_BENCH_TRIAL").is_some();
    let (model, source) = (folder.path().join("model.gguf"), folder.path().join("source"));

    for (ty, blocks) in [(TensorType::F16, 9), (TensorType::Q8_0, 17), (TensorType::Q4_0, 32)] {
        let header =
            if is_trial { samples::llama(1024, 1, 1024, ty) } else { samples::llama(4096, blocks, 32_768, ty) };
        let shards = write_original(&source, &header, true)?;
        samples::write_repeating(&model, header, &repeating)?;
        let deep = || cost(Command::new(&ggufix).args(["check", "--deep", "--source"]).args([&source, &model]));
        let [cat, deep] = race(ROUNDS, [&|| cost(Command::new("cat").arg(&model).args(&shards)), &deep])?;
        require_all_compared(&ggufix, &model, &source.to_string_lossy())?;
        targets.streaming(&format!("check --deep --source, 4 GB of {ty} against BF16"), deep, cat, 1.5);
        std::fs::remove_dir_all(&source)?;
    }

    let smollm2 = models::smollm2()?;
    sample(&mut targets, "SmolLM2", &ggufix, &smollm2.join("q8_0.gguf"), &smollm2.join("source"), 0.05)?;
    let header = samples::llama(8192, 80, 128_256, TensorType::Q4_K);
    write_original(&source, &header, false)?;
    samples::write_sparse(&model, header)?;
    sample(&mut targets, "a sparse 70B model", &ggufix, &model, &source, 0.005)?;
    targets.finish()
}

fn require_all_compared(ggufix: &Path, model: &Path, source: &str) -> Result<()> {
    let report = shell::output(Command::new(ggufix).args(["check", "--json", "--source", source]).arg(model))?;
    let weights = &serde_json::from_str::<Value>(&report)?["weights"];
    ensure!(
        weights["compared"].is_u64() && weights["compared"] == weights["tensors"],
        "not all was compared: {report}"
    );
    Ok(())
}

/// Checks `model` against `source` on a server, and holds the traffic to `max_share` of the source's size.
fn sample(
    targets: &mut Targets,
    label: &str,
    ggufix: &Path,
    model: &Path,
    source: &Path,
    max_share: f64,
) -> Result<()> {
    let folder = source.to_owned();
    let server = Server::start(move |request| serve(&folder, request).unwrap_or_else(|_| Response::new(404, "")));
    require_all_compared(ggufix, model, &server.url("/"))?;

    let mut size = 0;
    for entry in source.read_dir()? {
        size += entry?.metadata()?.len();
    }
    let (sent, requests) = (server.take_sent(), server.take_requests().len());
    let share = sent as f64 / size as f64;
    println!(
        "samples of {label}: {:.1} MB, {:.3}% of the source (at most {}%), in {requests} requests (at most {MAX_REQUESTS})",
        sent as f64 / 1e6,
        100.0 * share,
        100.0 * max_share
    );
    targets.require(&format!("the traffic for {label}"), share < max_share && requests <= MAX_REQUESTS);
    Ok(())
}

fn serve(folder: &Path, request: &Request) -> Result<Response> {
    let file = File::open(folder.join(request.target.trim_start_matches('/')))?;
    let len = file.metadata()?.len() as usize;
    let (first, last) = request.range().context("the request has no range")?;
    let mut body = vec![0; len.min(last.saturating_add(1)).saturating_sub(first)];
    file.read_exact_at(&mut body, first as u64)?;
    let range = format!("bytes {first}-{}/{len}", (first + body.len()).saturating_sub(1));
    Ok(Response::new(206, body).with("Content-Range", range).with("ETag", "\"1\""))
}

/// Blocks of type `ty` with the same few weights over and over.
fn repeating(ty: TensorType) -> Vec<u8> {
    let period = ggufix_testkit::noise("period", &[PERIOD], TensorType::BF16);
    let mut weights = [0.0; PERIOD as usize];
    let mut blocks = vec![0; ty.size_of(&[PERIOD]).unwrap_or(0) as usize];
    ggufix_quant::decode(TensorType::BF16, &period, &mut weights).expect("BF16 can be decoded");
    ggufix_quant::encode(ty, &weights, &mut blocks).expect("the type can be encoded");
    blocks.repeat(4096)
}

fn original_name(name: &str) -> String {
    const PARTS: [(&str, &str); 12] = [
        ("token_embd.", "model.embed_tokens."),
        ("output_norm.", "model.norm."),
        ("blk.", "model.layers."),
        (".attn_norm.", ".input_layernorm."),
        (".ffn_norm.", ".post_attention_layernorm."),
        (".attn_q.", ".self_attn.q_proj."),
        (".attn_k.", ".self_attn.k_proj."),
        (".attn_v.", ".self_attn.v_proj."),
        (".attn_output.", ".self_attn.o_proj."),
        (".ffn_gate.", ".mlp.gate_proj."),
        (".ffn_up.", ".mlp.up_proj."),
        (".ffn_down.", ".mlp.down_proj."),
    ];
    PARTS.iter().fold(name.into(), |name, (old, new)| name.replace(old, new))
}

/// Writes the BF16 checkpoint of a Llama model, and returns its shards. Without `has_weights` they are holes.
fn write_original(folder: &Path, model: &Header, has_weights: bool) -> Result<Vec<PathBuf>> {
    let size_of = |tensor: &TensorInfo| 2 * tensor.dims.iter().product::<u64>();
    let mut shards: Vec<Vec<&TensorInfo>> = vec![Vec::new()];
    for tensor in &model.tensors {
        match shards.last_mut() {
            Some(shard) if shard.iter().map(|tensor| size_of(tensor)).sum::<u64>() < SHARD_BYTES => shard.push(tensor),
            _ => shards.push(vec![tensor]),
        }
    }

    std::fs::create_dir(folder)?;
    let pool = repeating(TensorType::BF16);
    let mut weight_map = Map::new();
    let mut paths = Vec::new();
    for (number, tensors) in (1..).zip(&shards) {
        let file_name = format!("model-{number:05}-of-{:05}.safetensors", shards.len());
        let mut table = Map::new();
        let mut end = 0;
        for tensor in tensors {
            let name = original_name(&tensor.name.to_string());
            let shape: Vec<u64> = tensor.dims.iter().rev().copied().collect();
            let entry = json!({"dtype": "BF16", "shape": shape, "data_offsets": [end, end + size_of(tensor)]});
            table.insert(name.clone(), entry);
            weight_map.insert(name, file_name.as_str().into());
            end += size_of(tensor);
        }
        let table = Value::from(table).to_string();
        let file = File::create(folder.join(&file_name))?;
        let mut out = BufWriter::new(&file);
        out.write_all(&(table.len() as u64).to_le_bytes())?;
        out.write_all(table.as_bytes())?;
        if has_weights {
            for start in (0..end).step_by(pool.len()) {
                out.write_all(&pool[..pool.len().min((end - start) as usize)])?;
            }
        } else {
            out.seek(SeekFrom::Current(end as i64 - 1))?;
            out.write_all(&[0])?;
        }
        out.flush()?;
        file.sync_all()?;
        paths.push(folder.join(file_name));
    }

    let number = |key: &str| model.get(&format!("llama.{key}")).and_then(|value| value.as_u64());
    let config = json!({
        "architectures": ["LlamaForCausalLM"],
        "hidden_size": number("embedding_length"),
        "num_attention_heads": number("attention.head_count"),
        "num_key_value_heads": number("attention.head_count_kv"),
        "tie_word_embeddings": true,
    });
    std::fs::write(folder.join("config.json"), config.to_string())?;
    std::fs::write(folder.join("model.safetensors.index.json"), json!({ "weight_map": weight_map }).to_string())?;
    Ok(paths)
}
