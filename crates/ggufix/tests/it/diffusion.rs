//! Diffusion models and text encoders, for ComfyUI, stable-diffusion.cpp and diffusers.

use ggufix::format::{Array, Strings, TensorType, Value};
use ggufix::{Edit, Runtime, Severity, Source, Verdict};
use ggufix_testkit::{Case, Gguf, TOKENS, assert_same, noise};

const ARCHITECTURE: &str = "general.architecture";
const PREFIX: &str = "model.diffusion_model.";
const KERNEL: &str = "patch_embedding.weight";
const F32: TensorType = TensorType::F32;
const BF16: TensorType = TensorType::BF16;
const Q8_0: TensorType = TensorType::Q8_0;

fn case(model: &Gguf, runtimes: &[Runtime]) -> Case {
    Case::of(model).runtimes(runtimes)
}

fn verdicts(model: &Gguf) -> Vec<Verdict> {
    Case::of(model).check().verdicts.into_iter().map(|(_, verdict)| verdict).collect()
}

fn with_matrices(names: &[&str]) -> Gguf {
    names.iter().fold(Gguf::default(), |model, name| model.tensor(name, &[32, 32], F32))
}

/// Adds a weight and a bias for each layer.
pub fn with_layers(mut model: Gguf, layers: &[&str]) -> Gguf {
    for layer in layers {
        model = model.tensor(&format!("{layer}.weight"), &[32, 32], F32).tensor(&format!("{layer}.bias"), &[32], F32);
    }
    model
}

fn decoded(mut model: Gguf, names: &[&str]) -> Gguf {
    for name in names {
        let entry = model.header.tensors[model.position(name).unwrap()].clone();
        let mut values = vec![0.0; entry.dims.iter().product::<u64>() as usize];
        ggufix_quant::decode(entry.ty, &model.data_of(name), &mut values).unwrap();
        model = model.tensor_of(name, &entry.dims, F32, values.iter().flat_map(|value| value.to_le_bytes()).collect());
    }
    model
}

fn reshaped(mut model: Gguf, name: &str, dims: &[u64]) -> Gguf {
    let at = model.position(name).unwrap();
    model.header.tensors[at].dims = dims.into();
    model
}

fn prefixed(mut model: Gguf) -> Gguf {
    model.header.tensors.iter_mut().for_each(|tensor| tensor.name = format!("{PREFIX}{}", tensor.name).into());
    model
}

fn shape_key(model: Gguf, tensor: &str, outermost_first: &[i32]) -> Gguf {
    model.key(&format!("comfy.gguf.orig_shape.{tensor}"), Array::from_iter(outermost_first.iter().copied()))
}

fn tagged(model: Gguf) -> Gguf {
    model.key("general.tags", Strings::from_iter(["video"]))
}

/// As stable-diffusion.cpp's converter writes it: no keys, and quantized norms.
fn qwen_image() -> Gguf {
    let time =
        ["time_text_embed.timestep_embedder.linear_1.weight", "time_text_embed.timestep_embedder.linear_2.weight"];
    let ends = ["txt_in.in_layer.weight", "txt_in.out_layer.weight", "norm_out.linear.weight", "proj_out.weight"];
    with_matrices(&[&time[..], &ends, &["modulation.1.weight"]].concat())
        .tensor("img_in.weight", &[64, 128], Q8_0)
        .tensor("txt_in.text_norm.weight", &[64], BF16)
        .tensor("transformer_blocks.0.attn.to_q.weight", &[128, 128], Q8_0)
        .tensor("transformer_blocks.0.attn.norm_q.weight", &[128], Q8_0)
}

const NORMS: [&str; 2] = ["txt_in.text_norm.weight", "transformer_blocks.0.attn.norm_q.weight"];

