//! The modules of the library form layers, and each uses only those above it.

use std::collections::HashMap;
use std::path::Path;

use regex::Regex;

/// Modules on one line do not use each other.
const LAYERS: &[&[&str]] = &[
    &["words", "embedded", "parallel"],
    &["error"],
    &["progress"],
    &["data"],
    &["model"],
    &["edit"],
    &["plan", "runtime"],
    &["tokenizer"],
    &["source"],
    &["weights"],
    &["rules"],
    &["diagnose", "memory"],
    &["store"],
    &["write"],
    &["compare"],
    &["batch", "json", "recipe", "update"],
];

fn layer_of(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// The first name of each path in `a::B, c::{D, E}`.
fn first_names(list: &str) -> Vec<String> {
    let flat = Regex::new(r"::\{[^}]*\}").unwrap().replace_all(list, "");
    flat.split(',')
        .filter_map(|path| path.trim().split("::").next())
        .filter(|name| !name.is_empty())
        .map(String::from)
        .collect()
}

/// Each source file as its top module, its path and its code without comments.
fn source_files() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let inner = path.strip_prefix(&root).unwrap();
        if path.is_file() && inner != Path::new("lib.rs") && !inner.iter().any(|name| name == "tests") {
            let module = inner.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
            let text = std::fs::read_to_string(&path).unwrap();
            let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
            files.push((module.to_owned(), inner.display().to_string(), code.join("\n")));
        }
    }
    files
}

#[test]
fn no_import_goes_against_the_layers() {
    let mut home_of: HashMap<String, String> = HashMap::new();
    for export in Regex::new(r"pub use (\w+)::\{?([^;}]*)").unwrap().captures_iter(include_str!("../../src/lib.rs")) {
        home_of.extend(first_names(&export[2]).into_iter().map(|name| (name, export[1].to_owned())));
    }
    let import = Regex::new(r"\bcrate::(?:\{([^;]*)\};|(\w+))").unwrap();
    let mut wrong = Vec::new();
    for (module, path, code) in source_files() {
        for found in import.captures_iter(&code) {
            for name in first_names(found.get(1).or(found.get(2)).unwrap().as_str()) {
                let used = home_of.get(&name).unwrap_or(&name);
                if *used != module
                    && !used.starts_with("ggufix_")
                    && name != "format"
                    && layer_of(used) >= layer_of(&module)
                {
                    wrong.push(format!("{path} uses {name} of {used}"));
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// WebAssembly has these functions too, so only a test can tell that the core does not call them.
#[test]
fn the_core_uses_no_system() {
    let system = r"std::(fs|thread|time|env|process|net)\b|\.(read_dir|is_dir|is_file|exists|canonicalize)\(\)";
    let system = Regex::new(system).unwrap();
    for (module, path, code) in source_files() {
        let without_tests = code.split("#[test]").next().unwrap();
        let is_core = layer_of(&module) < layer_of("store");
        assert!(!is_core || !system.is_match(without_tests), "{path} uses the system");
    }
}
