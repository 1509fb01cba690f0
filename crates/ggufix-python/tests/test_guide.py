from __future__ import annotations

import re
from pathlib import Path
from typing import Any

GUIDE = Path(__file__).parents[3] / "docs/python.md"


def test_the_code_of_the_guide_runs_from_top_to_bottom(sound: Path, broken: Path) -> None:
    before = sound.rename("model.gguf").read_bytes()
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(encoding="utf-8"), re.DOTALL)
    names: dict[str, Any] = {}
    exec("".join(blocks), names)  # noqa: S102
    assert Path("model.gguf").read_bytes() == before
    assert names["ggufix"].open("new.gguf").keys["tokenizer.ggml.tokens"][-1] == "<|mine|>"
