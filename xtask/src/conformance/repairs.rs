//! A real model is broken as public reports describe. llama.cpp must refuse it, and say the same as the sound model
//! once ggufix has repaired it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use ggufix_format::{Array, Key, TensorType};
use ggufix_testkit::{Gguf, MERGES, TOKENS, interleave, noise};

use crate::models::{self, Generator};
use crate::shell;

const EMBEDDING: &str = "token_embd.weight";
const DOWN: &str = "blk.7.ffn_down.weight";

/// The runtimes, and a folder for the files of one case.
struct Bench<'a> {
    builds: &'a [Generator],
    folder: &'a Path,
    ggufix: &'a Path,
}

pub fn run() -> Result<()> {
    let (smollm2, scratch, ggufix) = (models::smollm2()?, tempfile::tempdir()?, shell::ggufix()?);
    let builds = Generator::both(scratch.path())?;
    let both = Bench { builds: &builds, folder: scratch.path(), ggufix: &ggufix };
    let newest = Bench { builds: &builds[1..], ..both };
    let sound = Gguf::parse(&fs::read(smollm2.join("q4_0.gguf"))?);
    let said = both.generate(&both.write("sound.gguf", &sound.bytes())?)?;
    println!("the sound model: {}", said[0]);

    let repairs = |rule: &str, bytes: Vec<u8>, flags: &[&str]| both.same_text(rule, &bytes, flags, &said);
    for (rule, damage) in DAMAGES {
        repairs(rule, damage(sound.clone()), &[])?;
    }
    for (id, rows, run) in [(31, 4, 4), (32, 4, 8), (33, 8, 8)] {
        let bytes = interleave(&sound.data_of(DOWN), 1536, rows, run);
        repairs("interleaved-q4", sound.clone().tensor_of(DOWN, &[1536, 576], TensorType(id), bytes).bytes(), &[])?;
    }
    let (without_merges, source) = (sound.clone().without(MERGES), smollm2.join("source"));
    repairs("missing-merges", without_merges.bytes(), &["--source", &source.to_string_lossy()])?;
    repairs("missing-merges", without_merges.bytes(), &["--guess"])?;

    let bytes = sound.bytes();
    both.write("m.gguf.part2of2", &bytes[50_000_000..])?;
    let joined = both.repair("byte-slices", &both.write("m.gguf.part1of2", &bytes[..50_000_000])?, &[])?;
    ensure!(both.generate(&joined)? == said, "the joined slices say something else");

    forks_q2_0(&newest, &sound)?;
    draft(&newest, &sound)?;
    adapter(&both)?;
    shell::output(Command::new(&ggufix).args(["sample", "sample.gguf"]).current_dir(scratch.path()))?;
    both.generate(&both.repair("duplicate-tensor", &scratch.path().join("sample.gguf"), &[])?).map(drop)
}

type Damage = fn(Gguf) -> Vec<u8>;

const DAMAGES: [(&str, Damage); 11] = [
    ("duplicate-tensor", |model| head_twice(model, TensorType::Q8_0)),
    ("duplicate-tensor", |model| head_twice(model, TensorType::F16)),
    ("short-vocabulary", |model| {
        let rows = [model.data_of(EMBEDDING), vec![0; 64 * 576 / 32 * 34]].concat();
        model.tensor_of(EMBEDDING, &[576, 49152 + 64], TensorType::Q8_0, rows).bytes()
    }),
    ("version-1", |model| model.bytes_with(|header| header.version = 1)),
    ("big-endian", |model| model.big_endian().bytes()),
    ("tensor-gaps", |mut model| {
        model.data.iter_mut().for_each(|data| data.extend([0; 64]));
        model.bytes()
    }),
    ("missing-padding", |model| {
        let (mut bytes, end) = (model.bytes(), model.header.to_bytes().map_or(0, |header| header.len()));
        bytes.drain(end..end.next_multiple_of(32));
        bytes
    }),
    ("unaligned-data", |model| {
        let named = |name: &str| model.clone().key("general.alignment", 16u32).key("general.name", name);
        let start = |model: &Gguf| model.header.to_bytes().map_or(0, |header| header.len().next_multiple_of(16));
        let (short, long) = (named(""), named("sixteen letters."));
        if start(&short) % 32 == 0 { long.bytes() } else { short.bytes() }
    }),
    ("duplicate-key", |model| model.bytes_with(|header| header.keys.push(Key::new("general.architecture", "llama")))),
    ("stale-split-keys", |model| {
        let tensors = model.data.len() as i32;
        model.key("split.no", 0u16).key("split.count", 3u16).key("split.tensors.count", tensors).bytes()
    }),
    ("joined-shards", |model| model.shards(100).iter().flat_map(Gguf::bytes).collect()),
];

/// The tied head written out twice, the second time with this `label`.
fn head_twice(model: Gguf, label: TensorType) -> Vec<u8> {
    let (head, dims) = (model.data_of(EMBEDDING), [576, 49152]);
    model.push("output.weight", &dims, TensorType::Q8_0, head.clone()).push("output.weight", &dims, label, head).bytes()
}

fn forks_q2_0(bench: &Bench, sound: &Gguf) -> Result<()> {
    let quants = noise("quants", &[1536 * 576 / 4], TensorType::I8);
    let with_blocks_of = |bytes: usize| {
        let blocks = quants.chunks(bytes).flat_map(|quants| [&[0, 0x20], quants].concat()).collect();
        sound.clone().tensor_of(DOWN, &[1536, 576], TensorType::Q2_0, blocks).bytes()
    };
    let said = bench.generate(&bench.write("q2_0.gguf", &with_blocks_of(16))?)?;
    bench.same_text("colliding-type", &with_blocks_of(32), &[], &said)
}

