//! The page does each of its jobs in a real browser, and gives the findings and the bytes that the command gives.

mod models;

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{shell, web};

const MAX_COMPRESSED_BYTES: u64 = 3_000_000;

pub fn run() -> Result<()> {
    let page = web::build()?;
    let compressed = compressed_size(&page)?;
    println!("the page has {compressed} bytes with gzip (at most {MAX_COMPRESSED_BYTES})");
    ensure!(compressed <= MAX_COMPRESSED_BYTES, "the page is too large");

    // On other targets the crate is empty, so only this run of Clippy sees it.
    let mut clippy = web::cargo_for_core("clippy")?;
    clippy.args(["--no-deps", "--", "-D", "warnings"]);
    let (rust, typescript) =
        rayon::join(|| shell::output(&mut clippy), || shell::output(&mut web::npm(&["run", "lint"])));
    rust.and(typescript)?;
    println!("Clippy, tsc, ESLint and Prettier find nothing");

    let folder = shell::target().join("web/models");
    models::write_all(&folder)?;
    print!("{}", web::playwright("tests", &page, &folder)?);
    Ok(std::fs::remove_dir_all(folder)?)
}

fn compressed_size(page: &Path) -> Result<u64> {
    let counted = shell::output(Command::new("sh").args(["-c", r#"gzip --stdout "$0" | wc -c"#]).arg(page))?;
    Ok(counted.trim().parse()?)
}