fn wan() -> Gguf {
    let layers = ["text_embedding.0", "text_embedding.2", "time_embedding.0", "time_embedding.2", "time_projection.1"];
    with_layers(with_layers(Gguf::default(), &layers), &["head.head"])
        .key(ARCHITECTURE, "wan")
        .tensor("blocks.0.self_attn.norm_q.weight", &[32], F32)
        .tensor("head.modulation", &[32, 2, 1], F32)
        .tensor("blocks.0.modulation", &[32, 6, 1], F32)
        .tensor("patch_embedding.bias", &[32], F32)
        .tensor(KERNEL, &[2, 2, 1, 16, 32], F32)
}

fn folded_wan() -> Gguf {
    reshaped(wan(), KERNEL, &[2, 2, 1, 512])
}

fn sdxl() -> Gguf {
    with_matrices(&["label_emb.0.0.weight"]).key(ARCHITECTURE, "sdxl")
}

#[test]
fn quantized_norms_are_decoded_and_only_comfyui_gets_a_key() {
    let plain = decoded(qwen_image(), &NORMS);
    case(&qwen_image(), &[Runtime::DIFFUSERS]).pinned().repairs("quantized-norm", "136 bytes", &plain);
    case(&plain, &[Runtime::COMFYUI]).pin("diffusion-architecture");
    let labelled = plain.key(ARCHITECTURE, "qwen_image");
    for runtimes in [&[Runtime::COMFYUI][..], &[]] {
        assert_eq!(case(&qwen_image(), runtimes).faults(), ["quantized-norm", "diffusion-architecture"]);
        assert_same(&case(&qwen_image(), runtimes).fixed(false).unwrap(), &labelled);
    }
    assert!(case(&qwen_image(), &[Runtime::SD_CPP]).faults().is_empty());
    assert_eq!(verdicts(&labelled), [Verdict::Runs, Verdict::Unknown, Verdict::Runs]);
}

#[test]
fn comfyui_copes_with_bf16_vectors_biases_and_layer_norms_and_diffusers_does_not() {
    let sound = decoded(qwen_image(), &NORMS).key(ARCHITECTURE, "qwen_image");
    let layer_norm = sound.clone().tensor("norm.bias", &[64], F32).tensor("norm.weight", &[64], Q8_0);
    let bias = sound.clone().tensor("img_in.bias", &[128], Q8_0);
    for (model, name) in
        [(sound.tensor(NORMS[0], &[64], BF16), NORMS[0]), (bias, "img_in.bias"), (layer_norm, "norm.weight")]
    {
        assert_eq!(case(&model, &[Runtime::COMFYUI]).finds("quantized-norm", name).severity, Severity::Note);
        case(&model, &[Runtime::DIFFUSERS]).repairs("quantized-norm", name, &decoded(model.clone(), &[name]));
    }
}

