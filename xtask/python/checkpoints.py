"""Small random checkpoints of the families that Ollama converts, laid out as the published ones are."""

import json
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

VOCABULARY = 320
TEXT = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
}
VISION = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
# Each token uses all of them, because rounding may tip a choice among experts, on some processors and not on others.
EXPERTS = 4
CLIP_MEAN = [0.48145466, 0.4578275, 0.40821073]
CLIP_DEVIATION = [0.26862954, 0.26130258, 0.27577711]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]


@dataclass
class Checkpoint:
    model: Any
    # The side of a square image that llama.cpp does not resize, and the embeddings of such an image.
    side: int = 0
    see: Callable[[Any], Any] | None = None
    hear: Callable[[Any], Any] | None = None


def save(model: Any, folder: Path, top: dict[str, Any] | None = None, text: dict[str, Any] | None = None) -> Any:
    """Saves it with random weights. `top` and `text` are fields of the published config.json that Ollama reads."""
    for name, weight in model.named_parameters():
        mean = float(weight.mean().round()) if weight.ndim == 1 and "norm" in name else 0.0
        # Through BF16, every weight is exact in both of the 16-bit types that Ollama writes.
        weight.copy_(weight.normal_(mean, 0.15).bfloat16())
    model.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_text()) | (top or {})
    config.get("text_config", config).update(text or {})
    (folder / "config.json").write_text(json.dumps(config))
    return model.eval()


