"""Downloads SmolLM2-135M-Instruct into FOLDER/source and writes FOLDER/f16.gguf with ggml's own writer."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["model.safetensors", "*config.json", "tokenizer.json", "special_tokens_map.json", "vocab.json", "merges.txt"]


def bf16_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """The tensors of a safetensors file, widened: numpy has no bfloat16."""
    raw = path.read_bytes()
    start = 8 + int.from_bytes(raw[:8], "little")
    for name, entry in json.loads(raw[8:start]).items():
        if name != "__metadata__":
            begin, end = entry["data_offsets"]
            halves = np.frombuffer(raw, "<u2", (end - begin) // 2, start + begin)
            yield name, (halves.astype("<u4") << 16).view(np.float32).reshape(entry["shape"])


def add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    kinds = [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in range(len(ids))]
    writer.add_token_types(kinds)
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weights in bf16_tensors(source / "model.safetensors"):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # RoPE turns neighbouring rows in llama.cpp, and the two halves of a head in transformers.
            weights = weights[np.arange(len(weights)).reshape(-1, 2, half_head).transpose(0, 2, 1).ravel()]
        writer.add_tensor(names.get_name(name, [".weight"]), weights.astype("<f2") if weights.ndim > 1 else weights)


def main(folder: Path) -> None:
    source = Path(snapshot_download(REPOSITORY, local_dir=folder / "source", allow_patterns=FILES))
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(folder / "f16.gguf", "llama")
    writer.add_name("SmolLM2 135M Instruct")
    for key, field in {
        "block_count": "num_hidden_layers",
        "context_length": "max_position_embeddings",
        "embedding_length": "hidden_size",
        "feed_forward_length": "intermediate_size",
        "attention.head_count": "num_attention_heads",
        "attention.head_count_kv": "num_key_value_heads",
    }.items():
        writer.add_uint32(f"llama.{key}", config[field])
    writer.add_float32("llama.rope.freq_base", config["rope_theta"])
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", config["rms_norm_eps"])
    add_tokenizer(writer, source)
    add_weights(writer, source, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
