"""conversions_suite.py LLAMA_CPP GGUFIX ANSWER FOLDER [NAME...]

The real converter makes a tiny model of each specimen. ggufix must pass it as converted and as quantized, name each
fault that is put into it, and repair the fault so that llama.cpp answers as it does with the sound model.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from conversion_checkpoints import SPECIMENS, Converter, write_specimens
from weight_faults import FAULTS, Fault, Model

PROMPT = [1, 40, 77, 108, 9, 201]
# Each specimen takes the next. The types that need an importance matrix are tried on real models.
FILE_TYPES = ["Q4_K_M", "Q4_0", "Q5_K_S", "Q3_K_M", "Q6_K", "Q2_K", "Q5_1", "IQ4_XS", "Q4_1", "Q5_0", "TQ2_0", "Q2_0"]
# These are converted with the options that join tensors.
FUSED = {"mistral", "qwen2", "qwen3next", "qwen35moe-fused"}
# Computed from config.json, so the original has nothing to compare them with.
COMPUTED = {"rope_freqs.weight"}


@dataclass(frozen=True)
class Tools:
    ggufix: str
    answer_program: str

    def json(self, *args: str | Path) -> Any:
        done = subprocess.run([self.ggufix, *args, "--json"], capture_output=True, text=True, check=False)
        assert done.returncode in (0, 1), f"ggufix {args} ended with {done.returncode}: {done.stdout}{done.stderr}"
        return json.loads(done.stdout)

    def answer(self, model: Path, tokens: list[int]) -> Any:
        done = subprocess.run([self.answer_program, model, *map(str, tokens)], capture_output=True, check=False)
        assert done.returncode == 0, f"llama.cpp refuses {model.name}: {done.stderr.decode()}"
        return np.frombuffer(done.stdout, np.float32)

    def quantize(self, model: Path, out: Path, file_type: int) -> Path:
        subprocess.run([self.answer_program, "--quantize", model, out, str(int(file_type))], check=True)
        return out

    def complaints(self, model: Path, source: Path) -> list[str]:
        """All that is wrong with what ggufix says about a sound model, from a sample and in full."""
        found = []
        for depth in [], ["--deep"]:
            report = self.json("check", model, "--source", source, *depth)
            found += [f"{it['rule']}: {it['message']}" for it in report["findings"] if it["severity"] != "note"]
            weights = report["weights"]
            if weights is None or weights["tensors"] - weights["compared"] > len(COMPUTED):
                found.append(f"too few tensors were compared: {weights}")
        return [f"{model.name}: {complaint}" for complaint in found]


@dataclass
class Tally:
    faults: int = 0
    named: int = 0
    repairs: int = 0
    misses: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def try_fault(tools: Tools, fault: Fault, sound: Path, source: Path, tally: Tally) -> None:
    model = Model.read(sound)
    damaged = fault.make(model, Random(f"{source.name} {fault.rule}"))
    if damaged is None:
        return
    broken = damaged.write(source.parent / f"{source.name}.{fault.make.__name__}.gguf")
    args: list[str | Path] = [broken, "--source", source, *["--deep"] * fault.needs_deep]
    findings = tools.json("check", *args)["findings"]
    said = [(it["rule"], it["repair"]) for it in findings if it["severity"] != "note"]
    tally.faults += 1
    if said != [(fault.rule, fault.repair)]:
        tally.misses.append(f"{broken.name}: {said}")
        return
    tally.named += 1
    if fault.repair:
        fixed = broken.with_suffix(".fixed")
        tools.json("fix", *args, "-o", fixed, *["--guess"] * (fault.repair == "guess"))
        expected, got = tools.answer(sound, PROMPT), tools.answer(fixed, PROMPT)
        # A tensor that was made anew may be rounded otherwise, or have a finer type. Scores can be near zero.
        error = np.linalg.norm(got - expected) / max(float(np.linalg.norm(expected)), 1.0)
        tally.repairs += 1
        if not error <= 0.03:
            tally.failures.append(f"{broken.name}: after the repair, llama.cpp's answer is off by {error:.1%}")
        fixed.unlink()
    broken.unlink()


def try_specimen(tools: Tools, source: Path, file_type: Any, with_faults: Any) -> Tally:
    tally = Tally()
    converted = source.parent / f"{source.name}.f16.gguf"
    try:
        if source.name == "bert-reranker":
            # The converter drops its pooler, which is a true fault.
            with_pooler = source.parent / f"{source.name}.pooler.gguf"
            tools.json("fix", converted, "--source", source, "--only", "missing-pooler", "-o", with_pooler)
            converted = with_pooler
        sound = tools.quantize(converted, source.parent / f"{source.name}.q8_0.gguf", with_faults)
        other = tools.quantize(converted, source.parent / f"{source.name}.{file_type.name}.gguf", file_type)
        for model in converted, sound, other:
            tally.failures += tools.complaints(model, source)
        for fault in FAULTS:
            try_fault(tools, fault, sound, source, tally)
    except (AssertionError, subprocess.CalledProcessError) as error:
        tally.failures.append(f"{source.name}: {error}")
    return tally


def main(llama_cpp: str, ggufix: str, answer: str, scratch: str, *wanted: str) -> int:
    converter, tools, folder = Converter(Path(llama_cpp)), Tools(ggufix, answer), Path(scratch)
    names = list(wanted or SPECIMENS)
    write_specimens(converter, folder, names)
    for name in names:
        fused = name in FUSED
        out = folder / f"{name}.f16.gguf"
        converter.convert(folder / name, out, "MOSTLY_F16", fuse_qkv=fused, fuse_gate_up_exps=fused)

    def try_named(name: str) -> Tally:
        types = converter.gguf.LlamaFileType
        file_type = FILE_TYPES[list(SPECIMENS).index(name) % len(FILE_TYPES)]
        return try_specimen(tools, folder / name, types[f"MOSTLY_{file_type}"], types.MOSTLY_Q8_0)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        tallies = list(pool.map(try_named, names))
    faults, named = sum(it.faults for it in tallies), sum(it.named for it in tallies)
    failures = [failure for tally in tallies for failure in tally.failures]
    for tally in tallies:
        print(*(f"not named: {miss}\n" for miss in tally.misses), sep="", end="")
    print(*(f"FAILED {failure}\n" for failure in failures), sep="", end="")
    print(f"{len(names)} specimens, each in 3 types; {named} of {faults} faults named", end="; ")
    print(f"{sum(it.repairs for it in tallies)} repairs run in llama.cpp")
    return int(bool(failures) or named < 0.98 * faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
