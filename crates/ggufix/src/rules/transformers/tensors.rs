use std::collections::{BTreeMap, BTreeSet};

use ggufix_format::{Key, Value};
use ggufix_profile::Fault;

use super::{USE_ANOTHER_WAY, finding_for, for_transformers};
use crate::model::keys::TOKENS;
use crate::rules::{Context, Found, NOTHING};
use crate::runtime::llama::Assessment;
use crate::runtime::transformers::{Architecture, Effect, Origin, profile};
use crate::words::{count, list, number, shape};
use crate::{Finding, Model, Runtime};

rule! {
    /// The tensors of the file are not those of the model that transformers builds.
    ///
    /// transformers builds a model from the keys, and fills it with the tensors whose names it knows. A weight that it
    /// does not find stays random, with only a warning. A tensor that it does not know is skipped: so it computes a
    /// Llama 3.1 without its `rope_freqs`, and cannot load a Mixtral. A wrong shape stops it. Where the effect of a
    /// skipped tensor was not measured, the verdict is `unknown`.
    ///
    /// Repair: none. If the file is damaged, `ggufix fix` without `--for` may repair it.
    name: "transformers-tensor",
    family: Model,
    messages: ["You set `ignore_mismatched_sizes` to `False`"],
    check: check,
}

fn check(cx: &Context) -> Found {
    let Some(architecture) = cx.in_transformers() else { return NOTHING };
    let model = as_transformers_sees(cx.model, architecture);
    let mut stems: BTreeMap<String, u64> = BTreeMap::new();
    for tensor in model.tensors() {
        *stems.entry(stem(&tensor.name.to_string())).or_default() += 1;
    }
    let mut mismatch = Mismatch::default();
    mismatch.find_missing(architecture, &model, &stems);
    mismatch.find_wrong_vocabulary(architecture, &model);
    mismatch.find_by_shapes(architecture, &model);

    let version = &profile().version;
    let mut findings = Vec::new();
    if !mismatch.missing.is_empty() {
        let finding = Finding::error(format!("{version} does not find {}", list(&mismatch.missing)));
        findings.push(finding.symptom(Runtime::TRANSFORMERS, "leaves those weights random, and computes garbage"));
    } else if !mismatch.misshapen.is_empty() {
        let tensors = count(mismatch.misshapen.len(), "tensor");
        let finding = Finding::error(format!("the model that {version} builds has other shapes for {tensors}"))
            .symptom(Runtime::TRANSFORMERS, "\"You set `ignore_mismatched_sizes` to `False`, thus raising an error\"");
        findings.push(finding.evidence_of(mismatch.misshapen));
    } else if mismatch.is_in_doubt {
        cx.skip("whether the tensors fit the model that transformers builds");
        findings.push(finding_for(None, format!("the tensors may not fit the model that {version} builds")));
    }

    let mut skipped: BTreeMap<Option<Effect>, Vec<&str>> = BTreeMap::new();
    for stem in stems.keys().filter(|stem| !architecture.reads_tensor(stem)) {
        skipped.entry(architecture.effects.get(stem).copied()).or_default().push(stem);
    }
    skipped.remove(&Some(Effect::Runs));
    for (effect, stems) in skipped.into_iter().rev() {
        if effect.is_none() {
            cx.skip("the effect of tensors that transformers may skip");
        }
        let verb = if effect.is_some() { "computes without" } else { "may skip" };
        findings.push(finding_for(effect, format!("{version} {verb} {}", list(stems))).advice(USE_ANOTHER_WAY));
    }
    for_transformers(findings)
}

/// The model with the sizes that transformers takes for the keys that are absent.
fn as_transformers_sees(model: &Model, architecture: &Architecture) -> Model {
    let mut seen = model.clone();
    for (key, term) in architecture.defaults.iter().chain(&architecture.assumed) {
        let (Some(name), Some(number)) = (model.own_key(key), term.number_in(model)) else { continue };
        if model.get(&name).is_none() {
            let is_size = number.fract() == 0.0 && !key.contains("freq_base") && !key.contains("softcapping");
            seen.keys.push(Key::new(name, if is_size { Value::U32(number as u32) } else { Value::F32(number as f32) }));
        }
    }
    seen
}

