//! Hands the bytes of an output to the page, and verifies what the page has stored.

use std::path::PathBuf;
use std::sync::Arc;

use ggufix::Plan;
use ggufix::format::ReadAt;
use serde_json::{Value as Json, json};

use crate::host::{self, HostFile, HostProgress};
use crate::inputs::Inputs;
use crate::request::Job;
use crate::{Result, editing, repairing};

/// How much of an output one answer holds.
const STRETCH_BYTES: u64 = 16 << 20;

/// The last job, and its plan if that may be saved.
#[derive(Default)]
pub struct Output(Option<(Job, Option<Plan>)>);

impl Output {
    pub fn keep(&mut self, job: Job, plan: Option<Plan>) {
        self.0 = Some((job, plan));
    }

    fn plan(&mut self, inputs: &mut Inputs, job: Job) -> Result<&Plan> {
        if self.0.as_ref().is_none_or(|(kept, _)| *kept != job) {
            let plan = match &job {
                Job::Repair(repair) => repairing::plan(inputs, repair)?,
                Job::Edit(editing) => editing::plan(inputs, editing)?,
            };
            self.keep(job, plan);
        }
        match &self.0 {
            Some((_, Some(plan))) => Ok(plan),
            _ => Err("there is nothing that may be saved".into()),
        }
    }

    pub fn files(&mut self, inputs: &mut Inputs, job: Job, attempt: u32) -> Result<Json> {
        let name = job.output_name(attempt);
        let plan = self.plan(inputs, job)?;
        let files = plan.file_names(name).into_iter().zip(plan.sizes());
        Ok(files.map(|(name, bytes)| json!({ "name": name, "bytes": bytes })).collect())
    }

    /// Appends the bytes from `start` on to the answer, and gives the position at which they end.
    pub fn stretch(&mut self, inputs: &mut Inputs, job: Job, file: usize, start: u64) -> Result<Json> {
        let mut end = start;
        for piece in self.plan(inputs, job)?.pieces(file, start..start.saturating_add(STRETCH_BYTES)) {
            let len = piece.range.end - piece.range.start;
            match inputs.as_local_file(&piece.source) {
                Some(local) => host::append_slice(&local.key, piece.range.start as f64, piece.range.end as f64),
                None => host::append_bytes(&piece.source.read_up_to(piece.range.start, len as usize)?),
            }
            end += len;
        }
        Ok(end.into())
    }

    pub fn verify(&mut self, inputs: &mut Inputs, job: Job, group: u32, names: &[PathBuf]) -> Result<Json> {
        let mut files: Vec<(PathBuf, Arc<dyn ReadAt>)> = Vec::new();
        for name in names {
            files.push((name.clone(), Arc::new(HostFile::in_group(group, &name.to_string_lossy())?)));
        }
        match self.plan(inputs, job)?.verify(&files, &HostProgress::default()) {
            Ok(verified) => Ok(json!({ "identical": verified.identical, "converted": verified.converted })),
            // The library's own message says that nothing was kept. Here, the page knows what became of the files.
            Err(ggufix::Error::Verification(why)) => Err(format!("verification failed: {why}").into()),
            Err(error) => Err(error.into()),
        }
    }
}

pub fn changes(plan: &Plan) -> Json {
    plan.changes()
        .iter()
        .map(|change| json!({ "subject": change.subject, "old": change.old, "new": change.new }))
        .collect()
}