def rewrite(folder: Path, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    path = folder / "model.safetensors"
    save_file({name: weight.clone() for name, weight in change(load_file(path)).items()}, path)


def write_bpe(folder: Path, special: list[str], letters: list[str] | None = None, space: str = "Ġ") -> None:
    merges = [[space, "t"], ["h", "e"], [f"{space}t", "he"]]
    special = ["<pad>", "<eos>", "<bos>", *special]
    tokens = [*special, *(letters or sorted(ByteLevel.alphabet())), *map("".join, merges)]
    added = [{"id": at, "content": token, "special": True} for at, token in enumerate(special)]
    model = {"type": "BPE", "vocab": {token: at for at, token in enumerate(tokens)}, "merges": merges}
    (folder / "tokenizer.json").write_text(json.dumps({"added_tokens": added, "model": model}))
    roles = {"pad_token": "<pad>", "eos_token": "<eos>", "bos_token": "<bos>", "add_bos_token": True}
    (folder / "tokenizer_config.json").write_text(json.dumps(roles))


def write_sentencepiece(folder: Path) -> None:
    """As Gemma 3's: as many pieces as the embedding has rows, and then one added token."""
    normal, unknown, control, byte = 1, 2, 3, 6
    pieces = [("<pad>", control), ("<eos>", control), ("<bos>", control), ("<unk>", unknown)]
    pieces += [(text, byte) for text in BYTES] + [
        (text, normal) for text in ["▁", "<start_of_image>", "<end_of_image>"]
    ]
    pieces += [(f"w{at}", normal) for at in range(len(pieces), VOCABULARY)]
    proto = b""
    for at, (text, kind) in enumerate(pieces):
        piece = bytes([0x0A, len(text.encode())]) + text.encode() + struct.pack("<BfBB", 0x15, -at, 0x18, kind)
        proto += bytes([0x0A, len(piece)]) + piece
    (folder / "tokenizer.model").write_bytes(proto)
    (folder / "added_tokens.json").write_text(json.dumps({"<image_soft_token>": VOCABULARY}))
    write_bpe(folder, [])
    added = json.loads((folder / "tokenizer.json").read_text())["added_tokens"]
    (folder / "tokenizer.json").write_text(json.dumps({"added_tokens": added}))


def pixels(image: Any, mean: list[float], deviation: list[float]) -> Any:
    return ((image / 255 - torch.tensor(mean)) / torch.tensor(deviation)).permute(2, 0, 1)[None]


def qwen_vl_pixels(image: Any, mean: list[float], deviation: list[float], patch: int) -> Any:
    """Patches go in groups of two by two, and a still image is two equal frames."""
    groups = len(image) // (2 * patch)
    grouped = pixels(image, mean, deviation).reshape(3, groups, 2, patch, groups, 2, patch)
    patches = grouped.permute(1, 4, 2, 5, 0, 3, 6).reshape(-1, 3, 1, patch * patch)
    return patches.expand(-1, -1, 2, -1).flatten(1)


def gemma3_text(**more: Any) -> dict[str, Any]:
    return {**TEXT, "num_hidden_layers": 6, "query_pre_attn_scalar": 32, "sliding_window": 8, **more}


def gemma3(folder: Path) -> Checkpoint:
    text = gemma3_text(rope_scaling={"rope_type": "linear", "factor": 8.0})
    vision = {**VISION, "image_size": 112, "patch_size": 14, "vision_use_head": False}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    # Ollama knows the heads of the published sizes, and looks here for those of any other.
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    model = save(transformers.Gemma3ForConditionalGeneration(config), folder, heads)
    tower = "vision_tower.vision_model."
    rewrite(
        folder,
        lambda all: {
            name.replace(tower, "vision_tower.").replace("vision_tower.", tower): it for name, it in all.items()
        },
    )
    write_sentencepiece(folder)
    return Checkpoint(model, 112, lambda image: model.get_image_features(pixels(image, [0.5], [0.5])).pooler_output)


def gemma3_without_vision(folder: Path) -> Checkpoint:
    config = transformers.Gemma3TextConfig(**gemma3_text(rope_local_base_freq=500.0, max_position_embeddings=32768))
    model = save(transformers.Gemma3ForCausalLM(config), folder, {"rope_local_base_freq": 500.0})
    write_sentencepiece(folder)
    return Checkpoint(model)


def gemma3n(folder: Path) -> Checkpoint:
    # llama.cpp has these sizes built in. The last tokens have no row in the second embedding.
    fixed = {"num_hidden_layers": 25, "num_kv_shared_layers": 5, "hidden_size_per_layer_input": 256, "laurel_rank": 64}
    text = TEXT | fixed | {"vocab_size": VOCABULARY + 8, "vocab_size_per_layer_input": VOCABULARY, "sliding_window": 8}
    model = transformers.Gemma3nForCausalLM(transformers.Gemma3nTextConfig(**text))
    # Its attention is not scaled down. With norms near 1, so many random blocks would blow up every rounding error.
    for name, weight in model.named_parameters():
        if name.endswith(("q_norm.weight", "post_feedforward_layernorm.weight", "post_laurel_norm.weight")):
            weight.zero_()
    model = save(model, folder, {"rope_theta": 1e6, "rope_local_base_freq": 1e4, "intermediate_size": 96})
    config = {"architectures": ["Gemma3nForConditionalGeneration"]}
    config_path = folder / "config.json"
    config_path.write_text(json.dumps(config | {"text_config": json.loads(config_path.read_text())}))

    def as_published(weights: dict[str, Any]) -> dict[str, Any]:
        """The published checkpoints have K and V even in the blocks that take them from another."""
        for block in range(20, 25):
            for name in "k_proj", "k_norm", "v_proj":
                unused = torch.zeros_like(weights[f"model.layers.0.self_attn.{name}.weight"])
                weights[f"model.layers.{block}.self_attn.{name}.weight"] = unused
        return {name.replace("model.", "model.language_model.", 1): weight for name, weight in weights.items()}

    rewrite(folder, as_published)
    write_sentencepiece(folder)
    return Checkpoint(model)


def gemma4_with(folder: Path, audio: dict[str, Any] | None, **more: Any) -> Checkpoint:
    text = {**TEXT, "num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, **more}
    text |= {"sliding_window": 8, "global_head_dim": 64, "vocab_size_per_layer_input": VOCABULARY}
    vision = {**VISION, "num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 64}
    # As published: the models that hear clip their activations, and the others standardise what they see.
    vision |= {"use_clipped_linears": bool(audio), "standardize": not audio}
    config = transformers.Gemma4Config(text_config=text, vision_config=vision, audio_config=audio)
    model = transformers.Gemma4ForConditionalGeneration(config)
    for name, buffer in model.named_buffers():
        if name.endswith(("_min", "_max")):
            buffer.clamp_(-2, 2)
        elif name.endswith(("std_bias", "std_scale")):
            buffer.copy_(buffer.normal_(1, 0.15).bfloat16())
    model = save(model, folder, text={"global_head_dim": 64})
    markers = ["<|image>", "<image|>", "<|audio>", "<audio|>", "<|channel>"]
    write_bpe(folder, markers, [*BYTES, "▁", "t", "h", "e"], "▁")

    def see(image: Any) -> Any:
        patches = (image / 255).reshape(6, 16, 6, 16, 3).transpose(1, 2).reshape(1, 36, -1)
        places = torch.cartesian_prod(torch.arange(6), torch.arange(6)).flip(1)[None]
        features = model.get_image_features(patches, places).pooler_output[0]
        # Build 9222 normalises after the last projection, where transformers and later builds do so before it.
        return torch.nn.functional.rms_norm(features, features.shape[-1:])

    def hear(sound: Any) -> Any:
        heard = transformers.Gemma4AudioFeatureExtractor()([sound.numpy()], return_tensors="pt")
        return model.model.get_audio_features(heard["input_features"], heard["input_features_mask"]).pooler_output

    return Checkpoint(model, 96, see, hear if audio else None)


def gemma4(folder: Path) -> Checkpoint:
    audio = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "output_proj_dims": 64}
    return gemma4_with(folder, audio, hidden_size_per_layer_input=32, num_kv_shared_layers=2)


def gemma4_with_experts(folder: Path) -> Checkpoint:
    experts = {"enable_moe_block": True, "num_experts": EXPERTS, "top_k_experts": EXPERTS, "moe_intermediate_size": 32}
    return gemma4_with(folder, None, hidden_size_per_layer_input=0, **experts)


def qwen35_with(folder: Path, name: str, **more: Any) -> Checkpoint:
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.5, "mrope_section": [3, 3, 2]}
    text = {**TEXT, "num_hidden_layers": 4, "rope_parameters": rope | {"mrope_interleaved": True}, **more}
    text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 4}
    text |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "out_hidden_size": 64}
    config = getattr(transformers, f"{name}Config")(
        text_config=text, vision_config=vision | {"num_position_embeddings": 16}
    )
    model = save(getattr(transformers, f"{name}ForConditionalGeneration")(config), folder)
    rewrite(folder, lambda all: all | {"mtp.fc.weight": torch.ones(64, 128), "mtp.norm.weight": torch.ones(64)})
    write_bpe(folder, ["<|vision_start|>", "<|vision_end|>"])

    def see(image: Any) -> Any:
        frames = qwen_vl_pixels(image, [0.5], [0.5], 16)
        return model.get_image_features(frames, torch.tensor([[1, 4, 4]])).pooler_output[0]

    return Checkpoint(model, 64, see)