#[test]
fn every_family_is_recognised_with_and_without_a_prefix() {
    const FLUX: &str = "double_blocks.0.img_attn.proj.weight";
    const LUMINA: &str = "context_refiner.0.attention.qkv.weight";
    let families: [(&str, &str, &[&str]); 20] = [
        ("Anima", "cosmos", &["blocks.0.mlp.layer1.weight", "llm_adapter.blocks.0.cross_attn.q_proj.weight"]),
        ("LTX 2", "ltxv", &["audio_patchify_proj.weight", "patchify_proj.weight"]),
        ("Flux", "flux", &[FLUX]),
        ("Flux 2", "flux", &[FLUX, "double_stream_modulation_img.lin.weight"]),
        ("Chroma", "flux", &[FLUX, "distilled_guidance_layer.layers.0.in_layer.weight"]),
        ("SD1", "sd1", &["input_blocks.0.0.weight"]),
        ("SDXL", "sdxl", &["input_blocks.0.0.weight", "label_emb.0.0.weight"]),
        ("SD3", "sd3", &["joint_blocks.0.x_block.attn.qkv.weight"]),
        ("SD3", "sd3", &["transformer_blocks.0.attn.add_q_proj.weight", "pos_embed.proj.weight"]),
        ("AuraFlow", "aura", &["double_layers.0.attn.w1q.weight"]),
        (
            "HiDream",
            "hidream",
            &["caption_projection.0.linear.weight", "double_stream_blocks.0.block.ff_i.shared_experts.w3.weight"],
        ),
        ("Cosmos", "cosmos", &["blocks.0.mlp.layer1.weight", "blocks.0.adaln_modulation_cross_attn.1.weight"]),
        ("LTX", "ltxv", &["adaln_single.emb.timestep_embedder.linear_2.weight", "patchify_proj.weight"]),
        ("Hunyuan Video", "hyvid", &[FLUX, "txt_in.individual_token_refiner.blocks.0.adaLN_modulation.1.weight"]),
        ("Hunyuan Video 1.5", "hyvid", &[FLUX, "byt5_in.fc1.weight", "vision_in.proj.0.weight"]),
        ("Wan", "wan", &["head.modulation"]),
        ("Lumina 2", "lumina2", &["cap_embedder.1.weight", LUMINA]),
        ("Z-Image", "lumina2", &["cap_embedder.1.weight", LUMINA, "cap_pad_token"]),
        ("Qwen-Image", "qwen_image", &["transformer_blocks.0.img_mod.1.weight"]),
        ("Qwen-Image 2.1", "qwen_image", &["txt_in.text_norm.weight"]),
    ];
    for (family, architecture, names) in families {
        for model in [with_matrices(names), prefixed(with_matrices(names))] {
            let case = case(&model.key(ARCHITECTURE, "unlisted"), &[Runtime::COMFYUI]);
            assert_eq!(case.open().overview().family, Some(family));
            assert_eq!(case.fixed(false).unwrap().header.get(ARCHITECTURE), Some(&architecture.into()), "{family}");
        }
    }
}

#[test]
fn an_architecture_is_an_error_only_where_comfyui_refuses_it() {
    let qwen = decoded(qwen_image(), &NORMS);
    let labelled = qwen.clone().key(ARCHITECTURE, "qwen_image");
    for (value, says) in
        [("pig".into(), "Unknown model"), ("qwen_image21".into(), "Unexpected"), (Value::U32(1), "Bad type")]
    {
        case(&qwen.clone().key(ARCHITECTURE, value), &[Runtime::COMFYUI]).repairs(
            "diffusion-architecture",
            says,
            &labelled,
        );
    }
    assert!(Case::of(&qwen.key(ARCHITECTURE, "flux")).faults().is_empty());
    for detected in [wan().without(ARCHITECTURE), wan().key(ARCHITECTURE, "pig")] {
        assert_eq!(Case::of(&detected).finds("diffusion-architecture", "Wan").severity, Severity::Note);
    }
    let unknown = prefixed(with_matrices(&["novel.weight"]));
    assert!(Case::of(&unknown).faults().is_empty());
    assert_eq!(verdicts(&unknown), [Verdict::Unknown; 3]);
}

#[test]
fn parameters_and_convolutions_are_decoded_for_the_runtimes_that_cannot() {
    let ltx = with_matrices(&["adaln_single.emb.timestep_embedder.linear_2.weight"])
        .key(ARCHITECTURE, "ltxv")
        .tensor("patchify_proj.weight", &[32, 32], BF16)
        .tensor("scale_shift_table", &[32, 2], Q8_0);
    Case::of(&ltx).pinned().repairs("undecoded-tensor", "Q8_0 [32, 2]", &decoded(ltx.clone(), &["scale_shift_table"]));

    let kernel = wan().tensor(KERNEL, &[2, 2, 1, 16, 32], BF16);
    case(&kernel, &[Runtime::COMFYUI]).repairs("undecoded-tensor", KERNEL, &decoded(kernel.clone(), &[KERNEL]));

    let convolution = sdxl().tensor("out.2.weight", &[3, 3, 8, 4], BF16);
    assert!(case(&convolution, &[Runtime::COMFYUI, Runtime::SD_CPP]).faults().is_empty());
    case(&convolution, &[Runtime::DIFFUSERS]).repairs(
        "undecoded-tensor",
        "out.2",
        &decoded(convolution.clone(), &["out.2.weight"]),
    );

    // diffusers keeps Wan's modulations in FP32, and so decodes them.
    let modulation = wan().tensor("blocks.0.modulation", &[32, 6, 1], Q8_0);
    assert_eq!(verdicts(&modulation), [Verdict::Fails, Verdict::Runs, Verdict::Runs]);
}

