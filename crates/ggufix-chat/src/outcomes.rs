//! What an engine makes of a template, for each sample conversation.

use crate::{Cause, Conversation, Engine, Failure, Server, Tokens};

/// The prompt or the failure for each sample conversation.
#[derive(Clone, Debug)]
pub struct Outcomes {
    prompts: Vec<Result<String, Failure>>,
    missing_builtin: Option<Failure>,
}

impl Outcomes {
    /// Tries `source` on every sample.
    pub fn of(source: &str, engine: &Engine, tokens: Tokens) -> Self {
        let count = Conversation::ALL.len();
        let server = match Server::new(source, engine, tokens) {
            Ok(server) => server,
            Err(failure) => return Self { prompts: vec![Err(failure); count], missing_builtin: None },
        };
        let mut prompts = Vec::new();
        for conversation in Conversation::ALL {
            match server.prompt(&conversation.request()) {
                // The other samples would use up their budgets too.
                Err(failure) if failure.cause == Cause::Unchecked => {
                    prompts.resize(count, Err(failure));
                    break;
                }
                outcome => prompts.push(outcome),
            }
        }
        Self { prompts, missing_builtin: server.template().first_missing_builtin() }
    }

    /// The prompt for `conversation`, if there is one.
    pub fn prompt(&self, conversation: Conversation) -> Option<&str> {
        self.prompts[conversation as usize].as_deref().ok()
    }

    /// Why there is no prompt for `conversation`.
    pub fn failure(&self, conversation: Conversation) -> Option<&Failure> {
        self.prompts[conversation as usize].as_ref().err()
    }

    /// Every prompt that was rendered.
    pub fn prompts(&self) -> impl Iterator<Item = (Conversation, &str)> {
        Conversation::ALL.into_iter().filter_map(|conversation| Some((conversation, self.prompt(conversation)?)))
    }

    /// The first common conversation that the template cannot serve, and why.
    ///
    /// A template may refuse a conversation on purpose. That is only a fault if it refuses even one question.
    pub fn fault(&self) -> Option<(Conversation, &Failure)> {
        Conversation::COMMON.into_iter().find_map(|conversation| {
            let failure = self.failure(conversation)?;
            let is_fault = match failure.cause {
                Cause::Syntax | Cause::Error => true,
                Cause::Refused => conversation == Conversation::Plain,
                Cause::Unchecked => false,
            };
            is_fault.then_some((conversation, failure))
        })
    }

    /// The first common conversation that could not be tried, and why.
    pub fn unchecked(&self) -> Option<(Conversation, &Failure)> {
        let mut failures = Conversation::COMMON.into_iter().filter_map(|sample| Some((sample, self.failure(sample)?)));
        failures.find(|(_, failure)| failure.cause == Cause::Unchecked)
    }

    /// The first filter, method or test that the template names and the engine lacks, whether or not it is reached.
    pub fn missing_builtin(&self) -> Option<&Failure> {
        self.missing_builtin.as_ref()
    }
}
