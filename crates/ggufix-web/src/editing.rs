//! Edits by hand, with the guards of `ggufix edit`.

use std::path::Path;

use ggufix::{CheckOptions, EditSequence, Editor, Finding, Literal, Plan, Select, Token};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::command::{self, Command};
use crate::inputs::{self, Inputs};
use crate::output::{self, Output};
use crate::request::{Edit, Editing, Job};

const TEMPLATE_FILE: &str = "chat_template.jinja";

/// The edited model, and the errors that the edits bring in.
struct Attempt {
    plan: Plan,
    errors: Vec<Finding>,
}

impl Attempt {
    fn of(inputs: &mut Inputs, editing: &Editing) -> Result<Self> {
        let original = inputs.model(&editing.model)?;
        original.ensure_readable()?;
        let mut editor = Editor::new(original.clone());
        let mut sequence = editor.sequence();
        for edit in &editing.edits {
            make(&mut sequence, edit)?;
        }
        drop(sequence);
        let plan = Plan::of(&editor)?;
        let mut options = CheckOptions::default();
        options.runtimes.extend(inputs::runtime(editing.runtime.as_deref())?);
        Ok(Self { errors: plan.new_errors(&original, &options)?, plan })
    }

    fn plan_to_save(&self, editing: &Editing) -> Option<Plan> {
        let may_save = !self.plan.changes().is_empty() && (self.errors.is_empty() || editing.allow_errors);
        may_save.then(|| self.plan.clone())
    }
}

fn make(sequence: &mut EditSequence, edit: &Edit) -> ggufix::Result<()> {
    let special_token = |role: &str, token| ggufix::Edit::SpecialTokens([(role.to_ascii_lowercase(), token)].into());
    match edit {
        Edit::Set { key, value } if command::is_plain(value) => sequence.assign(key.trim(), Literal::word(value)),
        // The command takes such a value from a file.
        Edit::Set { key, value } => sequence.assign(key.trim(), Literal::text(value)),
        Edit::Remove { key } => sequence.apply(&ggufix::Edit::RemoveKeys(Select::glob(key.trim().parse()?))),
        Edit::SpecialToken { role, text } => sequence.apply(&special_token(role, Token::Text(text.into()))),
        Edit::SpecialTokenId { role, id } => sequence.apply(&special_token(role, Token::Id(*id))),
        Edit::Template { text } if text.trim().is_empty() => {
            Err(ggufix::Error::Usage("the chat template is empty".into()))
        }
        Edit::Template { text } => sequence.apply(&ggufix::Edit::chat_template(text)),
    }
}

/// The plan, if it may be saved.
pub fn plan(inputs: &mut Inputs, editing: &Editing) -> Result<Option<Plan>> {
    Ok(Attempt::of(inputs, editing)?.plan_to_save(editing))
}

pub fn preview(inputs: &mut Inputs, output: &mut Output, editing: Editing) -> Result<Json> {
    let attempt = Attempt::of(inputs, &editing)?;
    let plan = attempt.plan_to_save(&editing);
    let name = Job::Edit(editing.clone()).output_name(1);
    let answer = json!({
        "changes": output::changes(&attempt.plan),
        "errors": attempt.errors.iter().map(ggufix::json::finding).collect::<Json>(),
        "has_errors": !attempt.errors.is_empty(),
        "chat": crate::inside::chat(&attempt.plan.preview()?, editing.runtime.as_deref())?,
        "may_save": plan.is_some(),
        "name": name,
        "bytes": attempt.plan.size(),
        "command": command_for(&editing, !attempt.errors.is_empty(), &name).to_json(),
    });
    output.keep(Job::Edit(editing), plan);
    Ok(answer)
}

fn command_for(editing: &Editing, has_errors: bool, output: &Path) -> Command {
    let mut command = Command::new("edit", &editing.model.path);
    if let Some(runtime) = &editing.runtime {
        command.option("--for", runtime);
    }
    for (number, edit) in (1..).zip(&editing.edits) {
        match edit {
            Edit::Set { key, value } if command::is_plain(value) => command.option("--set", &format!("{key}={value}")),
            Edit::Set { key, value } => {
                let file = format!("value-{number}.txt");
                command.option("--set-file", &format!("{key}={file}"));
                command.add_file(&file, value);
            }
            Edit::Remove { key } => command.option("--remove", key.trim()),
            Edit::SpecialToken { role, text } => command.option("--special-token", &format!("{role}={text}")),
            Edit::SpecialTokenId { role, id } => command.option("--special-token-id", &format!("{role}={id}")),
            Edit::Template { text } => {
                command.option("--chat-template-file", TEMPLATE_FILE);
                command.add_file(TEMPLATE_FILE, text);
            }
        }
    }
    if has_errors && editing.allow_errors {
        command.flag("--allow-errors");
    }
    command.path("-o", output);
    command
}
