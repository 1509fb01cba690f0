//! Addresses, `update`, and many models at once. Every request goes to a loopback server that the test starts.

mod faults;
mod hub;
mod many;
mod reading;
mod server;
mod stand_in;
mod update;

use std::process::Command;

use ggufix::format::{self, Header, Key, TensorInfo, TensorType, Value};
use server::{Response, Server};

use crate::support::{Folder, Run};

const MB: usize = 1_000_000;
/// Made up.
const TOKEN: &str = "hf_notARealToken";

/// The binary, with `server` for its Hub and for the proxy to any other host, and with a Hub folder of its own.
fn command(folder: &Folder, server: &Server, args: &[&str]) -> Command {
    let mut command = folder.command(args);
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if ["HF_", "HUGGING", "TRANSFORMERS_"].iter().any(|start| upper.starts_with(start)) || upper.ends_with("_PROXY")
        {
            command.env_remove(name);
        }
    }
    command.env("HF_ENDPOINT", server.url("")).env("HF_HOME", folder.path("hf"));
    command.env("ALL_PROXY", server.url("")).env("NO_PROXY", "127.0.0.1");
    command
}

fn run(folder: &Folder, server: &Server, args: &[&str]) -> Run {
    Run::of(&mut command(folder, server, args))
}

/// A server that has `bytes` under every name.
fn serving(bytes: Vec<u8>) -> Server {
    Server::start(move |request| Response::file(request, &bytes, "v1"))
}

/// Writes a file, and the folders above it.
fn put(folder: &Folder, name: &str, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
    folder.write(name, bytes);
}

/// A whole GGUF file in memory.
#[derive(Clone, Default)]
struct Gguf {
    keys: Vec<Key>,
    tensors: Vec<(TensorInfo, Vec<u8>)>,
}

impl Gguf {
    /// The model that the folder has as `sound.gguf`.
    fn sound(folder: &Folder) -> Self {
        let bytes = folder.read("sound.gguf");
        let parsed = format::read(&bytes).unwrap();
        let with_data = |entry: &TensorInfo| {
            let data = &bytes[(parsed.data_start() + entry.offset) as usize..];
            (entry.clone(), data[..entry.ty.size_of(&entry.dims).unwrap() as usize].to_vec())
        };
        Self { keys: parsed.header.keys.clone(), tensors: parsed.header.tensors.iter().map(with_data).collect() }
    }

    fn key(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.keys.retain(|key| key.name != name);
        self.keys.push(Key::new(name, value));
        self
    }

    /// Adds `len` bytes of small weights, which depend on the name.
    fn tensor(mut self, name: &str, len: usize) -> Self {
        let mut state = name.bytes().fold(1u32, |state, byte| state.wrapping_mul(131).wrapping_add(byte.into()));
        let mut data = vec![0; len];
        for weight in data.as_chunks_mut().0 {
            state = state.wrapping_mul(1664525).wrapping_add(1013904223);
            *weight = ((state >> 8) as f32 / (1 << 24) as f32 - 0.5).to_le_bytes();
        }
        self.tensors.push((TensorInfo::new(name, vec![len as u64 / 4], TensorType::F32, 0), data));
        self
    }

    fn header(&self) -> Vec<u8> {
        let tensors = self.tensors.iter().map(|(entry, _)| entry.clone()).collect();
        let mut header = Header { keys: self.keys.clone(), tensors, ..Header::default() };
        header.pack(self.tensors.iter().map(|(_, data)| data.len() as u64)).unwrap();
        header.to_bytes().unwrap()
    }

    fn bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for piece in [&self.header()].into_iter().chain(self.tensors.iter().map(|(_, data)| data)) {
            bytes.extend_from_slice(piece);
            bytes.resize(bytes.len().next_multiple_of(32), 0);
        }
        bytes
    }

    /// The files of a set named after `prefix`, with `each` tensors in a shard.
    fn shards(&self, prefix: &str, each: usize) -> Vec<(String, Vec<u8>)> {
        let count = self.tensors.len().div_ceil(each) as u16;
        let shard = |(no, tensors): (u16, &[(TensorInfo, Vec<u8>)])| {
            let shard = Self { keys: if no == 0 { self.keys.clone() } else { Vec::new() }, tensors: tensors.into() };
            let shard = shard.key("split.no", no).key("split.count", count);
            let name = format!("{prefix}-{:05}-of-{count:05}.gguf", no + 1);
            (name, shard.key("split.tensors.count", self.tensors.len() as i32).bytes())
        };
        (0..).zip(self.tensors.chunks(each)).map(shard).collect()
    }
}
