"""Holds `check --for transformers` to the real `from_pretrained(gguf_file=…)`, on sound and damaged tiny models.

transformers_suite.py LLAMA_CPP GGUFIX SCRATCH
"""

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from transformers_models import FAMILIES, Contents, Sample, make_samples, outcome_of

# One for each of the two readers that transformers has, and one whose class has other defaults.
DAMAGED = ["llama", "lfm2", "qwen2"]
MAX_SHARE_UNKNOWN = 0.1
QUANTIZED = ["F16", "BF16", "Q8_0", "Q5_0", "Q4_1", "MXFP4"]

Change = tuple[str, Contents]


def with_key(sample: Sample, name: str, value: Any) -> Contents:
    """None removes the key."""
    contents = Contents(sample.path)
    if type(value) is not type(contents.keys.get(name)):
        contents.key_types.pop(name, None)
    contents.keys[name] = value
    if value is None:
        del contents.keys[name]
    return contents


def damaged_keys(sample: Sample, architecture: str) -> Iterator[Change]:
    import gguf

    for name in Contents(sample.path).keys:
        if name.startswith((f"{architecture}.", "tokenizer.", "general.architecture")):
            yield f"without {name}", with_key(sample, name, None)
    for ending, value in [("block_count", 3), ("feed_forward_length", 64), ("embedding_length", "320")]:
        yield f"{ending} is {value!r}", with_key(sample, f"{architecture}.{ending}", value)
    signed = Contents(sample.path)
    signed.key_types[f"{architecture}.block_count"] = [gguf.GGUFValueType.INT64]
    yield "block_count is an i64", signed


def damaged_tokenizers(sample: Sample) -> Iterator[Change]:
    for name, value in [
        ("general.architecture", "olmo2"),
        ("tokenizer.ggml.model", "bert"),
        ("tokenizer.ggml.model", "t5"),
        ("tokenizer.ggml.eos_token_id", 5000),
        ("tokenizer.ggml.merges", ["h e", "no such"]),
        ("general.name", b"\xff"),
        ("tokenizer.chat_template", "{% for m in messages %}{{ m.content }}{% endfor %}"),
        ("tokenizer.chat_template", "{% for m in messages %}"),
    ]:
        yield f"{name} is {value!r}", with_key(sample, name, value)


def damaged_tensors(sample: Sample) -> Iterator[Change]:
    for name in Contents(sample.path).tensors:
        # Without a head of its own, a model is taken for one that ties it to the embeddings.
        if not name.startswith(("blk.0.", "output.weight")):
            contents = Contents(sample.path)
            del contents.tensors[name]
            yield f"without {name}", contents
    for name in ["blk.1.ffn_up.weight", "token_embd.weight"]:
        contents = Contents(sample.path)
        contents.tensors[name] = np.array(contents.tensors[name][:-8])
        yield f"{name} is short", contents


def other_types(sample: Sample) -> Iterator[Change]:
    import gguf

    for name in QUANTIZED:
        contents = Contents(sample.path)
        ty = gguf.GGMLQuantizationType[name]
        contents.tensors["blk.1.ffn_down.weight"] = gguf.quantize(contents.tensors["blk.1.ffn_down.weight"], ty)
        contents.tensor_types["blk.1.ffn_down.weight"] = ty
        yield f"a tensor in {name}", contents


def verdict_of(ggufix: str, path: Path) -> tuple[str, list[str]]:
    command = [ggufix, "check", "--for", "transformers", "--json", str(path)]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return report["verdicts"]["transformers"], [finding["message"] for finding in report["findings"]]


def main(llama_cpp: Path, ggufix: str, scratch: Path) -> int:
    names = [f"{name}/{variant}".strip("/") for name, family in FAMILIES.items() for variant in ["", *family.variants]]
    samples = make_samples(llama_cpp, scratch, names)
    counts: Counter[str] = Counter()

    def compare(title: str, path: Path, sample: Sample, tolerance: float = 1e-3) -> None:
        real = outcome_of(path, sample.expected, tolerance)
        verdict, findings = verdict_of(ggufix, path)
        result = "right" if verdict == real.verdict else "unknown" if verdict == "unknown" else "wrong"
        counts.update([result, real.verdict])
        if result != "right":
            print(f"  {result}: {title}: ggufix says {verdict} {findings}, and it {real.verdict} {real.says}")

    for name, sample in samples.items():
        compare(name, sample.path, sample)
    for name in DAMAGED:
        sample, path = samples[name], scratch / "damaged/model.gguf"
        for title, contents in [*damaged_keys(sample, name), *damaged_tensors(sample), *damaged_tokenizers(sample)]:
            compare(f"{name}, {title}", contents.write(path), sample)
        for title, contents in other_types(sample):
            compare(f"{name}, {title}", contents.write(path), sample, tolerance=0.2)

    total = counts["right"] + counts["unknown"] + counts["wrong"]
    print(f"{counts['right']} of {total} verdicts are right, {counts['unknown']} unknown and {counts['wrong']} wrong")
    print(f"in transformers, {counts['runs']} run, {counts['misbehaves']} misbehave and {counts['fails']} fail")
    return int(counts["wrong"] > 0 or counts["unknown"] > MAX_SHARE_UNKNOWN * total)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3])))
