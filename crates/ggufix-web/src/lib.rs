//! The core of ggufix in WebAssembly, for the page in `page/`.
//!
//! The page sends a [`Request`](request::Request) as JSON and gets JSON back. Each request names all that it concerns,
//! and a [`Core`] keeps only caches. So the page can cancel work by ending the worker, and go on with a new one.
#![cfg(target_arch = "wasm32")]

mod command;
mod editing;
mod host;
mod inputs;
mod inside;
mod judging;
mod output;
mod repairing;
mod request;
mod stores;
mod tables;

use ggufix::{CheckOptions, Model};
use serde_json::{Value as Json, json};
use wasm_bindgen::prelude::*;

use crate::inputs::Inputs;
use crate::output::Output;
use crate::request::Request;
use crate::tables::Tables;

/// A result whose error is shown to the user.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Answers the requests of the page.
#[wasm_bindgen]
#[derive(Default)]
pub struct Core {
    inputs: Inputs,
    tables: Tables,
    output: Output,
}

#[wasm_bindgen]
impl Core {
    /// A core that has opened nothing yet.
    #[wasm_bindgen(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    /// The answer to `request`: `{"answer": …}`, or `{"error": "…"}`.
    pub fn answer(&mut self, request: &str) -> String {
        match self.try_to_answer(request) {
            Ok(answer) => json!({ "answer": answer }).to_string(),
            Err(error) => json!({ "error": error.to_string() }).to_string(),
        }
    }
}

impl Core {
    fn try_to_answer(&mut self, request: &str) -> Result<Json> {
        let Self { inputs, tables, output } = self;
        match serde_json::from_str(request)? {
            Request::Ready => {
                ggufix::check(&Model::read("sample.gguf", ggufix::broken_sample()?)?, &CheckOptions::default())?;
                Ok(Json::Null)
            }
            Request::Sample => {
                host::append_bytes(&ggufix::broken_sample()?);
                Ok(Json::Null)
            }
            Request::Url { address, hub } => Ok(stores::file_url(&address, hub.as_deref())?.into()),
            Request::Models { place } => inputs.list(&place),
            Request::Check { judging } => judging::check(inputs, &judging),
            Request::Explain { log, judging } => judging::explain(inputs, &log, judging.as_ref()),
            Request::Repair { repair } => repairing::preview(inputs, output, repair),
            Request::Edit { edit } => editing::preview(inputs, output, edit),
            Request::Overview { model } => Ok(inside::overview(&inputs.model(&model)?)),
            Request::Chat { model, runtime } => inside::chat(&inputs.model(&model)?, runtime.as_deref()),
            Request::Memory { model, settings } => inside::memory(inputs, &model, &settings),
            Request::Value { model, key } => Ok(inside::value(&inputs.model(&model)?, &key)),
            Request::Rows { search, start, count } => tables.rows(inputs, search, start, count),
            Request::Files { job, attempt } => output.files(inputs, job, attempt),
            Request::Stretch { job, file, start } => output.stretch(inputs, job, file, start),
            Request::Verify { job, group, names } => output.verify(inputs, job, group, &names),
        }
    }
}
