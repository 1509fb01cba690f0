"""Saves models from Python for llama.cpp to run, and has gguf-py read one of them back.

It is given the folder with SmolLM2, and works in a folder that has a copy of the examples.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import gguf
import ggufix
from numpy.testing import assert_array_equal
from support import write_draft

EMBEDDING = "token_embd.weight"


def rebuild(f16: Path, out: str) -> None:
    """Makes a Q8_0 model from nothing but Python's values and NumPy's arrays."""
    old, new = ggufix.open(f16), ggufix.new()
    for name, value in old.keys.items():
        new.keys.set(name, value, old.keys.type_of(name))
    for name, tensor in old.tensors.items():
        new.tensors.set(name, tensor.numpy(), "Q8_0" if tensor.ndim == 2 else "F32")
    new.save(out)


def read_back(path: str, quantized: Path) -> None:
    model, reader, expected = ggufix.open(path), gguf.GGUFReader(path), ggufix.open(quantized)
    keys = {name: field.contents() for name, field in reader.fields.items() if not name.startswith("GGUF.")}
    assert keys == dict(model.keys)
    assert [tensor.name for tensor in reader.tensors] == list(model.tensors)
    for tensor in reader.tensors:
        assert_array_equal(gguf.dequantize(tensor.data, tensor.tensor_type), model.tensors[tensor.name].numpy())
        assert tensor.data.tobytes() == expected.tensors[tensor.name].raw().tobytes(), tensor.name
    print(f"gguf-py reads the same {len(keys)} keys and {len(reader.tensors)} tensors, which are llama-quantize's")


def edit_in_place(quantized: Path, out: str) -> None:
    """Moves the weights, spoils the embedding, and brings it back by rows."""
    shutil.copy(quantized, out)
    model, original = ggufix.open(out), ggufix.open(quantized).tensors[EMBEDDING]
    model.keys["general.description"] = "x" * 10_000
    model.save(in_place=True)
    rows = slice(0, 2000)
    model.tensors.set_rows(EMBEDDING, rows, original[rows] * 0)
    model.tensors.set_rows(EMBEDDING, rows, original.raw(rows), raw=True)
    model.save(in_place=True)


def main() -> None:
    smollm2 = Path(sys.argv[1])
    quantized = smollm2 / "q8_0.gguf"
    rebuild(smollm2 / "f16.gguf", "rebuilt.gguf")
    read_back("rebuilt.gguf", quantized)
    edit_in_place(quantized, "in-place.gguf")
    write_draft("draft.gguf")
    example = [sys.executable, "examples/draft_model.py", "draft.gguf", str(quantized), "draft.fixed.gguf"]
    subprocess.run(example, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
