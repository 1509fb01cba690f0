"""Tiny random checkpoints of many classes, and the official converter run on them in this process.

conversion_checkpoints.py LLAMA_CPP FOLDER [NAME...] writes FOLDER/NAME/ and FOLDER/NAME.gguf for each.
"""

import importlib
import json
import logging
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

VOCABULARY = 288
# Rows of 256 weights can take every quantized type. Sizes that a converter could confuse are all different.
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 256,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "tie_word_embeddings": False,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
HEAD = {"head_dim": 64}
TIED = {"tie_word_embeddings": True}
BIASES = {"attention_bias": True, "mlp_bias": True}
ONE_KV_PER_HEAD = {"num_key_value_heads": 4}
# Each token uses every expert, because rounding may tip the choice among them.
LOCAL_EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 3}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
SHARED_EXPERT = EXPERTS | {"shared_expert_intermediate_size": 64}
ROUTED_EXPERTS = {"n_routed_experts": 3, "num_experts_per_tok": 3, "moe_intermediate_size": 32, "n_shared_experts": 1}
ROUTED_EXPERTS |= {"first_k_dense_replace": 1, "n_group": 1, "topk_group": 1}
LATENT = ONE_KV_PER_HEAD | {"kv_lora_rank": 64, "qk_nope_head_dim": 32, "qk_rope_head_dim": 16, "v_head_dim": 96}
LINEAR = HEAD | {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "num_hidden_layers": 4}
LINEAR |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 64, "mamba_d_state": 16, "mamba_n_groups": 2, "mamba_expand": 2}
WINDOWS = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 8}
GEMMA4 = HEAD | WINDOWS | {"global_head_dim": 128, "vocab_size_per_layer_input": VOCABULARY}
T5 = {"d_model": 256, "d_kv": 32, "d_ff": 96, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 0}
# The converter then reads config.json as it stands, with the fields that transformers would rename.
UNKNOWN_TO_TRANSFORMERS = {"model_type": "unknown"}
MROPE = UNKNOWN_TO_TRANSFORMERS | {"rope_parameters": {"rope_theta": 1e6, "mrope_section": [8, 12, 12]}}
VISION: dict[str, Any] = {"vision_config": {"deepstack_visual_indexes": []}}
SIGMOID = {"scoring_func": "sigmoid"}
HYBRID = {"layer_types": ["mamba", "attention"]}
RERANKER = {"id2label": {0: "relevant"}}


@dataclass
class Specimen:
    """A class of transformers, and the settings that differ from SIZES. None removes a setting."""

    model_class: str
    settings: dict[str, Any] = field(default_factory=dict)
    # Fields that published config.json files have, and that transformers does not write.
    published: dict[str, Any] = field(default_factory=dict)
    # Whether to save the experts as transformers holds them, in one tensor for each block.
    fused_experts: bool = False
    # The shapes of tensors that published checkpoints have, and that transformers does not write.
    more_tensors: dict[str, tuple[int, ...]] = field(default_factory=dict)


