"""Tiny models from the official converter, and what the real transformers makes of their GGUF files."""

import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import conversion_checkpoints as checkpoints
import numpy as np
import torch
import transformers

# No two of these sizes, nor their halves and quarters, are equal, so a value tells what it was worked out from.
SIZES = {"hidden_size": 320, "num_attention_heads": 8, "num_key_value_heads": 2, "intermediate_size": 96}
PROMPT = torch.arange(5, 53).reshape(1, -1)
# Logits that differ by less than this share of their size are the same.
TOLERANCE = 1e-3

EXPERTS = {"num_experts": 3, "num_experts_per_tok": 3}
LOCAL_EXPERTS = {"num_local_experts": 3, "num_experts_per_tok": 3}
LINEAR = {"head_dim": 64, "linear_num_key_heads": 2, "linear_num_value_heads": 6, "num_hidden_layers": 4}
LINEAR |= {"linear_key_head_dim": 16, "linear_value_head_dim": 16}
T5: dict[str, Any] = {
    "d_model": 320,
    "d_kv": 32,
    "d_ff": 96,
    "num_layers": 2,
    "num_heads": 8,
    "decoder_start_token_id": 0,
}
T5 |= {"feed_forward_proj": "gated-gelu"}
SIX_BLOCKS = {"num_hidden_layers": 6}
# With a quantization_config, the converter leaves apart the projections that it otherwise joins.
APART: dict[str, Any] = {"quantization_config": {"ignore": []}}

THETA = {"rope_parameters": {"rope_type": "default", "rope_theta": 500.0}}
SCALED = {"rope_theta": 10000.0, "factor": 4.0, "original_max_position_embeddings": 32}
YARN = {"rope_parameters": SCALED | {"rope_type": "yarn"}}
GEMMA_SCALED = {
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
    }
}
LLAMA3 = {"rope_parameters": SCALED | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}}
NARROW_HEADS = {"head_dim": 32}
LONG = {"max_position_embeddings": 256, "original_max_position_embeddings": 256}
TIED = {"tie_word_embeddings": True}


@dataclass
class Family:
    """The plainest model of an architecture, and others that each differ from it in one way."""

    model_class: str
    settings: dict[str, Any] = field(default_factory=dict)
    published: dict[str, Any] = field(default_factory=dict)
    # `class` in a variant names another class, and `published` replaces the field above.
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)


# Gemma 4 and Qwen 2 with experts load only in sizes that are far from tiny, and only from some converters.
FAMILIES = {
    "llama": Family(
        "LlamaForCausalLM",
        variants={
            "narrow": NARROW_HEADS,
            "tied": TIED,
            "llama3": LLAMA3,
            "yarn": YARN,
            "biases": {"attention_bias": True, "mlp_bias": True},
            "experts": LOCAL_EXPERTS | {"class": "MixtralForCausalLM", "head_dim": 40},
        },
    ),
    "qwen2": Family("Qwen2ForCausalLM", variants={"yarn": YARN}),
    "qwen3": Family("Qwen3ForCausalLM", variants={"narrow": NARROW_HEADS, "yarn": YARN}),
    "qwen3moe": Family(
        "Qwen3MoeForCausalLM",
        EXPERTS | {"head_dim": 128, "norm_topk_prob": True},
        variants={"sizes": {"moe_intermediate_size": 32}, "yarn": YARN},
    ),
    "qwen35": Family("Qwen3_5ForCausalLM", LINEAR, APART, {"joined": {"published": {}}}),
    "qwen35moe": Family(
        "Qwen3_5MoeForCausalLM", LINEAR | EXPERTS | {"moe_intermediate_size": 32, "shared_expert_intermediate_size": 64}
    ),
    "gemma2": Family("Gemma2ForCausalLM", TIED),
    "gemma3": Family("Gemma3ForCausalLM", SIX_BLOCKS | TIED, variants={"scaled": GEMMA_SCALED}),
    "phi3": Family(
        "Phi3ForCausalLM",
        {"original_max_position_embeddings": 128},
        variants={"partial": {"partial_rotary_factor": 0.5}, "window": {"sliding_window": 8}, "long": LONG},
    ),
    "gpt-oss": Family("GptOssForCausalLM", LOCAL_EXPERTS),
    "lfm2": Family("Lfm2ForCausalLM", {"layer_types": ["conv", "full_attention"]}, {"block_ff_dim": 96}),
    "gpt2": Family("GPT2LMHeadModel", {"intermediate_size": None, "max_position_embeddings": 1024}, {"n_ctx": 1024}),
    "bloom": Family("BloomForCausalLM", {"intermediate_size": None} | TIED),
    "falcon": Family(
        "FalconForCausalLM",
        {"intermediate_size": None} | TIED,
        {"num_kv_heads": 1},
        {"grouped": {"new_decoder_architecture": True, "num_kv_heads": 2, "published": {}}},
    ),
    "starcoder2": Family("Starcoder2ForCausalLM", variants={"theta": THETA}),
    "stablelm": Family("StableLmForCausalLM", variants={"biases": {"use_qkv_bias": True}}),
    "mamba": Family("MambaForCausalLM", {"intermediate_size": None}),
    "nemotron": Family("NemotronForCausalLM"),
    "minimax-m2": Family(
        "MiniMaxM2ForCausalLM", LOCAL_EXPERTS | {"head_dim": 64}, {"scoring_func": "sigmoid", "rotary_dim": 64}
    ),
    "t5": Family("T5ForConditionalGeneration", T5 | TIED),
    "t5encoder": Family("T5EncoderModel", T5),
}