def qwen35(folder: Path) -> Checkpoint:
    return qwen35_with(folder, "Qwen3_5")


def qwen35moe(folder: Path) -> Checkpoint:
    experts = {"num_experts": EXPERTS, "num_experts_per_tok": EXPERTS, "moe_intermediate_size": 32}
    return qwen35_with(folder, "Qwen3_5Moe", shared_expert_intermediate_size=32, **experts)


def qwen35_with_more_attention(folder: Path) -> Checkpoint:
    return qwen35_with(folder, "Qwen3_5", layer_types=["linear_attention", "full_attention"] * 2)


def gptoss(folder: Path) -> Checkpoint:
    # Ollama writes the published ids of the special tokens, whatever the vocabulary.
    sizes = {**TEXT, "vocab_size": 200_064, "num_hidden_layers": 2}
    sizes |= {"num_local_experts": EXPERTS, "num_experts_per_tok": EXPERTS}
    model = transformers.GptOssForCausalLM(transformers.GptOssConfig(**sizes, sliding_window=8))
    model = save(model, folder, {"experts_per_token": EXPERTS, "initial_context_length": 4096, "rope_theta": 150_000})

    def with_mxfp4_experts(weights: dict[str, Any]) -> dict[str, Any]:
        for name, weight in model.named_parameters():
            if name.endswith(("gate_up_proj", "down_proj")):
                experts, inputs, outputs = weights.pop(name).shape
                blocks = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
                scales = torch.randint(121, 124, blocks.shape[:-1], dtype=torch.uint8)
                weight.copy_(convert_moe_packed_tensors(blocks, scales))
                weights |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        return weights

    rewrite(folder, with_mxfp4_experts)
    write_bpe(folder, [])
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"rope_scaling": config["rope_parameters"]}))
    return Checkpoint(model)


