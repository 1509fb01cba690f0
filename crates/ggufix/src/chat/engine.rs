//! Runs a template in minijinja.

use ggufix_format::Value as Quoted;
use minijinja::{Error, ErrorKind, Template};

use super::budget::{BUDGET, Prompt};
use super::conversation::{Conversation, QUESTION};
use super::{Failure, guard, lexer, python, syntax};
use crate::words::bytes;

/// The longest published template has about 150 kB.
const MAX_TEMPLATE_BYTES: usize = 1 << 20;
/// Instructions in one rendering.
const FUEL: usize = 200_000;
/// Enough for the deepest template that is accepted. Only the part in use takes memory.
const STACK_BYTES: usize = 64 << 20;

type Prompts = Vec<Result<String, Failure>>;

/// The prompt for each conversation, or why the template gives none at all.
pub(super) fn render_all(source: &str, bos: &str, eos: &str) -> Result<Prompts, Failure> {
    if source.len() > MAX_TEMPLATE_BYTES {
        return Err(Failure::NotChecked(format!("it is longer than {}", bytes(MAX_TEMPLATE_BYTES as u64))));
    }
    let finished = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, || compile_and_render(source, bos, eos)).ok()?.join().ok()
    });
    finished.unwrap_or_else(|| Err(Failure::NotChecked("the template engine stopped".into())))
}

fn compile_and_render(source: &str, bos: &str, eos: &str) -> Result<Prompts, Failure> {
    // Jinja reads every kind of line end as a line feed.
    let source = source.replace("\r\n", "\n").replace('\r', "\n");
    let source = syntax::without_training_tags(&source).unwrap_or(source);
    let tags = lexer::tags(&source)?;
    let longest_kept = syntax::check_blocks(&source, &tags)?;
    let blame = |failure| syntax::find_error(&source, &tags).unwrap_or(failure);
    let guarded = guard::rewrite(&source, &tags).map_err(blame)?;

    let mut jinja = python::environment();
    // Plain text is not paid for, but each instruction writes at most one piece of it.
    jinja.set_fuel(Some(FUEL.min(4 * BUDGET / longest_kept.max(1)) as u64));
    jinja.add_global("bos_token", bos);
    jinja.add_global("eos_token", eos);
    let template = jinja.template_from_str(&guarded).map_err(|error| blame(failure(&error)))?;
    Ok(Conversation::ALL.map(|conversation| render(&template, conversation)).into())
}

fn render(template: &Template, conversation: Conversation) -> Result<String, Failure> {
    let attempt = |in_parts| {
        let mut prompt = Prompt::default();
        template.render_captured_to(conversation.variables(in_parts), &mut prompt).map_err(|error| failure(&error))?;
        Ok(String::from_utf8_lossy(&prompt.0).into_owned())
    };
    let has_question = |prompt: &Result<String, Failure>| prompt.as_ref().is_ok_and(|prompt| prompt.contains(QUESTION));
    let plain = attempt(false);
    if has_question(&plain) { plain } else { Some(attempt(true)).filter(has_question).unwrap_or(plain) }
}

fn failure(error: &Error) -> Failure {
    let detail = Quoted::from(error.detail().unwrap_or_default());
    let line = error.line().unwrap_or(1);
    match error.kind() {
        python::RAISED => Failure::Refused(detail.to_string()),
        ErrorKind::OutOfFuel | ErrorKind::WriteFailure => {
            Failure::NotChecked("it takes more time or memory than ggufix allows".into())
        }
        kind if error.detail().is_none() => Failure::NotChecked(format!("line {line}: {kind}")),
        kind => Failure::NotChecked(format!("line {line}: {kind}, {detail}")),
    }
}
