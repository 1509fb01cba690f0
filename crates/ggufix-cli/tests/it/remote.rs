//! Addresses, `update`, and many models at once. Every request goes to a loopback server that the test starts.

mod faults;
mod hub;
mod many;
mod memory;
mod reading;
mod shorthand;
mod update;

use std::process::Command;

use ggufix_testkit::Gguf;
use ggufix_testkit::server::{Response, Server};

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

/// The most bytes that checking the header of `model` may move.
fn budget(model: &Gguf) -> usize {
    2 * model.header.to_bytes().unwrap().len() + 2 * MB
}

/// The model that the folder has as `sound.gguf`.
fn sound(folder: &Folder) -> Gguf {
    Gguf::parse(&folder.read("sound.gguf"))
}
