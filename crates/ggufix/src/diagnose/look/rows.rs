//! An overview in words.

use std::ops::RangeInclusive;

use ggufix_format::{Text, Value};

use super::{Overview, Rope, SpecialToken};
use crate::Kind;
use crate::words::{bytes, count, number};

const MAX_SPECIAL_TOKENS: usize = 12;
const MAX_TEXT_BYTES: usize = 72;

/// The parts of one row. A part that the file does not state is `None`.
type Parts = Vec<Option<String>>;

impl Overview {
    /// The lines that `ggufix show` prints, each with its label. They are safe to print. A line that continues the one
    /// before it has an empty label.
    pub fn rows(&self) -> Vec<(&'static str, String)> {
        let mut rows = vec![("kind", self.kind_parts())];
        if self.kind != Kind::NotGguf {
            rows.extend([
                ("name", vec![self.name.as_ref().map(plain)]),
                ("based on", self.base_models.iter().take(4).map(|name| Some(plain(name))).collect()),
                ("licence", vec![self.license.as_ref().map(plain)]),
                ("architecture", self.architecture_parts()),
                ("attention", self.attention_parts()),
                ("context", vec![self.context_length.map(|tokens| count(tokens, "token"))]),
                ("RoPE", rope_parts(&self.rope)),
                ("parameters", self.parameter_parts()),
                ("quantization", self.quantization_parts()),
                ("tokenizer", self.tokenizer_parts()),
            ]);
            for (line, tokens) in self.special_tokens.chunks(2).take(MAX_SPECIAL_TOKENS / 2).enumerate() {
                let label = if line == 0 { "special" } else { "" };
                rows.push((label, tokens.iter().map(|token| Some(special(token))).collect()));
            }
            rows.extend([
                ("file", self.file_parts()),
                ("shards", self.shard_parts()),
                ("contents", vec![Some(count(self.key_count, "key")), Some(count(self.tensor_count, "tensor"))]),
            ]);
        }
        let mut lines = Vec::new();
        for (label, parts) in rows {
            let known: Vec<String> = parts.into_iter().flatten().collect();
            if !known.is_empty() {
                lines.push((label, known.join(", ")));
            }
        }
        lines
    }

    fn kind_parts(&self) -> Parts {
        vec![
            Some(self.kind.to_string()),
            self.family.map(|family| format!("{family} by its tensor names")),
            self.pooling.map(|pooling| format!("pools by {pooling}")),
        ]
    }

    fn architecture_parts(&self) -> Parts {
        let experts = self.expert_count.map(|experts| match self.expert_used_count {
            Some(used) => format!("{} ({} for each token)", count(experts, "expert"), number(used)),
            None => count(experts, "expert"),
        });
        vec![
            Some(self.architecture.as_ref().map_or("not stated".into(), plain)),
            self.block_count.map(|blocks| count(blocks, "block")),
            self.embedding_length.map(|width| format!("{} wide", number(width))),
            experts,
        ]
    }

    fn attention_parts(&self) -> Parts {
        vec![
            self.head_count.as_ref().map(|heads| count_in_blocks(heads, "head")),
            self.head_count_kv.as_ref().map(|heads| count_in_blocks(heads, "KV head")),
            self.sliding_window.map(|tokens| format!("sliding window of {}", count(tokens, "token"))),
        ]
    }

    fn parameter_parts(&self) -> Parts {
        let Some(bits) = self.bits_per_weight else { return Vec::new() };
        let units = [(1e12, "T"), (1e9, "B"), (1e6, "M")];
        let parameters = match units.into_iter().find(|&(unit, _)| self.parameters as f64 >= unit) {
            Some((unit, name)) => format!("{:.1} {name} ({})", self.parameters as f64 / unit, number(self.parameters)),
            None => number(self.parameters),
        };
        vec![Some(parameters), Some(format!("{bits:.2} bits per weight"))]
    }

    fn quantization_parts(&self) -> Parts {
        let mut parts = vec![self.quantization.map(String::from)];
        if self.is_quantization_wrong {
            parts.push(Some("says general.file_type, but the tensors do not agree".into()));
        }
        if self.has_imatrix {
            parts.push(Some("made with an importance matrix".into()));
        }
        parts
    }

    fn tokenizer_parts(&self) -> Parts {
        let mut parts = vec![
            self.tokenizer.as_ref().map(plain),
            self.pre_tokenizer.as_ref().map(|name| format!("pre-tokenizer {}", plain(name))),
            self.tokens.map(|tokens| count(tokens, "token")),
            self.merges.map(|merges| count(merges, "merge")),
        ];
        if self.has_chat_template {
            parts.push(Some("chat template".into()));
        }
        parts
    }

    fn file_parts(&self) -> Parts {
        let format = format!("GGUF version {}, {}, alignment {}", self.version, self.byte_order, self.alignment);
        vec![Some(bytes(self.file_bytes)), Some(format)]
    }

    fn shard_parts(&self) -> Parts {
        let mut parts = Vec::new();
        if self.shards > 1 {
            parts.push(Some(number(self.shards)));
        }
        if self.shards_found < self.shards {
            parts.push(Some(format!("{} found", self.shards_found)));
        }
        parts
    }
}

fn rope_parts(rope: &Rope) -> Parts {
    let mut scaling = rope.scaling.as_ref().map(|name| format!("{} scaling", plain(name)));
    if let Some(words) = &mut scaling {
        words.extend(rope.factor.map(|factor| format!(" by {}", decimal(factor))));
        words.extend(rope.original_context_length.map(|tokens| format!(" from {}", count(tokens, "token"))));
    }
    vec![
        rope.base.map(|base| format!("base {}", decimal(base))),
        rope.dimensions.map(|dimensions| count(dimensions, "dimension")),
        scaling,
    ]
}

fn decimal(value: f64) -> String {
    if value.fract() == 0.0 && (0.0..1e15).contains(&value) { number(value as u64) } else { format!("{value:?}") }
}

/// `9 heads`, or `4 to 8 heads` where the blocks differ.
fn count_in_blocks(range: &RangeInclusive<u64>, noun: &str) -> String {
    let most = count(*range.end(), noun);
    if range.start() == range.end() { most } else { format!("{} to {most}", number(*range.start())) }
}

fn plain(text: &Text) -> String {
    if text.len() > MAX_TEXT_BYTES { quoted(text) } else { text.to_string() }
}

/// In quotes, and cut short if it is long.
fn quoted(text: &Text) -> String {
    Value::from(text.clone()).to_string()
}

fn special(token: &SpecialToken) -> String {
    format!("{} {} {}", token.role, token.id, token.text.as_ref().map_or("(no such token)".into(), quoted))
}
