//! Addresses, `update`, and many models at once. Every request goes to a loopback server that the test starts.

mod faults;
#[path = "../../../ggufix/tests/it/gguf.rs"]
#[allow(dead_code)]
mod gguf;
mod hub;
mod many;
mod reading;
mod server;
mod stand_in;
mod update;

use std::process::Command;

use gguf::{Gguf, noise};
use ggufix::format::TensorType;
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

impl Gguf {
    /// The model that the folder has as `sound.gguf`.
    fn sound(folder: &Folder) -> Self {
        Self::parse(&folder.read("sound.gguf"))
    }

    /// Adds `len` bytes of weights, which depend on the name.
    fn weights(self, name: &str, len: usize) -> Self {
        let dims = [len as u64 / 4];
        self.push(name, &dims, TensorType::F32, noise(name, &dims, TensorType::F32))
    }

    /// Changes one byte of a tensor; of the last, if several have the name.
    fn mended(mut self, name: &str, at: usize) -> Self {
        self.data[self.header.tensors.iter().rposition(|entry| entry.name == name).unwrap()][at] ^= 1;
        self
    }

    /// The most that checking its header may move.
    fn budget(&self) -> usize {
        2 * self.header.to_bytes().unwrap().len() + 2 * MB
    }

    /// The names and bytes of a set named after `prefix`, with `each` tensors in a shard.
    fn set(&self, prefix: &str, each: usize) -> Vec<(String, Vec<u8>)> {
        let shards = self.shards(each);
        let named =
            |(no, shard): (u16, &Self)| (format!("{prefix}-{no:05}-of-{:05}.gguf", shards.len()), shard.bytes());
        (1..).zip(&shards).map(named).collect()
    }
}