@dataclass
class Sample:
    """A GGUF file, with the output of the checkpoint that it was made from."""

    path: Path
    expected: torch.Tensor
    config: dict[str, Any]


@dataclass
class Outcome:
    """`verdict` is runs, misbehaves or fails, as ggufix means them."""

    verdict: str
    says: str = ""


def make_samples(llama_cpp: Path, folder: Path, names: list[str]) -> dict[str, Sample]:
    """Each name is an architecture, or one with a variant such as `llama/yarn`."""
    warnings.simplefilter("ignore")
    search_path = list(sys.path)
    converter = checkpoints.Converter(llama_cpp)
    samples = {name: make_sample(converter, folder / name.replace("/", "-"), name) for name in names}
    # The converter has its own gguf package. transformers must get the released one, as its users do.
    sys.path[:] = search_path
    for module in [module for module in sys.modules if module.split(".")[0] == "gguf"]:
        del sys.modules[module]
    for sample in samples.values():
        contents = Contents(sample.path)
        # Published files have these tokens, and some classes of transformers cannot do without them.
        contents.keys["tokenizer.ggml.padding_token_id"] = 0
        contents.keys["tokenizer.ggml.tokens"][-1] = "<unk>"
        contents.write(sample.path)
    return samples


def make_sample(converter: checkpoints.Converter, folder: Path, name: str) -> Sample:
    architecture, _, variant = name.partition("/")
    family = FAMILIES[architecture]
    changes = dict(family.variants.get(variant, {}))
    model_class = changes.pop("class", family.model_class)
    published = changes.pop("published", family.published)
    checkpoints.write_checkpoint(checkpoints.Specimen(model_class, SIZES | family.settings | changes), folder)
    original = getattr(transformers, model_class).from_pretrained(folder, dtype=torch.float32)
    expected = output_of(original)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | published))
    converter.convert(folder, folder / "model.gguf", "ALL_F32")
    # Only the GGUF file stays, so that transformers can take nothing from elsewhere.
    for other in [path for path in folder.iterdir() if path.name != "model.gguf"]:
        other.unlink()
    return Sample(folder / "model.gguf", expected, original.config.to_dict())


def output_of(model: Any) -> torch.Tensor:
    with torch.inference_mode():
        if isinstance(model, transformers.T5ForConditionalGeneration):
            return torch.as_tensor(model(PROMPT, decoder_input_ids=PROMPT).logits)
        return torch.as_tensor(model(PROMPT, use_cache=False)[0])


def load_model(path: Path) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that the file did not fill."""
    config = transformers.AutoConfig.from_pretrained(path.parent, gguf_file=path.name)
    loader: Any = transformers.AutoModelForCausalLM
    if config.model_type == "t5":
        loader = transformers.T5EncoderModel if config.architectures else transformers.AutoModelForSeq2SeqLM
    model, report = loader.from_pretrained(
        path.parent, gguf_file=path.name, dtype=torch.float32, output_loading_info=True
    )
    return model, sorted(report["missing_keys"])


def load_tokenizer(path: Path) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(path.parent, gguf_file=path.name)
    tokenizer("he said")
    if tokenizer.chat_template:
        tokenizer.apply_chat_template([{"role": "user", "content": "he said"}])
    return tokenizer


def error_in(action: Callable[[], object]) -> str:
    """The exception that `action` raises, in one line, or nothing."""
    try:
        action()
    except Exception as error:  # noqa: BLE001 - the real package can raise any error
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return ""


def outcome_of(path: Path, expected: torch.Tensor, tolerance: float = TOLERANCE) -> Outcome:
    """Loads the model and its tokenizer from the file, and compares the output with the original's."""
    outcome = Outcome("runs")

    def run() -> None:
        model, unfilled = load_model(path)
        if unfilled:
            outcome.verdict, outcome.says = "fails", f"leaves {unfilled[0]} random"
        elif not (output_of(model) - expected).norm() <= tolerance * expected.norm():
            outcome.verdict = "misbehaves"
        load_tokenizer(path)

    says = error_in(run)
    return Outcome("fails", says) if says else outcome


class Contents:
    """The keys and tensors of a GGUF file, to change and to write again."""

    def __init__(self, path: Path) -> None:
        import gguf

        reader = gguf.GGUFReader(path)
        fields = [field for field in reader.fields.values() if not field.name.startswith("GGUF.")]
        self.keys: dict[str, Any] = {field.name: field.contents() for field in fields}
        self.key_types: dict[str, list[Any]] = {field.name: field.types for field in fields}
        self.tensors: dict[str, Any] = {tensor.name: tensor.data for tensor in reader.tensors}
        self.tensor_types: dict[str, Any] = {}

    def without_weights(self) -> "Contents":
        self.tensors = {name: np.zeros(1, np.float32) for name in self.tensors}
        return self

    def write(self, path: Path, **options: Any) -> Path:
        import gguf

        path.parent.mkdir(exist_ok=True)
        # The tensors may be mapped from this very file.
        path.unlink(missing_ok=True)
        writer = gguf.GGUFWriter(path, "", **options)
        writer.kv_data[0].clear()
        for name, value in self.keys.items():
            types = self.key_types.get(name) or [gguf.GGUFValueType.get_type(value)]
            writer.add_key_value(name, value, types[0], types[1] if len(types) > 1 else None)
        for name, data in self.tensors.items():
            writer.add_tensor(name, data, raw_dtype=self.tensor_types.get(name))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path
