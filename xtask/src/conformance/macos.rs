//! The command links for macOS on Arm. Nothing here can run it.
//!
//! Zig has the system's C library, but not Apple's frameworks. `xtask/apple` lists what the command takes from those.

use std::fs::File;
use std::io::Read;

use anyhow::{Result, ensure};

use crate::cross::{self, MACOS, Rust};
use crate::shell;

/// The start of a Mach-O file with 64 bits, for Arm, that is a program.
const PROGRAM_FOR_ARM: [u32; 4] = [0xfeed_facf, 0x0100_000c, 0, 2];

pub fn run() -> Result<()> {
    let python = shell::python("zig-0.15.2", &["ziglang==0.15.2", "cargo-zigbuild==0.24.1"])?;
    let mut build = Rust::with(MACOS)?.command(&python.with_file_name("cargo-zigbuild"));
    build.env("CARGO_ZIGBUILD_PYTHON_PATH", &python);
    build.args(["rustc", "--locked", "--package", "ggufix-cli", "--bin", "ggufix", "--profile", "cross"]);
    let frameworks = format!("framework={}", shell::root().join("xtask/apple").display());
    shell::output(build.args(["--target", MACOS, "--", "-L", &frameworks]))?;

    let mut start = [0; 16];
    File::open(cross::build_folder().join(MACOS).join("cross/ggufix"))?.read_exact(&mut start)?;
    ensure!(start == PROGRAM_FOR_ARM.map(u32::to_le_bytes).as_flattened(), "the result is not a program for macOS");
    println!("the command links for {MACOS}");
    Ok(())
}