def mistral3_with(folder: Path, rope: dict[str, Any], model_type: str) -> Checkpoint:
    text = {**TEXT, "model_type": model_type, "num_hidden_layers": 2, "max_position_embeddings": 128}
    text |= {"rope_parameters": rope | {"rope_theta": 1e6}, "sliding_window": None}
    vision = {**VISION, "model_type": "pixtral", "image_size": 224, "patch_size": 14, "hidden_act": "silu"}
    config = transformers.Mistral3Config(text_config=text, vision_config=vision, tie_word_embeddings=False)
    model = save(transformers.Mistral3ForConditionalGeneration(config), folder)
    write_bpe(folder, ["[IMG_BREAK]", "[IMG_END]"])

    def see(image: Any) -> Any:
        given = pixels(image, CLIP_MEAN, CLIP_DEVIATION)
        rows = model.get_image_features(given, torch.tensor([[56, 56]])).pooler_output[0]
        return torch.cat([rows[:2], model.get_input_embeddings().weight[3:4], rows[2:]])

    return Checkpoint(model, 56, see)


def mistral3(folder: Path) -> Checkpoint:
    return mistral3_with(folder, {"rope_type": "default"}, "mistral")


def mistral3_with_yarn(folder: Path) -> Checkpoint:
    yarn = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 8, "llama_4_scaling_beta": 0.1}
    yarn |= {"beta_fast": 32.0, "beta_slow": 1.0, "mscale": 1.0, "mscale_all_dim": 1.0}
    return mistral3_with(folder, yarn, "ministral3")


def llama4(folder: Path) -> Checkpoint:
    text = {**TEXT, "head_dim": 16, "num_hidden_layers": 4, "intermediate_size_mlp": 96, "intermediate_size": 32}
    text |= {"num_local_experts": EXPERTS, "num_experts_per_tok": EXPERTS}
    vision = {**VISION, "intermediate_size": 128, "image_size": 56, "patch_size": 14, "vision_output_dim": 48}
    vision |= {"projector_input_dim": 48, "projector_output_dim": 48}
    config = transformers.Llama4Config(text_config=text, vision_config=vision)
    model = save(transformers.Llama4ForConditionalGeneration(config), folder, text={"rope_theta": 5e5})
    write_bpe(folder, ["<|image_start|>", "<|image_end|>"])

    def see(image: Any) -> Any:
        rows = model.multi_modal_projector(model.vision_model(pixels(image, [0.5], [0.5])).last_hidden_state)
        # llama.cpp gives the embeddings column by column, whoever converted the file.
        return rows.reshape(2, 2, -1).transpose(0, 1)

    return Checkpoint(model, 56, see)


def lfm2(folder: Path) -> Checkpoint:
    sizes = {name: size for name, size in TEXT.items() if name != "head_dim"}
    layers = {"num_hidden_layers": 3, "layer_types": ["conv", "full_attention", "conv"], "block_multiple_of": 32}
    model = save(transformers.Lfm2ForCausalLM(transformers.Lfm2Config(**sizes, **layers)), folder)
    write_bpe(folder, [])
    return Checkpoint(model)


def qwen25vl(folder: Path) -> Checkpoint:
    sizes = {name: size for name, size in TEXT.items() if name != "head_dim"} | {"num_hidden_layers": 2}
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [2, 3, 3]}
    # As many blocks as the published encoders have. The image is larger than their windows of 112 pixels.
    vision = {"depth": 32, "hidden_size": 32, "intermediate_size": 48, "num_heads": 2, "out_hidden_size": 64}
    config = transformers.Qwen2_5_VLConfig(text_config=sizes | {"rope_parameters": rope}, vision_config=vision)
    top = sizes | {"rope_theta": 1e6, "rope_scaling": {"type": "mrope", "mrope_section": [2, 3, 3]}}
    top |= {"rms_norm_eps": config.text_config.rms_norm_eps, "max_position_embeddings": 128}
    model = save(transformers.Qwen2_5_VLForConditionalGeneration(config), folder, top)
    write_bpe(folder, ["<|vision_start|>", "<|vision_end|>"])

    def see(image: Any) -> Any:
        frames = qwen_vl_pixels(image, CLIP_MEAN, CLIP_DEVIATION, 14)
        return model.get_image_features(frames, torch.tensor([[1, 12, 12]])).pooler_output[0]

    return Checkpoint(model, 168, see)