SPECIMENS = {
    "llama": Specimen("LlamaForCausalLM", BIASES),
    "mistral": Specimen("MistralForCausalLM", {"head_dim": 32}),
    "mixtral": Specimen("MixtralForCausalLM", LOCAL_EXPERTS | HEAD),
    "ministral3": Specimen("Ministral3ForCausalLM", HEAD),
    "llama4": Specimen(
        "Llama4ForCausalLM",
        HEAD | LOCAL_EXPERTS | {"intermediate_size_mlp": 64, "interleave_moe_layer_step": 2, "num_hidden_layers": 4},
    ),
    "qwen2": Specimen("Qwen2ForCausalLM"),
    "qwen2moe": Specimen("Qwen2MoeForCausalLM", SHARED_EXPERT),
    "qwen3": Specimen("Qwen3ForCausalLM", HEAD),
    "qwen3moe": Specimen("Qwen3MoeForCausalLM", HEAD | EXPERTS),
    "qwen3moe-fused": Specimen("Qwen3MoeForCausalLM", HEAD | EXPERTS, fused_experts=True),
    "qwen2vl": Specimen("Qwen2ForCausalLM", {}, MROPE | {"architectures": ["Qwen2_5_VLForConditionalGeneration"]}),
    "qwen3vl": Specimen(
        "Qwen3ForCausalLM", HEAD, MROPE | VISION | {"architectures": ["Qwen3VLForConditionalGeneration"]}
    ),
    "qwen3next": Specimen("Qwen3NextForCausalLM", LINEAR | SHARED_EXPERT),
    # With any quantization_config, the converter leaves apart the projections that it otherwise joins.
    "qwen35-apart": Specimen("Qwen3_5ForCausalLM", LINEAR, {"quantization_config": {"ignore": []}}),
    "qwen35": Specimen("Qwen3_5ForCausalLM", LINEAR),
    "qwen35moe": Specimen("Qwen3_5MoeForCausalLM", LINEAR | SHARED_EXPERT),
    "qwen35moe-fused": Specimen("Qwen3_5MoeForCausalLM", LINEAR | SHARED_EXPERT, fused_experts=True),
    "gemma": Specimen("GemmaForCausalLM", HEAD),
    "gemma2": Specimen("Gemma2ForCausalLM", HEAD),
    "gemma3": Specimen("Gemma3ForCausalLM", HEAD | WINDOWS),
    "gemma-embedding": Specimen(
        "Gemma3TextModel", HEAD | {"num_hidden_layers": 6, "use_bidirectional_attention": True}
    ),
    "gemma4": Specimen("Gemma4ForCausalLM", GEMMA4 | {"hidden_size_per_layer_input": 32}, {"global_head_dim": 128}),
    "gemma4-experts": Specimen(
        "Gemma4ForCausalLM",
        GEMMA4 | EXPERTS | {"hidden_size_per_layer_input": 0, "enable_moe_block": True, "top_k_experts": 3},
        {"global_head_dim": 128},
    ),
    "phi2": Specimen("PhiForCausalLM", ONE_KV_PER_HEAD | {"intermediate_size": 1024}),
    "phi3": Specimen("Phi3ForCausalLM", {"original_max_position_embeddings": 128}),
    "phimoe": Specimen(
        "PhimoeForCausalLM",
        LOCAL_EXPERTS | {"attention_bias": True, "lm_head_bias": True},
        {"architectures": ["PhiMoEForCausalLM"], "original_max_position_embeddings": 128},
    ),
    "deepseek2": Specimen(
        "DeepseekV2ForCausalLM",
        # llama.cpp knows the Lite model, which has no latent queries, by its number of blocks.
        LATENT | ROUTED_EXPERTS | {"q_lora_rank": None, "num_hidden_layers": 27},
    ),
    "deepseek3": Specimen("DeepseekV3ForCausalLM", LATENT | ROUTED_EXPERTS | {"q_lora_rank": 160}),
    "glm": Specimen("GlmForCausalLM", HEAD | {"rms_norm_eps": 1e-5}),
    "glm4": Specimen("Glm4ForCausalLM", HEAD),
    "glm4moe": Specimen("Glm4MoeForCausalLM", HEAD | ROUTED_EXPERTS | {"attention_bias": True, "use_qk_norm": True}),
    "glm4moe-lite": Specimen("Glm4MoeLiteForCausalLM", LATENT | ROUTED_EXPERTS | {"q_lora_rank": 160}),
    "gpt-oss": Specimen("GptOssForCausalLM", HEAD | LOCAL_EXPERTS | WINDOWS),
    "gpt-oss-mxfp4": Specimen(
        "GptOssForCausalLM", HEAD | LOCAL_EXPERTS | WINDOWS, {"quantization_config": {"quant_method": "mxfp4"}}
    ),
    "granite": Specimen("GraniteForCausalLM", BIASES),
    "granitemoe": Specimen("GraniteMoeSharedForCausalLM", LOCAL_EXPERTS | {"shared_intermediate_size": 64}),
    "granitehybrid": Specimen(
        "GraniteMoeHybridForCausalLM",
        MAMBA | LOCAL_EXPERTS | HYBRID | {"shared_intermediate_size": 64},
        HYBRID | UNKNOWN_TO_TRANSFORMERS,
    ),
    "granitehybrid-dense": Specimen(
        "GraniteMoeHybridForCausalLM",
        MAMBA | {"num_local_experts": 0, "num_experts_per_tok": 0, "shared_intermediate_size": 96} | HYBRID,
        HYBRID | UNKNOWN_TO_TRANSFORMERS,
    ),
    "jamba": Specimen(
        "JambaForCausalLM",
        EXPERTS | {"attn_layer_period": 2, "attn_layer_offset": 1, "use_mamba_kernels": False},
    ),
    "nemotron-h": Specimen(
        "NemotronHForCausalLM",
        HEAD
        | {"layers_block_type": ["mamba", "attention", "moe"], "num_hidden_layers": None, "use_mamba_kernels": False}
        | {"mamba_num_heads": 8, "mamba_head_dim": 64, "n_groups": 2, "ssm_state_size": 16}
        | ROUTED_EXPERTS
        | {"moe_shared_expert_intermediate_size": 64},
    ),
    "mamba": Specimen("MambaForCausalLM", {"intermediate_size": None}),
    "mamba2": Specimen(
        "Mamba2ForCausalLM", HEAD | {"intermediate_size": None, "num_heads": 8, "n_groups": 2, "state_size": 16}
    ),
    "lfm2": Specimen("Lfm2ForCausalLM", {"layer_types": ["conv", "full_attention"]}, {"block_ff_dim": 96}),
    "lfm2moe": Specimen(
        "Lfm2MoeForCausalLM", EXPERTS | {"layer_types": ["conv", "full_attention"], "num_dense_layers": 1} | TIED
    ),
    "gpt2": Specimen("GPT2LMHeadModel", {"intermediate_size": None}, {"n_ctx": 128}),
    "gptneox": Specimen("GPTNeoXForCausalLM", ONE_KV_PER_HEAD, UNKNOWN_TO_TRANSFORMERS | {"rotary_pct": 0.25}),
    "bloom": Specimen("BloomForCausalLM", {"intermediate_size": None}),
    "falcon": Specimen("FalconForCausalLM", {"new_decoder_architecture": True, "num_kv_heads": 2}),
    "falcon-7b": Specimen("FalconForCausalLM", {}, {"num_kv_heads": 1}),
    "starcoder": Specimen("GPTBigCodeForCausalLM", {"intermediate_size": None, "num_key_value_heads": None}),
    "starcoder2": Specimen("Starcoder2ForCausalLM"),
    "stablelm": Specimen("StableLmForCausalLM", {"use_qkv_bias": True}),
    "olmo": Specimen("OlmoForCausalLM"),
    "olmo2": Specimen("Olmo2ForCausalLM"),
    "olmoe": Specimen("OlmoeForCausalLM", EXPERTS | ONE_KV_PER_HEAD | {"moe_intermediate_size": None}),
    "command-r": Specimen("CohereForCausalLM", TIED, {"model_max_length": 128}),
    "cohere2": Specimen("Cohere2ForCausalLM", TIED, {"rotary_pct": 1.0}),
    "nemotron": Specimen("NemotronForCausalLM"),
    "minicpm": Specimen(
        "LlamaForCausalLM",
        {},
        {"architectures": ["MiniCPMForCausalLM"], "scale_emb": 12, "scale_depth": 1.4, "dim_model_base": 256},
    ),
    "smollm3": Specimen("SmolLM3ForCausalLM"),
    "exaone4": Specimen("Exaone4ForCausalLM", HEAD),
    "ernie4_5": Specimen("Ernie4_5ForCausalLM", HEAD),
    "seed_oss": Specimen("SeedOssForCausalLM", HEAD),
    "arcee": Specimen("ArceeForCausalLM"),
    "hunyuan-dense": Specimen("HunYuanDenseV1ForCausalLM", HEAD),
    "minimax-m2": Specimen("MiniMaxM2ForCausalLM", HEAD | LOCAL_EXPERTS, SIGMOID | {"rotary_dim": 64}),
    "dots1": Specimen("Dots1ForCausalLM", ROUTED_EXPERTS | ONE_KV_PER_HEAD, SIGMOID),
    "bert": Specimen("BertModel", ONE_KV_PER_HEAD),
    "bert-reranker": Specimen("BertForSequenceClassification", ONE_KV_PER_HEAD | RERANKER),
    "xlm-roberta": Specimen("XLMRobertaForSequenceClassification", ONE_KV_PER_HEAD | RERANKER | {"pad_token_id": 1}),
    "roberta": Specimen("RobertaModel", ONE_KV_PER_HEAD | {"pad_token_id": 1}),
    "roberta-reranker": Specimen("RobertaForSequenceClassification", ONE_KV_PER_HEAD | RERANKER | {"pad_token_id": 1}),
    "distilbert": Specimen("DistilBertModel", {"hidden_dim": 96, "num_key_value_heads": None}),
    "modern-bert": Specimen(
        "ModernBertModel", ONE_KV_PER_HEAD | {"cls_token_id": 1, "sep_token_id": 2}, {"layer_norm_eps": 1e-5}
    ),
    "t5": Specimen(
        "T5ForConditionalGeneration",
        T5,
        more_tensors={"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight": (32, 4)},
    ),
    "t5-gated": Specimen(
        "T5ForConditionalGeneration",
        T5 | {"feed_forward_proj": "gated-gelu"},
        {"tie_word_embeddings": False},
        more_tensors={"lm_head.weight": (VOCABULARY, 256)},
    ),
    "t5encoder": Specimen("T5EncoderModel", T5 | {"feed_forward_proj": "gated-gelu"}),
}