#[test]
fn dropped_dimensions_come_back() {
    let flat = reshaped(reshaped(wan(), "head.modulation", &[32, 2]), "blocks.0.modulation", &[32, 6]);
    Case::of(&flat).pinned().repairs("dropped-dimension", "torch.Size([1, 2, 32])", &wan());
    assert_eq!(verdicts(&flat), [Verdict::Fails, Verdict::Runs, Verdict::Fails]);

    // Either repair alone leaves a padding token unusable.
    let z_image =
        with_matrices(&["x_embedder.weight"]).key(ARCHITECTURE, "lumina2").tensor("cap_pad_token", &[32], BF16);
    let expected = reshaped(decoded(z_image.clone(), &["cap_pad_token"]), "cap_pad_token", &[32, 1]);
    assert_same(&case(&z_image, &[Runtime::COMFYUI]).fixed(false).unwrap(), &expected);
}

#[test]
fn rows_of_256_are_undone_for_runtimes_that_read_no_keys() {
    let stored = sdxl().tensor("fits.weight", &[256, 2], Q8_0).tensor("conv.weight", &[256, 9], Q8_0);
    let keyed = shape_key(shape_key(stored.clone(), "fits.weight", &[8, 64]), "conv.weight", &[16, 16, 3, 3]);
    assert!(case(&keyed, &[Runtime::COMFYUI]).faults().is_empty());
    let expected =
        reshaped(reshaped(decoded(stored, &["conv.weight"]), "conv.weight", &[3, 3, 16, 16]), "fits.weight", &[64, 8]);
    case(&keyed, &[]).pin("reshaped-tensor");
    for runtimes in [&[Runtime::SD_CPP][..], &[Runtime::DIFFUSERS], &[]] {
        case(&keyed, runtimes).repairs("reshaped-tensor", "really [64, 8]", &expected);
    }
}

#[test]
fn shape_keys_get_their_type_and_follow_their_tensor() {
    const KEY: &str = "comfy.gguf.orig_shape.a.weight";
    let stored = sdxl().tensor("a.weight", &[256, 2], Q8_0);
    let sound = shape_key(stored.clone(), "a.weight", &[8, 64]);
    case(&stored.clone().key(KEY, Array::from_iter([8u32, 64])), &[Runtime::COMFYUI]).pinned().repairs(
        "shape-key",
        "Bad original",
        &sound,
    );
    case(&shape_key(stored.clone(), "a.weight", &[9, 64]), &[Runtime::COMFYUI]).guesses(
        "shape-key",
        "[9, 64]",
        &stored,
    );
    let followed = shape_key(prefixed(stored), &format!("{PREFIX}a.weight"), &[8, 64]);
    case(&prefixed(sound.clone()), &[Runtime::COMFYUI]).repairs("shape-key", KEY, &followed);

    let mut model = Case::of(&sound).open();
    model.apply(&Edit::RenameTensors([("a.weight".into(), "b.weight".into())].into())).unwrap();
    assert_eq!((model.get(KEY), model.get("comfy.gguf.orig_shape.b.weight")), (None, sound.header.get(KEY)));
}

