//! A model on one screen.

use std::io::{self, Write};

use ggufix::format::{Text, Value};
use ggufix::words::{bytes, count, number, quote_path};
use ggufix::{Kind, Model, Overview, SpecialToken, TypeShare};

use super::style::{HEADING, LABEL, paint};

const BAR_WIDTH: f64 = 32.0;
const TYPES_SHOWN: usize = 12;
const SPECIAL_TOKENS_SHOWN: usize = 12;

pub fn print(out: &mut dyn Write, model: &Model, overview: &Overview) -> io::Result<()> {
    writeln!(out, "{}", paint(HEADING, quote_path(model.path())))?;
    // A row is its known parts, and is left out if there are none.
    let mut row = |label: &str, parts: &[Option<String>]| {
        let parts: Vec<&str> = parts.iter().flatten().map(String::as_str).collect();
        if parts.is_empty() {
            Ok(())
        } else {
            writeln!(out, "  {} {}", paint(LABEL, format!("{label:13}")), parts.join(", "))
        }
    };
    let family = overview.family.map(|family| format!("{family} by its tensor names"));
    let pooling = overview.pooling.map(|pooling| format!("pools by {pooling}"));
    row("kind", &[Some(overview.kind.to_string()), family, pooling])?;
    if overview.kind == Kind::NotGguf {
        return Ok(());
    }
    let plain =
        |text: &Option<Text>| text.as_ref().map(|text| if text.len() > 72 { short(text) } else { text.to_string() });
    row("name", &[plain(&overview.name)])?;
    let width = overview.embedding_length.map(|width| format!("{} wide", number(width)));
    let (blocks, experts) =
        (overview.block_count.map(|n| count(n, "block")), overview.expert_count.map(|n| count(n, "expert")));
    row("architecture", &[plain(&overview.architecture).or(Some("not stated".into())), blocks, width, experts])?;
    let bits = overview.bits_per_weight.map(|bits| format!("{bits:.2} bits per weight"));
    row("parameters", &[bits.is_some().then(|| parameters(overview.parameters)), bits])?;
    row("context", &[overview.context_length.map(|n| count(n, "token"))])?;
    let pre_tokenizer = plain(&overview.pre_tokenizer).map(|name| format!("pre-tokenizer {name}"));
    let (tokens, merges) = (overview.tokens.map(|n| count(n, "token")), overview.merges.map(|n| count(n, "merge")));
    row(
        "tokenizer",
        &[
            plain(&overview.tokenizer),
            pre_tokenizer,
            tokens,
            merges,
            overview.has_chat_template.then(|| "chat template".into()),
        ],
    )?;
    for (line, tokens) in overview.special_tokens.chunks(2).take(SPECIAL_TOKENS_SHOWN / 2).enumerate() {
        row(
            if line == 0 { "special" } else { "" },
            &tokens.iter().map(|token| Some(special(token))).collect::<Vec<_>>(),
        )?;
    }
    let format =
        format!("GGUF version {}, {}, alignment {}", overview.version, overview.byte_order, overview.alignment);
    row("file", &[Some(bytes(overview.file_bytes)), Some(format)])?;
    let missing = (overview.shards_found < overview.shards).then(|| format!("{} found", overview.shards_found));
    row("shards", &[(overview.shards > 1).then(|| number(overview.shards)), missing])?;
    row("contents", &[Some(count(model.keys().len(), "key")), Some(count(model.tensors().len(), "tensor"))])?;
    chart(out, &overview.types)
}

fn short(text: &Text) -> String {
    Value::from(text.clone()).to_string()
}

fn special(token: &SpecialToken) -> String {
    format!("{} {} {}", token.role, token.id, token.text.as_ref().map_or("(no such token)".into(), short))
}

fn parameters(n: u64) -> String {
    match [(1e12, "T"), (1e9, "B"), (1e6, "M")].into_iter().find(|&(unit, _)| n as f64 >= unit) {
        Some((unit, name)) => format!("{:.1} {name} ({})", n as f64 / unit, number(n)),
        None => number(n),
    }
}

/// Bytes by tensor type, as bars in eighths of a character.
fn chart(out: &mut dyn Write, types: &[TypeShare]) -> io::Result<()> {
    let total = types.iter().map(|share| share.bytes as f64).sum::<f64>().max(1.0);
    write!(out, "{}", if types.is_empty() { "" } else { "\n" })?;
    for share in types.iter().take(TYPES_SHOWN) {
        let part = share.bytes as f64 / total;
        let eighths = ((part * BAR_WIDTH * 8.0).round() as usize).max(1);
        let bar = "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8];
        let (width, size, tensors) = (BAR_WIDTH as usize, bytes(share.bytes), count(share.tensors, "tensor"));
        writeln!(out, "  {:13} {bar:width$} {:5.1}%  {size:>9}  {tensors}", share.ty, part * 100.0)?;
    }
    match types.len().saturating_sub(TYPES_SHOWN) {
        0 => Ok(()),
        more => writeln!(out, "  and {}", count(more, "smaller type")),
    }
}
