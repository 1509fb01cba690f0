"""diffusion_names_suite.py GGUFIX FOLDER: holds the rules on missing tensors to the names of diffusers' own models.

Every model is built without weights. As it is, none may get a finding about missing tensors. With a block or a tensor
taken out, the models of the families that ggufix knows must get one.
"""

import json
import random
import re
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import diffusers
import gguf
import numpy as np
import torch

MISSING = {"missing-diffusion-block", "missing-diffusion-tensor", "missing-convolution"}
LOSSES_PER_MODEL = 12
SDXL = {
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
    "transformer_layers_per_block": (1, 2, 10, 1),
}

# Each class with the settings that differ from its defaults, which are those of a published model.
KNOWN: list[tuple[str, dict[str, Any]]] = [
    ("FluxTransformer2DModel", {}),
    ("Flux2Transformer2DModel", {"guidance_embeds": False}),
    ("ChromaTransformer2DModel", {}),
    ("SD3Transformer2DModel", {"dual_attention_layers": tuple(range(13)), "num_layers": 24, "qk_norm": "rms_norm"}),
    ("AuraFlowTransformer2DModel", {}),
    ("QwenImageTransformer2DModel", {}),
    ("QwenImage21Transformer2DModel", {}),
    ("ZImageTransformer2DModel", {}),
    ("Lumina2Transformer2DModel", {}),
    ("ErnieImageTransformer2DModel", {}),
    ("Krea2Transformer2DModel", {}),
    ("WanTransformer3DModel", {}),
    ("WanVACETransformer3DModel", {}),
    ("LTXVideoTransformer3DModel", {}),
    ("LTX2VideoTransformer3DModel", {}),
    ("HunyuanVideoTransformer3DModel", {}),
    ("CosmosTransformer3DModel", {}),
]
UNETS: list[tuple[str, dict[str, Any]]] = [("UNet2DConditionModel", {}), ("UNet2DConditionModel", SDXL)]


def tensor_names(model_class: str, settings: dict[str, Any]) -> list[str]:
    with torch.device("meta"):
        return list(getattr(diffusers, model_class)(**settings).state_dict())


def write(path: Path, names: list[str]) -> None:
    writer = gguf.GGUFWriter(path, "")
    writer.kv_data[0].clear()
    for name in names:
        writer.add_tensor_info(name, (8,), np.dtype(np.float32), 32)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    with path.open("ab") as file:
        file.write(bytes(-file.tell() % 32 + 32 * len(names)))


def reports(ggufix: str, folder: Path) -> dict[str, Any]:
    done = subprocess.run([ggufix, "check", folder, "--json"], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stderr
    return {Path(report["path"]).stem: report for report in map(json.loads, done.stdout.splitlines())}


def finds_missing(report: dict[str, Any]) -> bool:
    return any(finding["rule"] in MISSING for finding in report["findings"])


def check_sound_models(ggufix: str, folder: Path) -> None:
    """Every transformer that diffusers can build from its defaults, whether ggufix knows the family or not."""
    folder.mkdir()
    others = sorted(name for name in dir(diffusers) if re.fullmatch(r"\w+Transformer[23]DModel", name))
    for number, (model_class, settings) in enumerate([*KNOWN, *UNETS, *((name, {}) for name in others)]):
        try:
            names = tensor_names(model_class, settings)
        except Exception:  # Some classes have no usable defaults.
            if number < len(KNOWN) + len(UNETS):
                raise
            continue
        write(folder / f"{number}-{model_class}.gguf", names)
    found = reports(ggufix, folder)
    alarms = [name for name, report in found.items() if finds_missing(report)]
    overlooked = [name for name, report in found.items() if "diffusers" not in report["verdicts"]]
    print(f"{len(found)} whole models: {len(alarms)} false alarms, {len(overlooked)} not taken for diffusion models")
    assert not alarms, alarms
    assert len(overlooked) <= len(found) // 20, overlooked


def check_losses(ggufix: str, folder: Path) -> None:
    folder.mkdir()
    chance = random.Random(0)
    for model_class, settings in KNOWN:
        names = tensor_names(model_class, settings)
        inner = [name for name in names if re.search(r"(blocks|layers|refiner)\.\d", name)]
        outer = sorted(set(names) - set(inner))
        stack = inner[len(inner) // 2].split(".")[0]
        write(folder / f"{model_class}-block.gguf", [name for name in names if not name.startswith(f"{stack}.1.")])
        for lost in chance.sample(inner, LOSSES_PER_MODEL // 2) + chance.sample(outer, LOSSES_PER_MODEL // 2):
            write(folder / f"{model_class}-{lost}.gguf", [name for name in names if name != lost])
    found = reports(ggufix, folder)
    missed = [name for name, report in found.items() if not finds_missing(report)]
    print(f"{len(found) - len(missed)} of {len(found)} losses of a block or a tensor are found; missed: {missed}")
    assert len(missed) <= len(found) // 20


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    check_sound_models(sys.argv[1], Path(sys.argv[2]) / "whole")
    check_losses(sys.argv[1], Path(sys.argv[2]) / "losses")
