//! Holds the template interpreter to the real engines, on llama.cpp's published templates and on generated ones.

mod generate;

use std::process::Command;

use anyhow::{Result, ensure};
use ggufix_chat::{Cause, Conversation, Engine, Feature, Outcomes, Request};
use rayon::prelude::*;

use crate::engine::real::{self, Outcome, RealEngine, TOKENS};
use crate::shell;

const BUILDS: [&str; 2] = ["llama.cpp", "llama.cpp@9222"];

/// `TEMPLATES` sets how many templates are generated, and `SEED` which.
pub fn run() -> Result<()> {
    let setting = |name, default| std::env::var(name).map_or(Ok(default), |text| text.parse::<u64>());
    let generated = generate::templates(setting("SEED", 1)?, setting("TEMPLATES", 500)? as usize);
    let mut published = Vec::new();
    for path in real::files_in(&real::newest_source()?.join("models/templates"), "jinja")? {
        published.push(std::fs::read_to_string(path)?);
    }
    let jinja = RealEngine::of("jinja2")?;

    let mut holds = true;
    for runtime in BUILDS {
        let (engine, real) = (Engine::of_runtime(runtime)[0], RealEngine::of(runtime)?);
        let described = Feature::ALL.iter().filter(|feature| engine.has(**feature)).map(|feature| feature.name());
        ensure!(described.eq(crate::engine::features(&real)?), "run `cargo xtask engine {runtime}` again");
        let score = compare(engine, &real, &generated)?;
        println!("{runtime}, generated: {score}");
        holds &= score.false_alarms == 0 && 100 * score.same_verdict >= 99 * score.total;
        let score = compare(engine, &real, &published)?;
        println!("{runtime}, published: {score}");
        holds &= score.same_verdict == score.total;
        holds &= rewrites_hold(engine, &real, &jinja, &generated)?;
    }
    ensure!(holds, "the interpreter disagrees with a real engine");
    Ok(())
}

/// Holds the whole verdict on a model's templates to the real llama-cpp-python.
pub fn in_llama_cpp_python() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let mut script = Command::new(crate::llama::newest_python()?);
    script.arg(shell::root().join("xtask/python/python_chat_suite.py")).arg(shell::ggufix()?).arg(scratch.path());
    script.args(real::files_in(&real::newest_source()?.join("models/templates"), "jinja")?);
    for (number, template) in generate::templates(1, 200).iter().enumerate() {
        let path = scratch.path().join(format!("{number}.jinja"));
        std::fs::write(&path, template)?;
        script.arg(path);
    }
    ensure!(script.status()?.success(), "ggufix disagrees with the real llama-cpp-python");
    Ok(())
}

#[derive(Default)]
struct Score {
    total: usize,
    /// The real engine fails on some conversation.
    failing: usize,
    /// Both give a prompt for the same conversations.
    same_verdict: usize,
    /// The prompts are equal too.
    same_prompts: usize,
    /// The interpreter fails on a conversation that the real engine renders.
    false_alarms: usize,
}

impl std::fmt::Display for Score {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { total, failing, same_verdict, same_prompts, false_alarms } = self;
        write!(f, "{same_verdict} of {total} verdicts agree, with {false_alarms} false alarms; ")?;
        write!(f, "{same_prompts} have the same prompts; {failing} really fail on some conversation")
    }
}

fn requests() -> Vec<Request> {
    Conversation::COMMON.map(Conversation::request).into()
}

fn compare(engine: &Engine, real: &RealEngine, templates: &[String]) -> Result<Score> {
    let ours: Vec<Outcomes> = templates.par_iter().map(|template| Outcomes::of(template, engine, TOKENS)).collect();
    let mut score = Score { total: templates.len(), ..Score::default() };
    for ((template, ours), theirs) in templates.iter().zip(ours).zip(real.apply(templates, &requests())?) {
        let pairs: Vec<(Conversation, &Outcome)> = Conversation::COMMON.into_iter().zip(&theirs).collect();
        let is_unchecked = |sample| ours.failure(sample).is_some_and(|failure| failure.cause == Cause::Unchecked);
        let wrong =
            pairs.iter().find(|(sample, real)| is_unchecked(*sample) || ours.prompt(*sample).is_some() != real.is_ok());
        let different = pairs.iter().find(|(sample, real)| ours.prompt(*sample) != real.as_deref().ok());
        let is_false_alarm = |(sample, real): &(Conversation, &Outcome)| {
            real.is_ok() && ours.prompt(*sample).is_none() && !is_unchecked(*sample)
        };
        score.failing += usize::from(theirs.iter().any(Result::is_err));
        score.same_verdict += usize::from(wrong.is_none());
        score.same_prompts += usize::from(different.is_none());
        score.false_alarms += usize::from(pairs.iter().any(is_false_alarm));

        if let Some((sample, real)) = wrong.or(different) {
            let own = ours.prompt(*sample).map_or_else(|| format!("{:?}", ours.failure(*sample)), String::from);
            let real = real.as_ref().unwrap_or_else(|error| error);
            let shared = own.chars().zip(real.chars()).take_while(|(a, b)| a == b).count().saturating_sub(20);
            let excerpt = |text: &str, start| String::from_iter(text.chars().skip(start).take(300));
            let what = if wrong.is_some() { "VERDICT" } else { "prompt" };
            println!("  {what} differs with {sample}: {:?}", excerpt(generate::unusual_part(template), 0));
            println!("    ours: {:?}\n    real: {:?}", excerpt(&own, shared), excerpt(real, shared));
        }
    }
    Ok(score)
}

/// Whether the real engine renders each rewritten template as the real Jinja2 renders the original.
fn rewrites_hold(engine: &Engine, real: &RealEngine, jinja: &RealEngine, templates: &[String]) -> Result<bool> {
    let (originals, rewritten): (Vec<String>, Vec<String>) = templates
        .par_iter()
        .filter_map(|template| Some((template.clone(), ggufix_chat::rewrite(template, &[engine], TOKENS)?.source)))
        .unzip();
    let wanted = jinja.apply(&originals, &requests())?;
    let mut right = 0;
    for ((template, wanted), got) in rewritten.iter().zip(wanted).zip(real.apply(&rewritten, &requests())?) {
        match wanted.iter().zip(&got).find(|(wanted, got)| wanted.is_ok() && got.is_ok() && wanted != got) {
            Some(pair) => println!("  a rewrite gives {pair:?}: {}", generate::unusual_part(template)),
            None => right += 1,
        }
    }
    println!("{}, rewrites: {right} of {} give Jinja2's prompts", engine.name(), rewritten.len());
    Ok(right == rewritten.len())
}
