//! Checks, repairs and streams a model, and judges a template. In WebAssembly any use of a system would trap.

use std::io::Read;
use std::sync::Arc;

use ggufix::{CheckOptions, Edit, FixOptions, MemoryStore, Model, Source, Verdict};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let broken = Model::read("sample.gguf", ggufix::broken_sample()?)?;
    assert_eq!(ggufix::check(&broken, &CheckOptions::default())?.verdicts[0].1, Verdict::Fails);

    let plan = ggufix::fix(&broken, &FixOptions::default())?.plan.ok_or("there is no plan")?;
    let mut bytes = Vec::new();
    plan.streams().next().ok_or("there is no file")?.read_to_end(&mut bytes)?;
    let mut store = MemoryStore::default();
    store.insert("fixed.gguf", Arc::new(bytes));
    let store = Arc::new(store);

    let mut fixed = Model::open_in(store.clone(), "fixed.gguf")?;
    let mut options = CheckOptions::default();
    options.deep = true;
    options.source = Some(Source::open_in(store, "fixed.gguf")?);
    assert_eq!(ggufix::check(&fixed, &options)?.verdicts[0].1, Verdict::Runs);

    fixed.apply(&Edit::chat_template("{% for message in messages %}{{ message.content }}"))?;
    let findings = ggufix::check(&fixed, &CheckOptions::default())?.findings;
    assert!(findings.iter().any(|finding| finding.rule == "broken-template"));
    Ok(())
}
