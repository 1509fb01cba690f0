"""Measures what transformers reads of a GGUF file, and prints that as TOML.

transformers_profile.py LLAMA_CPP SCRATCH. docs/contributing/transformers.md explains the method.
"""

import json
import re
import sys
import textwrap
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from conversion_checkpoints import VOCABULARY
from transformers_models import (
    FAMILIES,
    Contents,
    Sample,
    error_in,
    load_model,
    load_tokenizer,
    make_samples,
    outcome_of,
)

# Every value of tokenizer.ggml.model that llama.cpp's converter writes for a model that takes text.
TOKENIZERS = ["bert", "gemma4", "gpt2", "llama", "plamo2", "rwkv", "t5"]
# The key that another often equals, and the size that a key often follows from. The samples tell whether it does.
LIKE = {
    "attention.value_length": "attention.key_length",
    "rope.dimension_count": "attention.key_length",
    "expert_feed_forward_length": "feed_forward_length",
    "decoder_block_count": "block_count",
}
ORIGINS = {"vocab_size": "tokens", "feed_forward_length": "width", "attention.head_count_kv": "heads"}
ORIGINS |= dict.fromkeys(["attention.key_length", "attention.value_length", "rope.dimension_count"], "head-width")


def stem(tensor: str) -> str:
    return re.sub(r"\.\d+\.", ".N.", tensor, count=1)


def own_keys(contents: Contents) -> dict[str, Any]:
    """The keys of the architecture, without its name."""
    prefix = contents.keys["general.architecture"] + "."
    return {name.removeprefix(prefix): value for name, value in contents.keys.items() if name.startswith(prefix)}


def config_with(sample: Sample, scratch: Path, key: str, value: Any) -> dict[str, Any]:
    """The flat configuration that transformers makes if the key has this value, or with None is absent."""
    contents = Contents(sample.path).without_weights()
    name = f"{contents.keys['general.architecture']}.{key}"
    if value is None:
        contents.keys.pop(name, None)
    else:
        contents.keys[name] = value
    path = contents.write(scratch / "trial/model.gguf")
    config: dict[str, Any] = transformers.AutoConfig.from_pretrained(path.parent, gguf_file=path.name).to_dict()
    return config | {f"rope {name}": value for name, value in (config.pop("rope_parameters", None) or {}).items()}


def term(key: str, value: Any, keys: dict[str, Any], read: list[str]) -> str:
    """A value of `key` as TOML: by what it was worked out from, or else as it is."""
    like = LIKE.get(key)
    if like in read and value == keys.get(like):
        return f'{{ like = "{like}" }}'
    width, heads = keys["embedding_length"], keys.get("attention.head_count") or 1
    sizes = {"tokens": VOCABULARY, "width": width, "heads": heads, "head-width": width / heads}
    origin = ORIGINS.get(key, "")
    for times in (1.0, 4.0, 0.5, 0.25):
        if origin and value == sizes[origin] * times:
            return f'{{ of = "{origin}", times = {times} }}'
    return json.dumps(float(f"{value:.6g}") if isinstance(value, float) else value)


