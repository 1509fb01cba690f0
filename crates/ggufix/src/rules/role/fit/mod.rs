//! Whether a file that serves a model was made for the model that it is checked with.

mod adapter;
mod draft;
mod projector;
mod statistics;

use ggufix_format::Value;

use crate::rules::{Context, Found, NOTHING};
use crate::words::quote_path;
use crate::{Finding, Kind, Model, Runtime};

rule! {
    /// An adapter, projector, draft, control vector or importance matrix was made for another model.
    ///
    /// The rule runs when `check` is given such a file together with one model. It compares architectures, names and
    /// shapes, so it cannot tell two fine-tunes of one model apart. Where they agree, a note says so.
    ///
    /// A projector must give embeddings of the size that the model takes, its deepstack layers included. A draft must
    /// read states of the model's width, from layers that the model has, and share its vocabulary. An adapter must not
    /// change `token_embd.weight` of a model that also uses this tensor as its output, because llama.cpp then aborts.
    ///
    /// Repair: none. Get the file that was published with the model.
    name: "base-model-fit",
    family: Role,
    messages: [
        "model arch and LoRA arch mismatch",
        "does not exist in base model",
        "has incorrect shape (hint: maybe wrong base model?)",
        "mismatch between text model (n_embd = *) and mmproj",
        "mismatch between text model (n_embd = *) and gen-audio mmproj",
        "mmproj embedding mismatch",
        "control vector n_embd does not match model",
        "imatrix size * is different from tensor size",
        "draft model vocab type must match target model",
        "the target and draft vocabs are not compatible",
        "MTP input row width must match the target",
        "EAGLE3: target layer id * exceeds target n_layer",
    ],
    check: check,
}

/// The result of comparing a file with a model.
#[derive(Default)]
struct Comparison {
    /// What was compared and found to agree.
    agreements: Vec<String>,
    differences: Vec<String>,
    /// What llama.cpp does about the first difference.
    symptom: Option<String>,
    /// What to do, if there is more to say than to get the right file.
    advice: Option<String>,
}

impl Comparison {
    fn agrees(&mut self, what: String) {
        self.agreements.push(what);
    }

    /// Records a difference that llama.cpp has words for.
    fn differs(&mut self, difference: String, complaint: impl std::fmt::Display) {
        self.differs_with_symptom(difference, format!("\"{complaint}\""));
    }

    fn differs_with_symptom(&mut self, difference: String, symptom: impl Into<String>) {
        self.differences.push(difference);
        self.symptom.get_or_insert(symptom.into());
    }
}

fn check(cx: &Context) -> Found {
    let compare = match cx.kind {
        Kind::Adapter => adapter::compare,
        Kind::Projector => projector::compare,
        Kind::ControlVector => statistics::compare_control_vector,
        Kind::Imatrix => statistics::compare_imatrix,
        Kind::Draft => draft::compare,
        // An ordinary model is only given a base when it is meant to draft for it.
        Kind::LanguageModel if cx.options.base.is_some() => draft::compare,
        _ => return NOTHING,
    };
    let Some(base) = &cx.options.base else {
        cx.skip("whether it fits its model (name both files)");
        return NOTHING;
    };
    let mut comparison = Comparison::default();
    if base.damage().is_none() && base.files.is_whole() {
        compare(cx.model, base, &mut comparison);
    }

    let kind = if cx.kind == Kind::LanguageModel { Kind::Draft } else { cx.kind };
    let name = quote_path(base.path());
    let finding = if let Some(symptom) = comparison.symptom {
        Finding::error(format!("the {kind} does not fit {name}"))
            .evidence_of(comparison.differences)
            .symptom(Runtime::LLAMA_CPP, symptom)
            .advice(comparison.advice.unwrap_or_else(|| format!("use the {kind} that was made for this model")))
    } else if comparison.agreements.is_empty() {
        Finding::note(format!("not checked: whether the {kind} fits {name}"))
    } else {
        Finding::note(format!("the {kind} fits {name}")).evidence_of(comparison.agreements)
    };
    Ok(vec![finding.only_for(Runtime::llama_based())])
}

/// The number in a key of the model's own architecture, such as `block_count`.
fn own_number(model: &Model, key: &str) -> Option<u64> {
    model.get_own(key).and_then(Value::as_u64)
}