/// `blk.3.attn_q.weight` is `blk.N.attn_q.weight`.
fn stem(name: &str) -> String {
    match name.split('.').skip(1).find(|part| part.parse::<u32>().is_ok()) {
        Some(number) => name.replacen(&format!(".{number}."), ".N.", 1),
        None => name.into(),
    }
}

#[derive(Default)]
struct Mismatch {
    /// The stems of the tensors that are missing in at least one block.
    missing: BTreeSet<String>,
    /// A line of evidence for each tensor with a wrong shape.
    misshapen: Vec<String>,
    is_in_doubt: bool,
}

impl Mismatch {
    fn find_missing(&mut self, architecture: &Architecture, model: &Model, stems: &BTreeMap<String, u64>) {
        let size = |key| model.get_own(key).and_then(Value::as_u64);
        let blocks = size("block_count").unwrap_or(1).saturating_sub(size("nextn_predict_layers").unwrap_or(0));
        for stem in &architecture.needed {
            let is_in_every_block = stem.contains(".N.") && !architecture.in_some_blocks.contains(stem);
            if stems.get(stem).copied().unwrap_or(0) < if is_in_every_block { blocks } else { 1 } {
                self.missing.insert(stem.clone());
            }
        }
    }

    /// llama.cpp counts the tokens. transformers believes the key, if there is one.
    fn find_wrong_vocabulary(&mut self, architecture: &Architecture, model: &Model) {
        let by_key = model.get_own("vocab_size").and_then(Value::as_f64);
        let Some(tokens) = by_key.or(Origin::Tokens.size_in(model)) else { return };
        for tensor in ["token_embd.weight", "output.weight"].into_iter().filter_map(|name| model.tensor(name)) {
            let rows = tensor.dims.get(1).copied().unwrap_or(1);
            if rows as f64 == tokens {
                continue;
            }
            if by_key.is_some() && !architecture.reads_key("vocab_size") {
                self.is_in_doubt = true;
            } else {
                let (rows, tokens) = (number(rows), number(tokens as u64));
                self.misshapen.push(format!("{} has {rows} rows, and the vocabulary has {tokens}", tensor.name));
            }
        }
    }

    /// Both programs work the shapes out from the same keys, so llama.cpp's profile knows them for transformers too.
    fn find_by_shapes(&mut self, architecture: &Architecture, model: &Model) {
        let Some(assessment) = Assessment::of(Runtime::LLAMA_CPP, model) else {
            self.is_in_doubt = true;
            return;
        };
        let has_every_size = !assessment.faults.iter().any(|fault| matches!(fault, Fault::MissingKey { .. }));
        for fault in assessment.faults {
            match fault {
                Fault::MissingTensor { tensor, .. } if has_every_size && architecture.reads_tensor(&stem(&tensor)) => {
                    self.missing.insert(stem(&tensor));
                }
                Fault::Shape { keys, .. } if keys.iter().any(|key| key == TOKENS) => {}
                Fault::Shape { tensor, expected, keys }
                    if has_every_size && are_believed(&keys, architecture, model) =>
                {
                    let found = model.tensor(&tensor).map(|tensor| shape(&tensor.dims)).unwrap_or_default();
                    self.misshapen.push(format!("{tensor} is {found}, and the keys make it {}", shape(&expected)));
                }
                // Python has one kind of integer, transformers decodes every tensor, and unread ones have their own finding.
                Fault::KeyType { key, .. } if model.get(&key).is_some_and(|value| value.as_integer().is_some()) => {}
                Fault::Type { .. } => {}
                Fault::Unread { tensor } if !architecture.reads_tensor(&stem(&tensor)) => {}
                _ => self.is_in_doubt = true,
            }
        }
    }
}

/// Whether transformers has the same values for these keys as the file has.
fn are_believed(keys: &[String], architecture: &Architecture, model: &Model) -> bool {
    keys.iter().all(|key| {
        let (Some((_, ending)), Some(value)) = (key.split_once('.'), model.get(key)) else { return true };
        architecture.reads_key(ending) || architecture.assumed.get(ending).is_some_and(|term| term.equals(value, model))
    })
}