# The converter's class for these also serves others, but it treats their weights differently.
UNLIKE_THEIR_CLASS = {"Glm4vForConditionalGeneration"}


def tokens() -> list[str]:
    known = ["<pad>", "<s>", "</s>", *sorted(ByteLevel.alphabet()), "he"]
    return known + [f"[PAD{token}]" for token in range(len(known), VOCABULARY)]


def pack_experts(weights: dict[str, Any]) -> None:
    """Puts random MXFP4 codes and scales in the place of the experts' matrices, as gpt-oss is published."""
    for name in [name for name in weights if name.endswith(("gate_up_proj", "down_proj"))]:
        experts, inputs, outputs = weights.pop(name).shape
        weights[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        weights[f"{name}_scales"] = torch.randint(120, 123, (experts, outputs, inputs // 32), dtype=torch.uint8)


def write_checkpoint(specimen: Specimen, folder: Path) -> None:
    model_class = getattr(transformers, specimen.model_class)
    settings = SIZES | specimen.settings
    if "d_model" in settings:
        settings = {name: value for name, value in settings.items() if "token_id" in name or name in T5}
        settings |= specimen.settings | {"vocab_size": VOCABULARY}
    settings = {name: value for name, value in settings.items() if value is not None or name == "q_lora_rank"}
    torch.manual_seed(0)
    model = model_class(model_class.config_class(**settings))
    model.to(torch.bfloat16).save_pretrained(folder, save_original_format=not specimen.fused_experts)

    # Random values tell every tensor, and every place in it, from all others.
    weights = load_file(folder / "model.safetensors")
    weights |= {name: torch.zeros(shape) for name, shape in specimen.more_tensors.items()}
    for name, weight in weights.items():
        if weight.is_floating_point():
            mean = float(weight.float().mean().round().clamp(0, 1)) if weight.ndim == 1 else 0.0
            weights[name] = torch.randn(weight.shape).mul(0.05).add(mean).bfloat16()
    if specimen.published.get("quantization_config") == {"quant_method": "mxfp4"}:
        pack_experts(weights)
    save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | specimen.published))


def write_small_vocabulary(converter: Any) -> None:
    """Stands in for the converter's own step, which accepts only published tokenizers. Those are far from tiny."""
    writer = converter.gguf_writer
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens())
    writer.add_token_types([3 if token[0] == "<" != token else 5 if "[PAD" in token else 1 for token in tokens()])
    writer.add_token_merges(["h e"])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    if "type_vocab_size" in converter.hparams or "bert" in writer.arch:
        writer.add_token_type_count(converter.hparams.get("type_vocab_size", 1))