/// A draft as a fork writes it, without a tokenizer.
pub(super) fn draft_of_a_fork() -> Gguf {
    let mut draft = Gguf::default().key("general.architecture", "dflash-draft");
    for (key, value) in [
        ("context_length", 256u32),
        ("embedding_length", 32),
        ("feed_forward_length", 64),
        ("block_count", 1),
        ("attention.head_count", 1),
        ("attention.head_count_kv", 1),
        ("dflash.block_size", 4),
        ("dflash.mask_token_id", 5),
    ] {
        draft = draft.key(&format!("dflash-draft.{key}"), value);
    }
    draft = draft.key("dflash-draft.attention.layer_norm_rms_epsilon", 1e-6f32);
    draft = draft.key("dflash-draft.dflash.target_layer_ids", Array::from_iter([2i32, 20]));
    let shapes: [(&[u64], &str); 4] = [
        (&[32], "dflash.hidden_norm output_norm blk.0.attn_norm blk.0.attn_q_norm blk.0.attn_k_norm blk.0.ffn_norm"),
        (&[32, 32], "blk.0.attn_q blk.0.attn_k blk.0.attn_v blk.0.attn_output"),
        (&[32, 64], "blk.0.ffn_gate blk.0.ffn_up"),
        (&[64, 32], "dflash.fc blk.0.ffn_down"),
    ];
    for (dims, names) in shapes {
        draft =
            names.split(' ').fold(draft, |draft, name| draft.tensor(&format!("{name}.weight"), dims, TensorType::F32));
    }
    draft
}

/// A draft cannot compute without its target, so it only has to load.
fn draft(bench: &Bench, target: &Gguf) -> Result<()> {
    let first_shard = bench.write("target-00001-of-00003.gguf", &target.shards(100)[0].bytes())?;
    let broken = bench.write("draft.gguf", &draft_of_a_fork().bytes())?;
    let fixed = bench.repair("foreign-dialect", &broken, &["--source", &first_shard.to_string_lossy()])?;
    ensure!(Gguf::parse(&fs::read(&fixed)?).header.get(TOKENS) == target.header.get(TOKENS), "the tokens differ");
    bench.builds.iter().try_for_each(|build| build.load(&fixed))
}

fn adapter(bench: &Bench) -> Result<()> {
    let keys = Gguf::default().key("general.architecture", "llama").key("general.type", "adapter");
    let lora = keys.key("adapter.type", "lora").tensor(&format!("{DOWN}.lora_a"), &[1536, 4], TensorType::F32);
    let lora = lora.tensor(&format!("{DOWN}.lora_b"), &[4, 576], TensorType::F32);
    let broken = bench.write("lora.gguf", &lora.tensor("rope_freqs.weight", &[32], TensorType::F32).bytes())?;
    let (model, fixed) = (bench.folder.join("sound.gguf"), bench.fix("stray-adapter-tensor", &broken, &[])?);
    for build in bench.builds {
        let refusal = build.generate_with(&model, &broken).err().context("the broken adapter loads")?;
        ensure!(refusal.to_string().contains("unexpected suffix"), "{refusal}");
        build.generate_with(&model, &fixed)?;
    }
    println!("stray-adapter-tensor: refused, repaired and applied");
    Ok(())
}

impl Bench<'_> {
    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        Ok(fs::write(&path, bytes).map(|()| path)?)
    }

    fn generate(&self, model: &Path) -> Result<Vec<String>> {
        self.builds.iter().map(|build| build.generate(model).context(build.runtime.clone())).collect()
    }

    fn fix(&self, rule: &str, broken: &Path, flags: &[&str]) -> Result<PathBuf> {
        let fixed = self.folder.join("fixed.gguf");
        let mut fix = Command::new(self.ggufix);
        let report = shell::output(fix.arg("fix").arg(broken).args(flags).arg("--force").arg("-o").arg(&fixed))?;
        ensure!(report.contains(&format!("repaired[{rule}]")), "{rule} made no repair:\n{report}");
        Ok(fixed)
    }

    /// Sees every build refuse `broken` in words that `explain` traces to `rule`, and repairs it.
    fn repair(&self, rule: &str, broken: &Path, flags: &[&str]) -> Result<PathBuf> {
        for build in self.builds {
            let refusal = build.load(broken).err().with_context(|| format!("{rule}: {} loads it", build.runtime))?;
            let causes = shell::output(Command::new(self.ggufix).args(["explain", "--", &refusal.to_string()]))?;
            ensure!(causes.contains(&format!("[{rule}]")), "explain does not name {rule} for:\n{refusal}");
            println!("{rule}: {} says {}", build.runtime, refusal.to_string().lines().next().unwrap_or_default());
        }
        self.fix(rule, broken, flags)
    }

    fn same_text(&self, rule: &str, broken: &[u8], flags: &[&str], expected: &[String]) -> Result<()> {
        let said = self.generate(&self.repair(rule, &self.write("broken.gguf", broken)?, flags)?)?;
        ensure!(said == expected, "{rule}: the repaired model says {said:?}, and the sound one {expected:?}");
        Ok(())
    }
}