def qwen3vl_with(folder: Path, name: str, **more: Any) -> Checkpoint:
    # Ollama assumes the published sections, which need heads of 128.
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_section": [24, 20, 20], "mrope_interleaved": True}
    text = {**TEXT, "head_dim": 128, "num_hidden_layers": 3, "rope_parameters": rope, **more}
    vision: dict[str, Any] = {
        "depth": 4,
        "hidden_size": 32,
        "intermediate_size": 48,
        "num_heads": 2,
        "out_hidden_size": 64,
    }
    vision |= {"num_position_embeddings": 16, "deepstack_visual_indexes": [1, 3]}
    config = getattr(transformers, f"{name}Config")(text_config=text, vision_config=vision)
    model = getattr(transformers, f"{name}ForConditionalGeneration")(config)
    model = save(model, folder, text={"rope_theta": 5e6, **more})
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    write_bpe(folder, ["<|vision_start|>", "<|vision_end|>"])

    def see(image: Any) -> Any:
        seen = model.get_image_features(qwen_vl_pixels(image, [0.5], [0.5], 16), torch.tensor([[1, 4, 4]]))
        return torch.cat([seen.pooler_output[0], *(layer[0] for layer in seen.deepstack_features)], dim=-1)

    return Checkpoint(model, 64, see)


def qwen3vl(folder: Path) -> Checkpoint:
    return qwen3vl_with(folder, "Qwen3VL")


def qwen3vlmoe(folder: Path) -> Checkpoint:
    experts = {"num_experts": EXPERTS, "num_experts_per_tok": EXPERTS, "moe_intermediate_size": 48}
    checkpoint = qwen3vl_with(folder, "Qwen3VLMoe", **experts)

    def as_published(name: str, weight: Any) -> Any:
        """The published checkpoints hold the matrices of the experts transposed."""
        return weight.transpose(1, 2).contiguous() if ".experts." in name else weight

    rewrite(folder, lambda weights: {name: as_published(name, weight) for name, weight in weights.items()})
    return checkpoint


def olmo3(folder: Path) -> Checkpoint:
    sizes = {name: size for name, size in TEXT.items() if name != "head_dim"}
    # As published: YaRN in the blocks with full attention, and its usual factor spelled out.
    yarn = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 8192}
    yarn |= {"attention_factor": 1.2079441541679836, "beta_fast": 32, "beta_slow": 1}
    published = {"rope_theta": 5e5, "rope_scaling": yarn}
    config = transformers.Olmo3Config(
        **sizes, **published, num_hidden_layers=4, sliding_window=8, max_position_embeddings=65536, eos_token_id=1
    )
    model = save(transformers.Olmo3ForCausalLM(config), folder, published)
    write_bpe(folder, [])
    return Checkpoint(model)


def glm4moelite(folder: Path) -> Checkpoint:
    sizes = {"vocab_size": VOCABULARY, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 4, "q_lora_rank": 32, "kv_lora_rank": 64}
    sizes |= {"qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 48}
    sizes |= {"n_routed_experts": EXPERTS, "num_experts_per_tok": EXPERTS, "moe_intermediate_size": 32}
    config = transformers.Glm4MoeLiteConfig(**sizes, rope_parameters={"rope_type": "default", "rope_theta": 1e6})
    model = save(transformers.Glm4MoeLiteForCausalLM(config), folder, {"rope_theta": 1e6, "first_k_dense_replace": 1})
    write_bpe(folder, [])
    return Checkpoint(model)


FAMILIES = [
    gemma3,
    gemma3_without_vision,
    gemma3n,
    gemma4,
    gemma4_with_experts,
    qwen35,
    qwen35moe,
    qwen35_with_more_attention,
    gptoss,
    mistral3,
    mistral3_with_yarn,
    llama4,
    lfm2,
    qwen25vl,
    qwen3vl,
    qwen3vlmoe,
    olmo3,
    glm4moelite,
]
