//! Shows that what `fix --for` makes of a sound model does in an old build what the model did in the newest.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_format::{Array, Strings, TensorType};
use ggufix_profile::{Build, NameKind, Profile};
use ggufix_testkit::Gguf;

use crate::history::prebuilt::{Prebuilt, Probes};
use crate::profile::probe::Outcome;

const TEXT: &str =
    "It's 1234567 km , they'RE sure ! We 've  camelCase/snake_case();\n\n\t 3.14 你好, naïve ?\r\n  end  ";
/// Builds add in different orders, so their logits differ a little.
const MAX_DEVIATION: f32 = 0.01;

struct Trial<'a, 'p> {
    ggufix: &'a Path,
    probes: &'a mut Probes<'p>,
    folder: &'a Path,
}

pub fn run(ggufix: &Path, builds: &[Prebuilt], probes: &mut Probes, folder: &Path) -> Result<()> {
    let mut trial = Trial { ggufix, probes, folder };
    std::fs::write(folder.join("text"), TEXT)?;
    let tiny = crate::models::tiny()?;
    let (mut names, mut layouts) = (0, 0);
    for &build in builds {
        let measured = Build::named(build.name()).context("the build is not in the history")?;
        for &name in
            Profile::newest().pre_tokenizers().iter().filter(|name| !measured.knows(NameKind::PreTokenizer, name))
        {
            let model = with_telling_vocabulary(tiny.clone()).key("tokenizer.ggml.pre", name);
            let Some([before, after]) = trial.answers(&model, build, "tokenize")? else { continue };
            ensure!(before == after, "{} splits text differently after the repair of {name}", build.name());
            names += 1;
        }
        for (layout, model) in newer_layouts(&tiny) {
            let Some([before, after]) = trial.answers(&model, build, "logits")? else { continue };
            ensure!(are_close(&before, &after)?, "{} computes differently after the repair of {layout}", build.name());
            layouts += 1;
        }
    }
    println!("{names} renamed pre-tokenizers give the same tokens, and {layouts} rearranged models the same logits");
    ensure!(builds[0] != Prebuilt::all()[0] || (names > 0 && layouts > 0), "nothing was repaired for the oldest build");
    Ok(())
}

impl Trial<'_, '_> {
    /// What the newest build answers for the model, and what `build` does for its repair. `None` without a repair.
    fn answers(&mut self, model: &Gguf, build: Prebuilt, verb: &str) -> Result<Option<[String; 2]>> {
        let [original, fixed, text] = ["original.gguf", "fixed.gguf", "text"].map(|name| self.folder.join(name));
        std::fs::write(&original, model.bytes())?;
        let mut fix = Command::new(self.ggufix);
        fix.args(["fix", "--json", "--force", "--only=unknown-pre-tokenizer", "--only=runtime-too-old"]);
        let printed = fix.arg("--for").arg(build.runtime()).arg("-o").arg(&fixed).arg(&original).output()?.stdout;
        let report: serde_json::Value = serde_json::from_slice(&printed).context("fix gave no report")?;
        if report["written"].is_null() || report["repaired"].as_array().is_none_or(Vec::is_empty) {
            return Ok(None);
        }
        let refuses = self.probes.of(build)?.ask_about("judge", &original, "")?.outcome != Outcome::Ok;
        ensure!(refuses, "{} needed no repair: {}", build.name(), report["repaired"]);
        let mut ask = |build: Prebuilt, path: &Path| {
            let answer = self.probes.of(build)?.ask_about(verb, path, &text.to_string_lossy())?;
            let result = answer.each("result").next().map(String::from);
            result.with_context(|| format!("{} says {} after {}", build.name(), answer.said, report["repaired"]))
        };
        let newest = *Prebuilt::all().last().context("there is no build")?;
        Ok(Some([ask(newest, &original)?, ask(build, &fixed)?]))
    }
}

fn are_close(before: &str, after: &str) -> Result<bool> {
    let numbers = |text: &str| text.split_whitespace().map(str::parse).collect::<Result<Vec<f32>, _>>();
    let (before, after) = (numbers(before)?, numbers(after)?);
    let largest = before.iter().fold(0.0, |largest, logit| logit.abs().max(largest));
    Ok(largest > 0.0 && before.iter().zip(&after).all(|(one, other)| (one - other).abs() <= MAX_DEVIATION * largest))
}

/// Models that the newest build runs, each in a layout that older ones lack.
fn newer_layouts(tiny: &Gguf) -> Vec<(&'static str, Gguf)> {
    let sound = |architecture| tiny.clone().rebuilt_as(architecture, TensorType::F32);
    vec![
        ("a tied head", sound("phi3").without("output.weight")),
        ("fused attention", sound("llama").with_fused_attention()),
        ("fused attention with biases", sound("qwen2").with_fused_attention()),
        ("fused experts", sound("qwen3moe").with_fused_experts()),
    ]
}

/// Every two neighbours in the text merge, so nearly every other way to split it gives other tokens. Its words are
/// tokens that no merge makes, so only a tokenizer that looks words up finds those.
fn with_telling_vocabulary(model: Gguf) -> Gguf {
    let mut tokens: Vec<String> =
        model.items("tokenizer.ggml.tokens").iter().filter_map(|it| Some(it.as_str()?.into())).collect();
    let mut types: Vec<i32> =
        model.items("tokenizer.ggml.token_type").iter().filter_map(|it| Some(it.as_u64()? as i32)).collect();
    let letters: Vec<char> = TEXT.bytes().map(spelled).collect();
    let merges: BTreeSet<String> = letters.windows(2).map(|pair| format!("{} {}", pair[0], pair[1])).collect();
    for token in merges.iter().map(|merge| merge.replace(' ', "")).chain(["Ġsure".into(), "Ġend".into()]) {
        if !tokens.contains(&token) {
            tokens.push(token);
            types.push(1);
        }
    }
    let dims = [32, tokens.len() as u64];
    model
        .tensor("token_embd.weight", &dims, TensorType::F32)
        .tensor("output.weight", &dims, TensorType::F32)
        .key("tokenizer.ggml.tokens", Strings::from_iter(tokens))
        .key("tokenizer.ggml.token_type", Array::from_iter(types))
        .key("tokenizer.ggml.merges", Strings::from_iter(merges))
}

/// Byte-level BPE spells the bytes that are not printable as the characters from U+0100 on.
fn spelled(byte: u8) -> char {
    let is_printable = |byte: u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF);
    if is_printable(byte) {
        return byte.into();
    }
    let earlier = (0..byte).filter(|&other| !is_printable(other)).count();
    char::from_u32(0x100 + earlier as u32).unwrap_or_default()
}
