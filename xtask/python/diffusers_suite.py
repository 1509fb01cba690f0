"""diffusers_suite.py GGUFIX FOLDER: holds ggufix's verdicts and repairs to the real diffusers.

Each case damages a small model as a converter does. ggufix must say that diffusers fails exactly when it does, and
after the repair a forward pass must give what the dense model gives with the same, decoded weights.
"""

import json
import subprocess
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import diffusers
import diffusion_models as models
import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Type
from safetensors.torch import save_file

# The same weights and the same operations leave nothing but the order of additions.
TOLERANCE = 1e-5
WITHOUT_REPAIR = {"image-tensor-type", "missing-diffusion-block", "missing-diffusion-tensor"}


@dataclass
class Stored:
    name: str
    values: Any
    type: Any
    # Outermost first, as torch has it.
    shape: tuple[int, ...]
    keys: dict[str, Any] = field(default_factory=dict)

    def blocks(self) -> Any:
        blocks = gguf.quants.quantize(self.values.reshape(self.shape), self.type)
        if self.type == Type.Q8_0:
            # diffusers decodes in 16 bits, which is exact only if a block's scale has no more than four.
            blocks[..., ::34] &= 0x80
        return blocks


Damage = Callable[[Stored], Stored | None]


def packed(tensor: Stored) -> Stored:
    return replace(tensor, type=Type.Q8_0 if tensor.shape[-1] % 32 == 0 else Type.BF16)


def sound(tensor: Stored) -> Stored:
    return tensor


def quantized_norms(tensor: Stored) -> Stored:
    return packed(tensor) if len(tensor.shape) == 1 and tensor.name.endswith(".weight") else tensor


def bf16_norms(tensor: Stored) -> Stored:
    return replace(tensor, type=Type.BF16) if len(tensor.shape) == 1 and tensor.name.endswith(".weight") else tensor


def quantized_biases(tensor: Stored) -> Stored:
    return packed(tensor) if tensor.name.endswith(".bias") else tensor


def quantized_tables(tensor: Stored) -> Stored:
    return tensor if tensor.name.endswith((".weight", ".bias")) else packed(tensor)


def bf16_convolutions(tensor: Stored) -> Stored:
    return packed(tensor) if len(tensor.shape) > 3 else tensor


def dropped_ones(tensor: Stored) -> Stored:
    return replace(tensor, shape=tensor.shape[1:]) if len(tensor.shape) > 1 and tensor.shape[0] == 1 else tensor


def folded_kernel(tensor: Stored) -> Stored:
    shape = tensor.shape
    return replace(tensor, shape=(shape[0] * shape[1], *shape[2:])) if len(shape) == 5 else tensor


def lost_kernel(tensor: Stored) -> Stored | None:
    return None if len(tensor.shape) == 5 else tensor


def lost_output_layer(tensor: Stored) -> Stored | None:
    return None if tensor.name == "proj_out.weight" else tensor


def lost_norm(tensor: Stored) -> Stored | None:
    return None if tensor.name == "layers.1.adaLN_mlp_ln.weight" else tensor


def lost_block(tensor: Stored) -> Stored | None:
    return None if tensor.name.startswith("transformer_blocks.0.") else tensor


