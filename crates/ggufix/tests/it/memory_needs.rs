//! `memory::estimate` on headers without data. The expected sizes are what llama.cpp reports for published models.

use ggufix::Model;
use ggufix::format::{Header, Key, TensorInfo, TensorType, Value};
use ggufix::memory::{self, Estimate, MemoryOptions};

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

struct Sketch {
    architecture: &'static str,
    header: Header,
}

impl Sketch {
    fn new(architecture: &'static str, sizes: &[(&str, u32)]) -> Self {
        let header = Header { keys: vec![Key::new("general.architecture", architecture)], ..Header::default() };
        sizes.iter().fold(Self { architecture, header }, |sketch, &(key, size)| sketch.key(key, size))
    }

    fn key(mut self, ending: &str, value: impl Into<Value>) -> Self {
        let name = format!("{}.{ending}", self.architecture);
        self.header.keys.retain(|key| key.name != *name);
        self.header.keys.push(Key::new(name.as_str(), value));
        self
    }

    fn tensor(mut self, name: &str, dims: &[u64], ty: TensorType) -> Self {
        self.header.tensors.push(TensorInfo::new(name, dims, ty, 0));
        self
    }

    fn in_blocks(self, blocks: usize, matrix: &str, dims: &[u64]) -> Self {
        let name = |block| format!("blk.{block}.{matrix}.weight");
        (0..blocks).fold(self, |sketch, block| sketch.tensor(&name(block), dims, TensorType::Q8_0))
    }

    fn model(&self) -> Model {
        let mut header = self.header.clone();
        let sizes: Vec<u64> = header.tensors.iter().map(|tensor| tensor.ty.size_of(&tensor.dims).unwrap()).collect();
        header.pack(sizes).unwrap();
        Model::read("model.gguf", header.to_bytes().unwrap()).unwrap()
    }

    fn estimate(&self, context: u64, change: impl FnOnce(&mut MemoryOptions)) -> ggufix::Result<Estimate> {
        let mut options = MemoryOptions::default();
        options.context = Some(context);
        change(&mut options);
        memory::estimate(&self.model(), &options)
    }

    fn context(&self, context: u64, change: impl FnOnce(&mut MemoryOptions)) -> u64 {
        self.estimate(context, change).unwrap().needs.context
    }
}

fn transformer(architecture: &'static str, blocks: u32, width: u32, heads: u32, kv_heads: u32) -> Sketch {
    let sizes = [
        ("block_count", blocks),
        ("context_length", 32768),
        ("embedding_length", width),
        ("attention.head_count", heads),
        ("attention.head_count_kv", kv_heads),
    ];
    Sketch::new(architecture, &sizes)
}

fn mistral_7b() -> Sketch {
    transformer("llama", 32, 4096, 32, 8)
        .tensor("token_embd.weight", &[4096, 32768], TensorType::Q8_0)
        .tensor("output.weight", &[4096, 32768], TensorType::Q8_0)
        .in_blocks(32, "ffn_gate", &[4096, 14336])
        .in_blocks(32, "ffn_up", &[4096, 14336])
        .in_blocks(32, "ffn_down", &[14336, 4096])
}

fn gemma_3_270m() -> Sketch {
    transformer("gemma3", 18, 640, 4, 1)
        .key("attention.key_length", 256u32)
        .key("attention.value_length", 256u32)
        .key("attention.sliding_window", 512u32)
}

fn with_experts() -> Sketch {
    transformer("qwen3moe", 48, 2048, 32, 4)
        .key("expert_used_count", 8u32)
        .in_blocks(48, "ffn_up_exps", &[2048, 768, 128])
        .in_blocks(48, "ffn_down_exps", &[768, 2048, 128])
}

#[test]
fn a_plain_transformer_needs_what_llama_cpp_says() {
    let needs = mistral_7b().estimate(4096, |_| {}).unwrap().needs;
    assert_eq!((needs.context, needs.compute / MIB), (512 * MIB, 128));
    assert_eq!(mistral_7b().context(32768, |options| options.cache_type = TensorType::Q8_0), 2178 * MIB + MIB / 2);
    assert_eq!(mistral_7b().context(4000, |_| {}), 512 * MIB);
}

#[test]
fn a_sliding_window_keeps_the_cache_small_where_the_runtime_knows_that() {
    assert_eq!(gemma_3_270m().context(4096, |_| {}), 27 * MIB);
    for runtime in ["llama.cpp@4980", "llama-cpp-python"] {
        assert_eq!(gemma_3_270m().context(4096, |options| options.runtime = runtime.parse().unwrap()), 72 * MIB);
    }
}

#[test]
fn a_latent_cache_has_no_values() {
    let kimi = transformer("deepseek2", 61, 7168, 64, 1)
        .key("attention.key_length", 576u32)
        .key("attention.value_length", 512u32)
        .key("attention.key_length_mla", 192u32);
    assert_eq!(kimi.context(4096, |_| {}), 274 * MIB + MIB / 2);
}

