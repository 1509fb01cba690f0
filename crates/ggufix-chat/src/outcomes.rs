//! What an engine makes of a template, for each sample conversation.

use crate::{Cause, Conversation, Engine, Failure, Server, Tokens};

/// The prompt or the failure for each sample conversation.
#[derive(Clone, Debug)]
pub struct Outcomes {
    prompts: Vec<Result<String, Failure>>,
    missing_builtin: Option<Failure>,
    needed_to_start: Vec<Conversation>,
}

/// A conversation that a template cannot serve.
#[derive(Clone, Copy, Debug)]
pub struct Fault<'a> {
    /// The first such conversation.
    pub conversation: Conversation,
    /// Why it fails.
    pub failure: &'a Failure,
    /// The server does not start, so there is no chat at all.
    pub is_fatal: bool,
}

impl Outcomes {
    /// Tries `source` on every sample.
    pub fn of(source: &str, engine: &Engine, tokens: Tokens) -> Self {
        let count = Conversation::ALL.len();
        let needed_to_start = Conversation::ALL.into_iter().filter(|&sample| engine.needs_to_start(sample)).collect();
        let server = match Server::new(source, engine, tokens) {
            Ok(server) => server,
            Err(failure) => return Self { prompts: vec![Err(failure); count], missing_builtin: None, needed_to_start },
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
        Self { prompts, missing_builtin: server.template().first_missing_builtin(), needed_to_start }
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

    /// The gravest way in which the template fails on the common conversations.
    ///
    /// A template may refuse a conversation on purpose. That is only a fault if it keeps the server from starting.
    pub fn fault(&self) -> Option<Fault<'_>> {
        let mut first = None;
        for conversation in Conversation::COMMON {
            let Some(failure) = self.failure(conversation) else { continue };
            let fault = Fault { conversation, failure, is_fatal: self.needed_to_start.contains(&conversation) };
            match failure.cause {
                Cause::Unchecked => {}
                _ if fault.is_fatal => return Some(fault),
                Cause::Refused => {}
                Cause::Syntax | Cause::Error => first = first.or(Some(fault)),
            }
        }
        first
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