def with_other_converters_keys(keys: dict[str, Any]) -> dict[str, Any]:
    """Adds the keys that only some releases of the converter write, with the values that their absence means."""
    usual: dict[str, Any] = {"vocab_size": VOCABULARY}
    if heads := keys.get("attention.head_count"):
        length = keys.get("attention.key_length", keys["embedding_length"] // heads)
        usual |= {"attention.key_length": length, "attention.value_length": length, "rope.dimension_count": length}
        usual |= {"attention.head_count_kv": heads, "rope.freq_base": 10000.0}
    return keys | {key: value for key, value in usual.items() if key not in keys}


def changed(value: Any) -> Any:
    if isinstance(value, list):
        return [changed(item) for item in value]
    if isinstance(value, str):
        return "linear"
    return not value if isinstance(value, bool) else value * 2 or 2


class Measurement:
    """What transformers does with the keys and tensors of one architecture."""

    def __init__(self, plain: Sample, scratch: Path) -> None:
        self.plain = plain
        self.scratch = scratch
        self.contents = Contents(plain.path)
        self.keys = with_other_converters_keys(own_keys(self.contents))
        self.required: list[str] = []
        self.read: list[str] = []
        self.defaults: dict[str, str] = {}
        self.assumed: dict[str, str] = {}
        self.effects: dict[str, str] = {}
        self.needed: list[str] = []
        self.optional: list[str] = []

    def try_key(self, sample: Sample, key: str, value: Any) -> bool:
        """Whether transformers reads the key. If it does, notes what happens without it."""
        config = partial(config_with, sample, self.scratch, key)
        usual = config(value)
        fields = ["one that fails"]
        if not error_in(lambda: config(changed(value))):
            fields = [name for name, other in config(changed(value)).items() if other != usual.get(name)]
        # A setting that no class knows stays in the configuration, and changes nothing.
        known = transformers.AutoConfig.for_model(usual["model_type"]).to_dict()
        fields = [name for name in fields if name in known or name.startswith(("rope ", "head_dim", "one that"))]
        if not fields:
            return False
        self.read.append(key)
        says = error_in(lambda: config(None))
        if says.startswith("KeyError"):
            self.required.append(key)
        elif not says:
            same = [name for name in fields if usual.get(name) == value]
            default = config(None).get(same[0]) if same else None
            if isinstance(default, int | float):
                self.defaults[key] = term(key, default, self.keys, self.read)
        return True

    def try_tensors(self) -> None:
        """Takes each kind of tensor away in turn."""
        for kind in dict.fromkeys(map(stem, self.contents.tensors)):
            contents = Contents(self.plain.path)
            contents.tensors = {name: data for name, data in contents.tensors.items() if stem(name) != kind}
            path = contents.write(self.scratch / "trial/model.gguf")
            is_needed = outcome_of(path, self.plain.expected).verdict == "fails"
            (self.needed if is_needed else self.optional).append(kind)

    def try_variant(self, variant: Sample) -> None:
        """What is new in the variant, and is not read, gets the blame for its outcome."""
        contents = Contents(variant.path)
        verdict = outcome_of(variant.path, variant.expected).verdict
        new = [kind for kind in dict.fromkeys(map(stem, contents.tensors)) if kind not in self.needed + self.optional]
        for key, value in own_keys(contents).items():
            if key in self.read or value == self.keys.get(key):
                continue
            if key in self.keys or not self.try_key(variant, key, value):
                new.append(key)
        for name in new:
            self.effects.setdefault(name, verdict)

    def in_some_blocks(self) -> list[str]:
        kinds = [stem(name) for name in self.contents.tensors]
        return [kind for kind in self.needed if ".N." in kind and kinds.count(kind) != self.keys["block_count"]]

    def types(self) -> list[int]:
        """Adds a spare tensor of each type, since transformers decodes before it looks at a name."""
        import gguf

        contents = Contents(self.plain.path)
        taken = []
        for ty, (weights, size) in gguf.GGML_QUANT_SIZES.items():
            contents.tensors["spare.weight"] = np.zeros((2, 256 // weights * size), np.uint8)
            contents.tensor_types = {"spare.weight": ty}
            path = contents.write(self.scratch / "trial/model.gguf")
            if not error_in(partial(load_model, path)):
                taken.append(int(ty))
        return taken


def tokenizers(sample: Sample, scratch: Path) -> str:
    """For each tokenizer that loads, the arrays of which it needs one."""
    lines = []
    for name in TOKENIZERS:
        loads = []
        for kept in [[], ["merges"], ["scores"]]:
            contents = Contents(sample.path).without_weights()
            contents.keys["tokenizer.ggml.model"] = name
            contents.keys["tokenizer.ggml.scores"] = [0.0] * len(contents.keys["tokenizer.ggml.tokens"])
            for array in {"merges", "scores"} - set(kept):
                del contents.keys[f"tokenizer.ggml.{array}"]
            if not error_in(partial(load_tokenizer, contents.write(scratch / "trial/model.gguf"))):
                loads.append(kept)
        if loads:
            lines.append(f"{name} = {json.dumps([] if [] in loads else [kept[0] for kept in loads])}")
    return "{ " + ", ".join(lines) + " }"


def print_list(name: str, items: list[Any]) -> None:
    line = f"{name} = {json.dumps(items)}"
    if len(line) > 120:
        rows = textwrap.wrap(json.dumps(items)[1:-1] + ",", 116, break_on_hyphens=False)
        line = f"{name} = [\n" + "".join(f"    {row}\n" for row in rows) + "]"
    if items:
        print(line)


def print_table(name: str, entries: dict[str, str]) -> None:
    for key, value in entries.items():
        print(f"{name}.{json.dumps(key)} = {value}")


def wrong_settings(sample: Sample) -> str:
    """How the configuration differs from the original's, where no key is to blame."""
    config = load_model(sample.path)[0].config.to_dict()
    names = [name for name in config if "act" in name and config[name] != sample.config.get(name)]
    return ", ".join(f"takes {name} to be {config[name]}, not {sample.config.get(name)}" for name in names)


def print_architecture(name: str, samples: dict[str, Sample], scratch: Path, usual: dict[str, Any]) -> None:
    plain = samples[name]
    outcome = outcome_of(plain.path, plain.expected)
    print(f'\n[architectures.{json.dumps(name)}]\nverdict = "{outcome.verdict}"')
    if outcome.verdict != "runs":
        print(f"says = {json.dumps(outcome.says or wrong_settings(plain))}")
    if outcome.verdict == "fails":
        return
    measured = Measurement(plain, scratch)
    for key, value in measured.keys.items():
        if measured.try_key(plain, key, value):
            continue
        if isinstance(value, list):
            # It repeats for each block what another key says.
            measured.effects[key] = "runs"
        else:
            measured.assumed[key] = term(key, value, measured.keys, measured.read)
    measured.try_tensors()
    for variant in FAMILIES[name].variants:
        measured.try_variant(samples[f"{name}/{variant}"])
    # The architectures with a reader of their own also have their own types.
    if name in usual["own readers"]:
        print_list("types", measured.types())
    if (own := tokenizers(plain, scratch)) != usual["tokenizers"]:
        print(f"tokenizers = {own}")
    print_list("read", measured.read)
    print_list("arrays", [key for key in measured.read if isinstance(measured.keys.get(key), list)])
    print_list("required", measured.required)
    print_list("needed", measured.needed)
    print_list("in-some-blocks", measured.in_some_blocks())
    print_list("optional", measured.optional)
    print_table("defaults", measured.defaults)
    print_table("assumed", measured.assumed)
    print_table("effects", {name: f'"{verdict}"' for name, verdict in measured.effects.items()})


def accepted_architectures(sample: Sample, scratch: Path, names: list[str]) -> list[str]:
    accepted = []
    for name in names:
        contents = Contents(sample.path).without_weights()
        contents.keys["general.architecture"] = name
        path = contents.write(scratch / "trial/model.gguf")
        says = error_in(partial(transformers.AutoConfig.from_pretrained, path.parent, gguf_file=path.name))
        if "is not supported yet" not in says:
            accepted.append(name)
    return accepted


def main(llama_cpp: Path, scratch: Path, architectures: list[str]) -> None:
    from transformers.integrations.gguf import GGUF_CONFIG_ARCHS
    from transformers.integrations.gguf.gguf_tokenizer_mapping import GGUF_PRE_TOKENIZER_SPLITS
    from transformers.modeling_gguf_pytorch_utils import GGUF_SUPPORTED_ARCHITECTURES

    names = [f"{name}/{variant}".strip("/") for name, family in FAMILIES.items() for variant in ["", *family.variants]]
    samples = make_samples(llama_cpp, scratch, names)
    usual = {"tokenizers": tokenizers(samples["llama"], scratch), "own readers": GGUF_CONFIG_ARCHS}
    print("# Measured by `cargo xtask transformers`; docs/contributing/transformers.md explains it. Do not edit.")
    print(f'version = "transformers {transformers.__version__}"')
    print_list("types", Measurement(samples["llama"], scratch).types())
    print(f"tokenizers = {usual['tokenizers']}")
    print_list("pre-tokenizers", sorted(GGUF_PRE_TOKENIZER_SPLITS))
    candidates = sorted({*architectures, *GGUF_SUPPORTED_ARCHITECTURES} - {"general", "tokenizer"} - set(FAMILIES))
    print_list("unmeasured", accepted_architectures(samples["llama"], scratch, candidates))
    for name in FAMILIES:
        print_architecture(name, samples, scratch, usual)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