class Converter:
    """The converter in a source tree of llama.cpp. Make it before `gguf` is imported, since it brings its own."""

    def __init__(self, llama_cpp: Path) -> None:
        sys.path[:0] = [str(llama_cpp), str(llama_cpp / "gguf-py")]
        self.package = importlib.import_module("conversion")
        self.gguf = importlib.import_module("gguf")
        logging.disable(logging.WARNING)
        transformers.logging.disable_progress_bar()

    def class_for(self, folder: Path) -> Any:
        settings = self.package.ModelBase.load_hparams(folder, False)
        return self.package.get_model_class(self.package.get_model_architecture(settings, self.package.ModelType.TEXT))

    def classes_like(self, folder: Path) -> list[str]:
        """The classes of checkpoint that the converter treats as it does this one."""
        own = self.class_for(folder)
        registered = self.package.ModelBase._model_classes[self.package.ModelType.TEXT]
        return sorted(name for name, other in registered.items() if other is own and name not in UNLIKE_THEIR_CLASS)

    def convert(self, folder: Path, out: Path, file_type: str, real_tokenizer: bool = False, **options: bool) -> None:
        with torch.inference_mode():
            converter_class = self.class_for(folder)
            # As with --no-mtp: transformers has no blocks for multi-token prediction.
            converter_class.no_mtp = converter_class.supports_mtp_export
            converter = converter_class(
                folder, self.gguf.LlamaFileType[file_type], out, eager=True, model_name="Specimen", **options
            )
            if real_tokenizer:
                converter.write()
                return
            # Gemma's converter counts the tokens in this file, to cut the embedding to their number.
            counted = folder / "tokenizer.json"
            counted.write_text(json.dumps({"model": {"vocab": tokens()}, "added_tokens": []}))
            # The class for Mistral 3 hands all its work to another.
            converter = getattr(converter, "impl", converter)
            converter.set_vocab = lambda: write_small_vocabulary(converter)
            converter.write()
            counted.unlink()


def write_specimens(converter: Converter, folder: Path, names: list[str]) -> None:
    """Writes each checkpoint and its conversion to F32, and lists the classes that are converted alike."""
    for name in names:
        write_checkpoint(SPECIMENS[name], folder / name)
        converter.convert(folder / name, folder / f"{name}.gguf", "ALL_F32")
        with (folder / "specimens.txt").open("a") as listed:
            print(name, *converter.classes_like(folder / name), file=listed)


if __name__ == "__main__":
    write_specimens(Converter(Path(sys.argv[1])), Path(sys.argv[2]), sys.argv[3:] or list(SPECIMENS))