#[test]
fn a_folded_kernel_gets_the_form_that_the_runtimes_share() {
    let keyed = shape_key(folded_wan(), KERNEL, &[32, 16, 1, 2, 2]);
    for runtimes in [&[Runtime::COMFYUI][..], &[Runtime::DIFFUSERS], &[]] {
        case(&folded_wan(), runtimes).repairs("folded-convolution", "[2, 2, 1, 16, 32]", &wan());
    }
    case(&folded_wan().without("patch_embedding.bias"), &[Runtime::COMFYUI]).pin("folded-convolution");
    case(&folded_wan(), &[Runtime::COMFYUI, Runtime::SD_CPP]).repairs("folded-convolution", KERNEL, &keyed);
    case(&tagged(folded_wan()), &[Runtime::COMFYUI]).repairs("folded-convolution", KERNEL, &tagged(keyed.clone()));
    case(&tagged(keyed.clone()), &[Runtime::DIFFUSERS]).repairs("folded-convolution", KERNEL, &tagged(wan()));
    assert_eq!(verdicts(&keyed), [Verdict::Runs, Verdict::Runs, Verdict::Fails]);
    Case::of(&tagged(keyed)).guesses("folded-convolution", "choose", &wan());
}

#[test]
fn sd_cpp_reads_five_dimensions_only_without_arrays() {
    assert_eq!(verdicts(&wan()), [Verdict::Runs; 3]);
    assert_eq!(verdicts(&tagged(wan())), [Verdict::Runs, Verdict::Fails, Verdict::Runs]);
    let folded = shape_key(tagged(folded_wan()), KERNEL, &[32, 16, 1, 2, 2]);
    case(&tagged(wan()), &[Runtime::SD_CPP, Runtime::COMFYUI]).pinned().repairs(
        "fallback-reader",
        "read meta data failed",
        &folded,
    );
    Case::of(&tagged(wan())).guesses("fallback-reader", "--for comfyui --for sd.cpp", &wan());
    Case::of(&shape_key(wan(), KERNEL, &[32, 16, 1, 2, 2])).repairs("fallback-reader", "orig_shape", &wan());

    let mut gaps = tagged(folded_wan());
    gaps.data[0].extend([0; 64]);
    case(&gaps, &[Runtime::SD_CPP]).repairs("fallback-reader", "gaps", &tagged(folded_wan()));
}

fn safetensors(tensors: &[(&str, TensorType, &[u64], Vec<u8>)]) -> Vec<u8> {
    let (mut table, mut data) = (serde_json::json!({ "__metadata__": { "format": "pt" } }), Vec::<u8>::new());
    for (name, ty, shape, bytes) in tensors {
        let offsets = [data.len(), data.len() + bytes.len()];
        table[name] = serde_json::json!({ "dtype": ty.to_string(), "shape": shape, "data_offsets": offsets });
        data.extend(bytes);
    }
    let table = table.to_string().into_bytes();
    [(table.len() as u64).to_le_bytes().to_vec(), table, data].concat()
}

#[test]
fn a_kernel_that_was_left_out_comes_from_the_models_own_safetensors() {
    let (lacking, shape) = (wan().without(KERNEL), &[32, 16, 1, 2, 2][..]);
    let with_source = |bytes: Vec<u8>| Case::of(&lacking).source(&[("model.safetensors", bytes)]);
    Case::of(&lacking).pinned().declines("missing-convolution", "--source");

    let kernel = (KERNEL, F32, shape, wan().data_of(KERNEL));
    with_source(safetensors(std::slice::from_ref(&kernel))).repairs("missing-convolution", "left out", &wan());
    let half = wan().tensor(KERNEL, &[2, 2, 1, 16, 32], BF16);
    let bias = ("patch_embedding.bias", F32, &[32][..], wan().data_of("patch_embedding.bias"));
    let original = safetensors(&[bias, (&format!("{PREFIX}{KERNEL}"), BF16, shape, half.data_of(KERNEL))]);
    with_source(original.clone()).repairs("missing-convolution", "left out", &decoded(half, &[KERNEL]));

    with_source(original[..original.len() - 1].into()).declines("missing-convolution", "cut off");
    let other_bias = ("patch_embedding.bias", F32, &[32][..], noise("another", &[32], F32));
    with_source(safetensors(&[kernel, other_bias])).declines("missing-convolution", "another model");
    with_source(safetensors(&[(KERNEL, F32, &[16, 32, 1, 2, 2], wan().data_of(KERNEL))]))
        .declines("missing-convolution", "32 wide");
}

