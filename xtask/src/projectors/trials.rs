//! Runs projectors of one type in the real build, and remembers how each fared.

use anyhow::{Result, ensure};
use ggufix_format::Header;

use super::catalog::Recipe;
use super::specimen::Specimen;
use crate::profile::probe::{Answer, Outcome, Probe};

pub struct Trials<'a> {
    pub recipe: &'a Recipe,
    probe: Probe,
    pub done: Vec<Trial>,
    /// What the person who measures should look at.
    pub remarks: Vec<String>,
}

pub struct Trial {
    /// What was done to the specimen.
    pub change: String,
    pub header: Header,
    pub outcome: Outcome,
    pub said: String,
    /// The width of the text model that the build accepted it for.
    pub width: Option<u64>,
}

impl Trial {
    pub fn runs(&self) -> bool {
        self.outcome == Outcome::Ok
    }
}

impl<'a> Trials<'a> {
    pub fn new(recipe: &'a Recipe, probe: Probe) -> Self {
        Self { recipe, probe, done: Vec::new(), remarks: Vec::new() }
    }

    /// The specimen in each form that the build runs, the usual one first.
    pub fn sound_specimens(&mut self) -> Result<Vec<Specimen>> {
        let usual = Specimen::build(self.recipe, "", None)?;
        let trial = self.run(&usual, "no change".to_owned(), |_| {})?;
        ensure!(trial.runs(), "the specimen does not run: {}", trial.said);

        let mut specimens = vec![usual];
        for form in &self.recipe.forms {
            let specimen = Specimen::build(self.recipe, form, None)?;
            let trial = self.run(&specimen, "no change".to_owned(), |_| {})?;
            if trial.runs() {
                specimens.push(specimen);
            } else {
                let remark = format!("the form `{form}` does not run: {}", trial.said);
                self.remarks.push(remark);
            }
        }
        Ok(specimens)
    }

    /// Runs a changed copy of the specimen. The finished profile has to predict the outcome.
    pub fn run(&mut self, specimen: &Specimen, change: String, edit: impl FnOnce(&mut Header)) -> Result<&Trial> {
        self.record(self.verb_to_run(), specimen, change, edit)
    }

    /// The same without computing anything. That is enough for a tensor of the graph that loading builds.
    pub fn load(&mut self, specimen: &Specimen, change: String, edit: impl FnOnce(&mut Header)) -> Result<&Trial> {
        self.record("load", specimen, change, edit)
    }

    fn record(
        &mut self,
        verb: &str,
        specimen: &Specimen,
        change: String,
        edit: impl FnOnce(&mut Header),
    ) -> Result<&Trial> {
        let mut header = specimen.header.clone();
        edit(&mut header);
        let answer = self.ask(verb, &header)?;
        let change = if specimen.form.is_empty() { change } else { format!("{change}, where {}", specimen.form) };
        let width = answer.each("width").next().and_then(|width| width.parse().ok());
        self.done.push(Trial { change, header, outcome: answer.outcome, said: short_complaint(&answer.said), width });
        Ok(&self.done[self.done.len() - 1])
    }

    /// Only the sound specimen is computed in full. The conformance suite computes every file in full.
    pub fn verb_to_run(&self) -> &'static str {
        if self.done.is_empty() { "run" } else { "skim" }
    }

    /// Asks the probe without remembering the answer.
    pub fn ask(&mut self, verb: &str, header: &Header) -> Result<Answer> {
        self.probe.ask(verb, header, &self.recipe.options)
    }
}

/// Leaves out the path, line number and function names that come before the build's words.
pub fn short_complaint(said: &str) -> String {
    let mut rest = said.trim();
    while let Some((first, after)) = rest.split_once(": ") {
        if first.contains(' ') && !first.starts_with("failed to load model") {
            break;
        }
        rest = after;
    }
    rest.replace(';', ",")
}
