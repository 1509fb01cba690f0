from __future__ import annotations

import subprocess
import sys
from pathlib import Path

import gguf
import ggufix
from gguf import GGMLQuantizationType as Type
from support import finish, keys_in, noise, tensors_in, write_draft

EXAMPLES = Path(__file__).parents[3] / "examples"


def run(example: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, EXAMPLES / example, *arguments], check=True)


def test_quantized_norms_writes_what_fix_writes() -> None:
    writer = gguf.GGUFWriter("model.gguf", "qwen_image")
    for name, shape, type in [
        ("img_in.weight", (32, 64), Type.Q8_0),
        ("img_in.bias", (32,), Type.BF16),
        ("transformer_blocks.0.attn.norm_q.weight", (128,), Type.Q8_0),
    ]:
        writer.add_tensor(name, gguf.quantize(noise(*shape), type), raw_dtype=type)
    finish(writer)
    run("quantized_norms.py", "model.gguf", "example.gguf")
    fixed = ggufix.fix("model.gguf", "fixed.gguf", runtime="diffusers", only="quantized-norm", partial=True)
    assert fixed.repaired
    assert Path("example.gguf").read_bytes() == Path("fixed.gguf").read_bytes()


def test_draft_model_gives_a_draft_that_runs(sound: Path) -> None:
    write_draft("draft.gguf")
    assert ggufix.check("draft.gguf").verdicts == {"llama.cpp": "fails"}
    run("draft_model.py", "draft.gguf", sound, "example.gguf")
    assert ggufix.check("example.gguf").verdicts == {"llama.cpp": "runs"}
    ggufix.fix("draft.gguf", "fixed.gguf", source=sound)
    assert list(tensors_in("example.gguf")) == list(tensors_in("fixed.gguf"))
    assert keys_in("fixed.gguf").items() <= keys_in("example.gguf").items()
