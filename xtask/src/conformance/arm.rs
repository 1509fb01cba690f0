//! The command links for Arm Linux and runs there under qemu, and the decoders pass their tests with NEON.

use std::process::Command;

use anyhow::{Result, ensure};

use super::founding;
use crate::cross::{self, ARM_LINUX, Rust};
use crate::shell;

const LINKER: &str = "aarch64-linux-gnu-gcc";
const QEMU: [&str; 3] = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];

pub fn run() -> Result<()> {
    shell::debian(LINKER, &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"])?;
    shell::debian(QEMU[0], &["qemu-user"])?;
    let rust = Rust::with(ARM_LINUX)?;
    let cargo = |subcommand: &str| {
        let mut cargo = rust.cargo(subcommand);
        cargo.args(["--profile", "cross"]).env(cross::variable(ARM_LINUX, "LINKER"), LINKER);
        cargo.env(cross::variable(ARM_LINUX, "RUNNER"), QEMU.join(" "));
        cargo
    };

    shell::output(cargo("build").args(["--package", "ggufix-cli"]))?;
    let binary = cross::build_folder().join(ARM_LINUX).join("cross/ggufix");
    founding::repairs_the_sample(&|| {
        let mut qemu = Command::new(QEMU[0]);
        qemu.args(&QEMU[1..]).arg(&binary);
        qemu
    })?;
    println!("the command links for {ARM_LINUX}, and repairs the sample under qemu");

    // The kernels are tested as they ship, optimised.
    let optimised = "profile.cross.package.ggufix-quant.opt-level=2";
    let printed = shell::output(cargo("test").args(["--package", "ggufix-quant", "--lib", "--config", optimised]))?;
    let passed = cross::count_passed(&printed);
    ensure!(passed > 0, "no test of the decoders ran:\n{printed}");
    println!("{passed} tests of the decoders pass with NEON");
    Ok(())
}
