//! The sizes by which one model is told from another.
//!
//! Any key of a file may be the wrong one, and so may any tensor. A size is therefore a set of numbers: all that the
//! keys and the tensors say about it. Two models differ in a size only if their sets have no number in common.

use std::collections::BTreeSet;

use ggufix_format::Value;

use super::config::TextConfig;
use crate::Model;
use crate::model::keys::TOKENS;
use crate::tokenizer::is_near;
use crate::words::{list, number};

/// The names that `config.json` has for the width of a feed-forward layer, whether dense or of an expert.
const FEED_FORWARD_FIELDS: [&str; 9] = [
    "intermediate_size",
    "intermediate_size_mlp",
    "moe_intermediate_size",
    "moe_ffn_hidden_size",
    "n_inner",
    "ffn_hidden_size",
    "ffn_dim",
    "d_ff",
    "hidden_dim",
];
/// A model with one of these fields computes that width, and does not use the stated number as it is.
const FEED_FORWARD_FORMULAS: [&str; 4] =
    ["block_auto_adjust_ff_dim", "block_multiple_of", "multiple_of", "ffn_dim_multiplier"];

/// All that a model or a `config.json` says about one size.
#[derive(Default)]
pub(super) struct Size {
    numbers: BTreeSet<u64>,
    /// What the first tensor that has this size shows.
    in_tensors: Option<u64>,
}

#[derive(Default)]
pub(super) struct Sizes {
    pub(super) width: Size,
    feed_forward: Size,
    experts: Size,
    kv_heads: Size,
    vocabulary: Size,
}

/// One way in which a source is not like the file.
pub(super) struct Difference {
    pub(super) description: String,
    /// The file's tensors show it, so a wrong key cannot be the cause.
    pub(super) is_certain: bool,
}

impl Size {
    /// Converters write 0 for a part that the model does not have.
    fn add(&mut self, numbers: impl IntoIterator<Item = u64>) {
        self.numbers.extend(numbers.into_iter().filter(|&number| number > 0));
    }

    /// A key may have one number for each block.
    fn add_key(&mut self, value: Option<&Value>) {
        match value {
            Some(Value::Array(items)) => self.add(items.iter().filter_map(|item| item.as_u64())),
            Some(value) => self.add(value.as_u64()),
            None => {}
        }
    }

    fn add_from_tensor(&mut self, length: Option<u64>) {
        self.in_tensors = self.in_tensors.or(length);
        self.add(length);
    }

    pub(super) fn includes(&self, number: u64) -> bool {
        self.numbers.contains(&number)
    }

    pub(super) fn is_known(&self) -> bool {
        !self.numbers.is_empty()
    }

    fn describe(&self) -> String {
        match self.in_tensors {
            Some(length) => number(length),
            None => list(self.numbers.iter().map(|&length| number(length))),
        }
    }
}

impl Sizes {
    /// `head_width` is what turns the rows of the attention's keys into a number of heads.
    pub(super) fn of_model(model: &Model, head_width: Option<u64>) -> Self {
        let mut sizes = Self::default();
        sizes.width.add_key(model.get_own("embedding_length"));
        sizes.feed_forward.add_key(model.get_own("feed_forward_length"));
        sizes.feed_forward.add_key(model.get_own("expert_feed_forward_length"));
        sizes.experts.add_key(model.get_own("expert_count"));
        sizes.kv_heads.add_key(model.get_own("attention.head_count_kv"));
        sizes.vocabulary.add_key(model.get_own("vocab_size"));
        sizes.vocabulary.add(model.get_strings(TOKENS).map(|tokens| tokens.len() as u64));

        for tensor in model.tensors() {
            let length = |axis: usize| tensor.dims.get(axis).copied();
            match name_within_block(tensor.name.as_str().unwrap_or_default()) {
                "token_embd.weight" => {
                    sizes.width.add_from_tensor(length(0));
                    sizes.vocabulary.add_from_tensor(length(1));
                }
                "output.weight" => {
                    sizes.width.add_from_tensor(length(0));
                    sizes.vocabulary.add(length(1));
                }
                "attn_norm.weight" => sizes.width.add_from_tensor(length(0)),
                "ffn_down.weight" => sizes.feed_forward.add_from_tensor(length(0)),
                "ffn_up.weight" => sizes.feed_forward.add(length(1)),
                "ffn_down_exps.weight" => {
                    sizes.feed_forward.add_from_tensor(length(0));
                    sizes.experts.add_from_tensor(length(2));
                }
                "attn_k.weight" => {
                    let heads = length(1).zip(head_width).and_then(|(rows, width)| rows.checked_div(width));
                    sizes.kv_heads.add_from_tensor(heads);
                }
                _ => {}
            }
        }
        // Where the attention has no tensor for its keys alone, converters write a number of their own.
        if sizes.kv_heads.in_tensors.is_none() {
            sizes.kv_heads = Size::default();
        }
        sizes
    }

    pub(super) fn of_config(config: TextConfig) -> Self {
        let mut sizes = Self::default();
        sizes.width.add_key(config.value("embedding_length").as_ref());
        sizes.experts.add_key(config.value("expert_count").as_ref());
        sizes.kv_heads.add_key(config.value("attention.head_count_kv").as_ref());
        sizes.vocabulary.add_key(config.value("vocab_size").as_ref());

        let has_formula = FEED_FORWARD_FORMULAS.iter().any(|name| config.get(name).is_some());
        // NeoBERT's layers have two thirds of the stated width.
        if !has_formula && config.model_type() != Some("neobert") {
            for name in FEED_FORWARD_FIELDS {
                sizes.feed_forward.add_key(config.field(name).as_ref());
            }
        }
        sizes
    }

    /// The sizes that both know, and in which they disagree.
    pub(super) fn differences_from(&self, source: &Self) -> Vec<Difference> {
        let is_equal: fn(u64, u64) -> bool = |a, b| a == b;
        let comparisons = [
            ("the width of the model", &self.width, &source.width, is_equal),
            ("the width of the feed-forward layers", &self.feed_forward, &source.feed_forward, is_equal),
            ("the number of experts", &self.experts, &source.experts, is_equal),
            ("the number of KV heads", &self.kv_heads, &source.kv_heads, is_equal),
            // Converters pad the vocabulary, and fine-tunes add a few tokens.
            ("the size of the vocabulary", &self.vocabulary, &source.vocabulary, is_near),
        ];
        let mut differences = Vec::new();
        for (name, ours, theirs, agrees) in comparisons {
            // The nearest number on each side is the only one that could agree.
            let has_match = |&own: &u64| {
                let nearest = [theirs.numbers.range(..own).next_back(), theirs.numbers.range(own..).next()];
                nearest.into_iter().flatten().any(|&other| agrees(own, other))
            };
            if ours.is_known() && theirs.is_known() && !ours.numbers.iter().any(has_match) {
                differences.push(Difference {
                    description: format!("{name} is {} in the source and {} here", theirs.describe(), ours.describe()),
                    is_certain: ours.in_tensors.is_some(),
                });
            }
        }
        differences
    }
}

/// `attn_k.weight` for `blk.7.attn_k.weight` or `enc.blk.7.attn_k.weight`. Other names stay as they are.
fn name_within_block(name: &str) -> &str {
    let numbered = name.strip_prefix("enc.").unwrap_or(name).strip_prefix("blk.");
    numbered.and_then(|numbered| numbered.split_once('.')).map_or(name, |(_, rest)| rest)
}