#[test]
fn recurrent_state_grows_with_conversations_and_not_with_the_context() {
    let mamba = transformer("mamba", 48, 2048, 0, 0)
        .key("ssm.conv_kernel", 4u32)
        .key("ssm.inner_size", 4096u32)
        .key("ssm.state_size", 16u32);
    assert_eq!([4096, 1 << 20].map(|context| mamba.context(context, |_| {})), [57 * MIB / 4; 2]);
    assert_eq!(mamba.context(4096, |options| options.sequences = 4), 57 * MIB);
}

#[test]
fn the_largest_context_fits_and_the_next_does_not() {
    let fit = |context| mistral_7b().estimate(context, |options| options.gpu = Some(8 * GIB)).unwrap().fit.unwrap();
    let largest = fit(32768).largest_context.unwrap();
    assert_eq!((fit(largest).fits, fit(largest + 256).fits), (true, false));
    assert_eq!(fit(largest).flags, format!("-c {largest} -ngl 33"));
    let partly = fit(32768);
    assert!((1..33).contains(&partly.gpu_layers) && partly.on_gpu <= 7 * GIB, "{partly:?}");

    let mut options = MemoryOptions::default();
    options.gpu = Some(8 * GIB);
    assert_eq!(memory::estimate(&mistral_7b().model(), &options).unwrap().context_length, largest);
}

#[test]
fn experts_leave_the_gpu_before_layers_do() {
    let fit = |gpu| with_experts().estimate(32768, |options| options.gpu = Some(gpu)).unwrap().fit.unwrap();
    let roomy = fit(8 * GIB);
    assert_eq!(roomy.flags, format!("-c 32768 -ngl 49 --n-cpu-moe {}", roomy.cpu_expert_layers));
    let experts_of_one_block = 2 * TensorType::Q8_0.size_of(&[2048, 768, 128]).unwrap();
    assert!((7 * GIB - experts_of_one_block..=7 * GIB).contains(&roomy.on_gpu));
    let tight = fit(2 * GIB);
    assert!(tight.gpu_layers < 49 && tight.cpu_expert_layers == 48, "{tight:?}");
    assert_eq!(fit(GIB).on_gpu, 0);
}

#[test]
fn companions_are_added() {
    let projector = Sketch::new("clip", &[("vision.image_size", 896), ("vision.patch_size", 14)])
        .key("vision.embedding_length", 1152u32)
        .tensor("v.blk.0.ffn_up.weight", &[1152, 4304], TensorType::F16);
    let companions = vec![projector.model(), gemma_3_270m().model()];
    let estimate = mistral_7b().estimate(4096, |options| options.companions = companions).unwrap();
    assert_eq!(estimate.parts[1].needs.weights, 1152 * 4304 * 2);
    assert_eq!(estimate.needs.context, (512 + 27) * MIB);
    assert_eq!(estimate.needs.total(), estimate.parts.iter().map(|part| part.needs.total()).sum::<u64>());
    assert!(projector.estimate(4096, |_| {}).unwrap_err().to_string().contains("name its model along with it"));
}

#[test]
fn what_is_not_known_is_not_guessed() {
    let why = |sketch: Sketch, ty| sketch.estimate(4096, |options| options.cache_type = ty).unwrap_err().to_string();
    assert!(why(transformer("novel", 2, 64, 2, 2), TensorType::F16).contains("the architecture novel"));
    assert!(why(Sketch::new("llama", &[]), TensorType::F16).contains("llama.block_count"));
    assert!(why(transformer("phi2", 32, 2560, 32, 32), TensorType::Q8_0).contains("80 values"));
}

#[test]
fn no_size_in_a_file_causes_a_panic() {
    let keys = "attention.head_count attention.head_count_kv attention.key_length attention.value_length block_count \
        attention.key_length_mla attention.sliding_window attention.sliding_window_pattern attention.compress_ratios \
        attention.indexer.key_length attention.indexer.top_k attention.indexer.kpool attention.relative_extent \
        embedding_length nextn_predict_layers ssm.inner_size ssm.state_size ssm.group_count ssm.conv_kernel num_loops \
        kda.head_dim hyper_connection.count loop.start loop.end loop.count full_attention_interval n_deepstack_layers";
    let mut random = 1u32;
    for &architecture in ggufix_profile::Profile::newest().architectures() {
        let mut sketch = transformer(architecture, 4, 64, 2, 2);
        for key in keys.split_whitespace() {
            random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            sketch = sketch.key(key, [0, 1, 4, u32::MAX][random as usize >> 30]);
        }
        let estimate = sketch.estimate(1 << 30, |options| options.sequences = 256);
        assert_eq!(estimate.is_ok(), !["clip", "gptj"].contains(&architecture), "{architecture}");
    }
}