def rows_of_256(tensor: Stored) -> Stored:
    if len(tensor.shape) == 1 or tensor.values.size % 256:
        return tensor
    keys = {f"comfy.gguf.orig_shape.{tensor.name}": list(tensor.shape)}
    return replace(tensor, type=Type.Q8_0, shape=(tensor.values.size // 256, 256), keys=keys)


def projections_as_convolutions(tensor: Stored) -> Stored:
    is_projection = tensor.name.endswith((".proj_in.weight", ".proj_out.weight"))
    return replace(tensor, type=Type.F16, shape=(*tensor.shape, 1, 1)) if is_projection else tensor


def prefixed(tensor: Stored) -> Stored:
    return replace(tensor, name=f"model.diffusion_model.{tensor.name}")


def mxfp4(tensor: Stored) -> Stored:
    return replace(tensor, type=Type.MXFP4) if tensor.type == Type.Q8_0 else tensor


def everything(tensor: Stored) -> Stored:
    """All that stable-diffusion.cpp's converter can do to a tensor."""
    return packed(dropped_ones(folded_kernel(tensor)))


# Each damage with the rule that must report it, or None where diffusers copes.
CASES: list[tuple[Callable[[], models.Family], dict[Damage, str | None]]] = [
    (models.qwen_image_21, {quantized_norms: "quantized-norm", bf16_norms: "quantized-norm", prefixed: None}),
    (models.qwen_image, {quantized_biases: "quantized-norm", prefixed: "diffusion-prefix", mxfp4: "image-tensor-type"}),
    (
        models.wan,
        {
            quantized_tables: None,
            prefixed: None,
            dropped_ones: "dropped-dimension",
            folded_kernel: "folded-convolution",
            bf16_convolutions: "undecoded-tensor",
            lost_kernel: "missing-convolution",
            everything: "quantized-norm",
        },
    ),
    (models.ltx, {quantized_tables: "undecoded-tensor", everything: "quantized-norm"}),
    (models.sd3, {dropped_ones: "dropped-dimension", everything: "undecoded-tensor"}),
    (models.flux, {everything: "quantized-norm", lost_output_layer: "missing-diffusion-tensor"}),
    (models.ernie_image, {everything: "quantized-norm", prefixed: None, lost_norm: "missing-diffusion-tensor"}),
    (models.krea_2, {everything: "quantized-norm", lost_block: "missing-diffusion-block"}),
    (models.z_image, {dropped_ones: "dropped-dimension", everything: "undecoded-tensor"}),
    (models.hunyuan_video, {everything: "folded-convolution"}),
    (models.sdxl, {rows_of_256: "reshaped-tensor", projections_as_convolutions: "linear-as-convolution"}),
]


def write(path: Path, tensors: list[Stored]) -> None:
    writer = gguf.GGUFWriter(path, "")
    writer.kv_data[0].clear()
    for tensor in tensors:
        for name, value in tensor.keys.items():
            writer.add_array(name, value)
        writer.add_tensor(tensor.name, tensor.blocks(), raw_dtype=tensor.type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@dataclass
class Bench:
    ggufix: str
    folder: Path
    family: models.Family
    weights: dict[str, Any]

    def forward(self, model: Any) -> Any:
        output = model(**self.family.inputs, return_dict=False)[0]
        return output[0] if isinstance(output, list) else output

    def load_and_run(self, path: Path) -> Any:
        quantization = diffusers.GGUFQuantizationConfig(compute_dtype=torch.float32)
        loader = type(self.family.model).from_single_file
        return self.forward(loader(str(path), config=str(self.folder), quantization_config=quantization))

    def run_ggufix(self, *args: str | Path) -> dict[str, Any]:
        flags = ["--for", "diffusers", "--json", "--source", str(self.folder / "original.safetensors")]
        done = subprocess.run([self.ggufix, *args, *flags], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), done.stderr
        return dict(json.loads(done.stdout))

    def damaged(self, damage: Damage) -> tuple[list[Stored], Any]:
        """The tensors of the file, and what the dense model computes with their values."""
        tensors, dense = [], dict(self.weights)
        for name, weight in self.weights.items():
            is_linear = isinstance(self.family.model.get_submodule(name.rpartition(".")[0]), torch.nn.Linear)
            tensor = Stored(self.family.rename(name), weight.numpy(), Type.F32, tuple(weight.shape))
            if stored := damage(packed(tensor) if is_linear and weight.ndim == 2 else tensor):
                tensors.append(stored)
                values = gguf.quants.dequantize(stored.blocks(), stored.type).astype(np.float32)
                dense[name] = torch.from_numpy(values).reshape(weight.shape)
        self.family.model.load_state_dict(dense)
        return tensors, self.forward(self.family.model)

    def judge(self, damage: Damage, rule: str | None) -> str:
        broken, fixed = self.folder / "broken.gguf", self.folder / f"{damage.__name__}.gguf"
        tensors, reference = self.damaged(damage)
        write(broken, tensors)
        report = self.run_ggufix("check", broken)
        errors = [finding["rule"] for finding in report["findings"] if finding["severity"] == "error"]
        assert (rule in errors) if rule else report["verdicts"] == {"diffusers": "runs"}, report
        if rule is None:
            return f"runs, {distance(self.load_and_run(broken), reference)}"
        try:
            output = self.load_and_run(broken)
        except Exception as error:  # noqa: BLE001 - diffusers fails in many ways
            said = f'fails with "{" ".join(str(error).split())[:110]}"'
        else:
            raise AssertionError(f"a false alarm: diffusers runs the file, {distance(output, reference)}")
        self.run_ggufix("fix", broken, "-o", fixed)
        if rule in WITHOUT_REPAIR:
            assert not fixed.exists()
            return f"{said}; declined"
        assert self.run_ggufix("check", fixed)["verdicts"] == {"diffusers": "runs"}
        return f"{said}; repaired, {distance(self.load_and_run(fixed), reference)}"


def distance(output: Any, reference: Any) -> str:
    error = float((output - reference).abs().max() / reference.abs().max())
    assert error <= TOLERANCE, f"the output is {error} off the reference"
    return f"{error:.0e} off the reference"


def main(ggufix: str, scratch: str) -> None:
    warnings.simplefilter("ignore")
    diffusers.logging.set_verbosity(diffusers.logging.CRITICAL)
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    for build, damages in CASES:
        family, folder = build(), Path(scratch) / build.__name__
        weights = {name: weight.clone() for name, weight in models.randomised(family.model).state_dict().items()}
        family.model.save_config(folder)
        save_file({family.rename(name): weight for name, weight in weights.items()}, folder / "original.safetensors")
        bench = Bench(ggufix, folder, family, weights)
        for damage, rule in [(sound, None), *damages.items()]:
            print(f"{family.name}, {damage.__name__}:", end=" ", flush=True)
            print(bench.judge(damage, rule))


if __name__ == "__main__":
    main(*sys.argv[1:])
