"""The faults that conversions and downloads make in weights, each put into any model."""

import importlib
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

ALIGNMENT = 32


def gguf() -> Any:
    """The converter's own package, which can be imported only once the converter is on the path."""
    return importlib.import_module("gguf")


@dataclass(frozen=True)
class Tensor:
    name: str
    # With the length of a row last.
    shape: tuple[int, ...]
    type: Any
    data: bytes

    def rows(self) -> Any:
        return np.frombuffer(self.data, np.uint8).reshape(*self.shape[:-1], -1)

    def values(self) -> Any:
        return np.array(gguf().quants.dequantize(self.rows(), self.type)).reshape(self.shape)

    def holding(self, values: Any) -> "Tensor":
        data = gguf().quants.quantize(np.ascontiguousarray(values, np.float32), self.type).tobytes()
        return replace(self, shape=values.shape, data=data)


@dataclass(frozen=True)
class Model:
    key_count: int
    keys: bytes
    tensors: list[Tensor]
    # The bytes that are lost at the end of the file.
    cut: int = 0

    @staticmethod
    def read(path: Path) -> "Model":
        reader = gguf().GGUFReader(path)
        tensors = [
            Tensor(it.name, tuple(map(int, reversed(it.shape))), it.tensor_type, it.data.tobytes())
            for it in reader.tensors
        ]
        keys = bytes(reader.data[24 : reader.tensors[0].field.offset])
        return Model(reader.fields["GGUF.kv_count"].contents(), keys, tensors)

    def write(self, path: Path) -> Path:
        def padded(data: bytes) -> bytes:
            return data + bytes(-len(data) % ALIGNMENT)

        header = b"GGUF" + struct.pack("<IQQ", 3, len(self.tensors), self.key_count) + self.keys
        offset = 0
        for tensor in self.tensors:
            name, dims = tensor.name.encode(), tensor.shape[::-1]
            layout = f"<Q{len(name)}sI{len(dims)}QIQ"
            header += struct.pack(layout, len(name), name, len(dims), *dims, tensor.type, offset)
            offset += len(padded(tensor.data))
        whole = b"".join(map(padded, [header, *(tensor.data for tensor in self.tensors)]))
        path.write_bytes(whole[: len(whole) - self.cut])
        return path

    def with_tensors(self, *changed: Tensor) -> "Model":
        by_name = {tensor.name: tensor for tensor in changed}
        return replace(self, tensors=[by_name.get(tensor.name, tensor) for tensor in self.tensors])

    def matrices(self) -> list[Tensor]:
        """The matrices and stacks of experts in the blocks, in whose shape nothing is cut into unequal parts."""
        in_blocks = [tensor for tensor in self.tensors if "blk." in tensor.name and len(tensor.shape) > 1]
        return [tensor for tensor in in_blocks if tensor.shape[-1] % 32 == tensor.shape[-2] % 32 == 0]

    def like(self, tensor: Tensor) -> list[Tensor]:
        """The tensors that have the same job in every block."""
        kind = re.sub(r"\d+", "", tensor.name, count=1)
        return [other for other in self.tensors if re.sub(r"\d+", "", other.name, count=1) == kind]


def pair_rows(model: Model, random: Random) -> Model:
    """RoPE's order of rows, applied once more and for a wrong number of heads."""
    heads = random.choice([1, 2, 4])

    def paired(tensor: Tensor) -> Tensor:
        rows = tensor.rows()
        return replace(tensor, data=rows.reshape(heads, 2, -1, rows.shape[-1]).swapaxes(1, 2).tobytes())

    return model.with_tensors(*map(paired, model.like(random.choice(model.matrices()))))


def shift_norms(model: Model, random: Random) -> Model | None:
    norms = [tensor for tensor in model.tensors if tensor.name.endswith("norm.weight")]
    if not norms:
        return None
    offset = random.choice([1, -1])
    return model.with_tensors(*(norm.holding(norm.values() + offset) for norm in model.like(random.choice(norms))))


def transpose(model: Model, random: Random) -> Model:
    chosen = model.like(random.choice(model.matrices()))
    return model.with_tensors(*(tensor.holding(tensor.values().swapaxes(-1, -2)) for tensor in chosen))


def swap(model: Model, random: Random) -> Model:
    matrices = model.matrices()
    pairs = [(a, b) for a in matrices for b in matrices if a.name < b.name and a.shape == b.shape]
    a, b = random.choice(pairs)
    return model.with_tensors(replace(b, name=a.name), replace(a, name=b.name))


def drop(model: Model, random: Random) -> Model:
    lost = random.choice([tensor for tensor in model.tensors if "blk." in tensor.name])
    return replace(model, tensors=[tensor for tensor in model.tensors if tensor is not lost])


def put_nan(model: Model, random: Random) -> Model:
    tensor = random.choice(model.matrices())
    rows = tensor.rows().reshape(-1, tensor.rows().shape[-1]).copy()
    rows[random.randrange(len(rows)), :4] = 0xFF
    return model.with_tensors(replace(tensor, data=rows.tobytes()))


def put_zeros(model: Model, random: Random) -> Model:
    """From some byte of a matrix to its end, or all of it."""
    tensor = random.choice(model.matrices())
    kept = random.choice([0, random.randrange(len(tensor.data) // 2)])
    return model.with_tensors(replace(tensor, data=tensor.data[:kept].ljust(len(tensor.data), b"\0")))


def cut_off(model: Model, random: Random) -> Model:
    return replace(model, cut=random.randrange(ALIGNMENT, sum(len(tensor.data) for tensor in model.tensors) // 4))


def disturbed(tensor: Tensor, share: float, random: Random) -> Tensor:
    values = tensor.values()
    noise = np.random.default_rng(random.randrange(1 << 32)).normal(0, share * values.std(), values.shape)
    return tensor.holding(values + noise)


def disturb_one(model: Model, random: Random) -> Model:
    return model.with_tensors(disturbed(random.choice(model.matrices()), 0.3, random))


def fine_tune(model: Model, random: Random) -> Model:
    return model.with_tensors(*(disturbed(tensor, 0.03, random) for tensor in model.matrices()))


@dataclass(frozen=True)
class Fault:
    # Gives None for a model that has no place for this fault.
    make: Callable[[Model, Random], Model | None]
    rule: str
    repair: str | None
    needs_deep: bool = False


FAULTS = [
    Fault(pair_rows, "row-order", "exact"),
    Fault(shift_norms, "shifted-weights", "exact"),
    Fault(transpose, "transposed-tensor", "exact"),
    Fault(swap, "swapped-tensors", "exact"),
    Fault(drop, "lost-tensor", "exact"),
    Fault(put_nan, "non-finite-weights", "exact", needs_deep=True),
    Fault(put_zeros, "zeroed-weights", "exact", needs_deep=True),
    Fault(cut_off, "truncated", "exact"),
    Fault(disturb_one, "deviating-tensor", "guess"),
    Fault(fine_tune, "different-weights", None),
]