#[test]
fn a_damaged_safetensors_file_is_named_but_only_when_it_is_needed() {
    let files: [(&str, &[u8], &str); 3] = [
        ("pointer.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "git-LFS"),
        ("short.safetensors", &[200, 0, 0, 0, 0, 0, 0, 0, b'{'], "cut off"),
        ("wrong.safetensors", &[1, 0, 0, 0, 0, 0, 0, 0, b'{'], "damaged"),
    ];
    for (name, bytes, says) in files {
        let case = Case::of_files(&[(name, bytes)]);
        assert!(Source::open(&case.path).err().unwrap().to_string().contains(says), "{name}");
        assert!(Source::open(case.folder.path()).is_ok());
    }
}

#[test]
fn prefixes_are_made_uniform_and_removed_only_by_choice() {
    let stray = prefixed(wan().without(KERNEL)).tensor(KERNEL, &[2, 2, 1, 16, 32], F32);
    case(&stray, &[Runtime::COMFYUI]).pinned().repairs("mixed-prefix", KERNEL, &prefixed(wan()));
    let whole = prefixed(sdxl()).tensor("first_stage_model.norm.weight", &[32], Q8_0);
    assert_eq!(Case::of(&whole).finds("mixed-prefix", "all-in-one").severity, Severity::Note);

    let qwen = with_matrices(&["transformer_blocks.0.img_mod.1.weight"]).key(ARCHITECTURE, "qwen_image");
    case(&prefixed(qwen.clone()), &[Runtime::DIFFUSERS]).pinned().repairs("diffusion-prefix", "Qwen-Image", &qwen);
    Case::of(&prefixed(qwen.clone())).guesses("diffusion-prefix", "choose", &qwen);
}

#[test]
fn an_sdxl_file_from_sd_cpp_gets_its_key_only_with_its_shapes() {
    const NAME: &str = "middle_block.1.proj_in.weight";
    let sound = sdxl().tensor(NAME, &[32, 32], TensorType::F16);
    let widened = reshaped(sound.clone(), NAME, &[1, 1, 32, 32]);
    case(&widened, &[Runtime::COMFYUI]).pinned().repairs("linear-as-convolution", NAME, &sound);
    let unlabelled = widened.without(ARCHITECTURE);
    assert!(case(&unlabelled, &[Runtime::COMFYUI, Runtime::SD_CPP]).faults().is_empty());
    assert_same(&Case::of(&unlabelled).fixed(false).unwrap(), &sound);
}

#[test]
fn types_are_lacked_or_slow() {
    let with_type = |name| wan().tensor("blocks.0.ffn.0.weight", &[256, 2], TensorType::from_name(name).unwrap());
    case(&with_type("IQ2_XS"), &[Runtime::DIFFUSERS]).pinned().declines("image-tensor-type", "cannot decode IQ2_XS");
    assert_eq!(
        case(&with_type("IQ2_XS"), &[Runtime::COMFYUI]).finds("image-tensor-type", "slowly").severity,
        Severity::Note
    );
    assert_eq!(verdicts(&with_type("Q4_K")), [Verdict::Runs; 3]);
    assert_eq!(verdicts(&with_type("Q1_0")), [Verdict::Fails, Verdict::Runs, Verdict::Fails]);
}

#[test]
fn shards_are_merged() {
    let shards = wan().shards(9);
    let files: Vec<_> = (1..).zip(&shards).map(|(no, it)| (format!("m-0000{no}-of-00002.gguf"), it.bytes())).collect();
    Case::of_files(&files).pinned().repairs("unread-shards", "2 shards", &wan());
}

#[test]
fn a_sound_file_in_the_wrong_place_is_told_where_to_go() {
    case(&folded_wan(), &[Runtime::LLAMA_CPP]).pinned().declines("wrong-loader", "diffusion model");
    case(&folded_wan(), &[Runtime::SD_CPP]).finds("wrong-loader", "--diffusion-model");
    case(&Gguf::sound(), &[Runtime::SD_CPP]).finds("wrong-loader", "--llm");
    case(&Gguf::sound(), &[Runtime::DIFFUSERS]).finds("wrong-loader", "transformers");
    case(&encoder("t5encoder"), &[Runtime::COMFYUI]).finds("wrong-loader", "CLIPLoader");
    Case::of_files(&[("wan.bin", wan().bytes())]).runtimes(&[Runtime::DIFFUSERS]).finds("wrong-loader", "end in .gguf");
}

fn encoder(architecture: &str) -> Gguf {
    with_matrices(&["token_embd.weight"]).key(ARCHITECTURE, architecture)
}

#[test]
fn comfyui_takes_only_some_text_encoders() {
    case(&with_matrices(&["shared.weight"]), &[Runtime::COMFYUI])
        .pinned()
        .declines("text-encoder", "incompatible with llama.cpp");
    case(&encoder("qwen2"), &[Runtime::COMFYUI]).declines("text-encoder", "qwen2");
    case(&encoder("gemma3"), &[Runtime::COMFYUI]).declines("text-encoder", "forks");
    case(&Gguf::sound(), &[Runtime::COMFYUI]).declines("text-encoder", "1 KV heads");
    assert!(case(&with_matrices(&["shared.weight"]), &[Runtime::SD_CPP]).faults().is_empty());
}

#[test]
fn mistrals_tokenizer_keys_come_from_the_source() {
    let heads = encoder("llama").key("llama.attention.head_count", 32u32).key("llama.attention.head_count_kv", 8u32);
    let lacking = heads.key(TOKENS, Strings::from_iter(["a", "b"]));
    let whole =
        lacking.clone().key("tokenizer.ggml.model", "gpt2").key("tokenizer.ggml.token_type", Array::from_iter([1, 1]));
    // The embedding has 671 million weights, which a sparse file holds at no cost.
    let case = Case::of_bytes(&lacking.bytes_with(|header| header.tensors[0].dims = vec![5120, 131072]));
    let file = std::fs::File::options().append(true).open(&case.path).unwrap();
    file.set_len(file.metadata().unwrap().len() + (5120 * 131072 - 32 * 32) * 4).unwrap();
    let case = case.runtimes(&[Runtime::COMFYUI]);
    assert!(case.finds("text-encoder", "token_type").repair.is_none());
    let repair = case.source(&[("whole.gguf", whole.bytes())]).finds("text-encoder", "Mistral").repair.unwrap();
    assert_eq!(repair.edits[0], Edit::set_key("tokenizer.ggml.model", "gpt2"));
}

#[test]
fn the_projector_of_an_encoder_needs_a_matching_name() {
    let folder = |encoder_name, projector| {
        Case::of_files(&[(encoder_name, encoder("qwen2vl").bytes()), (projector, vec![])]).runtimes(&[Runtime::COMFYUI])
    };
    folder("Qwen-7B-UD-Q4_K_XL.gguf", "other.gguf").pinned().declines("encoder-projector", "missing");
    folder("Qwen-7B-UD-Q4_K_XL.gguf", "mmproj-F16.gguf").declines("encoder-projector", "mmproj-Qwen-7B.gguf");
    folder("Qwen-7B-F16.gguf", "Qwen-7B-mmproj.gguf").declines("encoder-projector", "mmproj-Qwen-7B-F16.gguf");
    assert!(folder("Qwen-7B-Q8_0.gguf", "qwen-7b-MMPROJ-BF16.gguf").faults().is_empty());
}
