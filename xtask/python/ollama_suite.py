"""ollama_suite.py GGUFIX FOLDER OLLAMA ENCODE_MEDIA (RUNTIME LOGITS)...: holds the dialects to Ollama and llama.cpp.

Ollama serves on loopback, with a store and a home in FOLDER and without its cloud. Nothing is pulled or pushed.
`FAMILIES=gemma3,lfm2` limits the run to those checkpoints.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import checkpoints
import numpy as np
import torch
import transformers

TOKENS = [2, *range(20, 300, 9)]
# ggml rounds activations to 16 bits, or to 8 for MXFP4. A wrong key or a misplaced row gives ten times as much.
TOLERANCE = 0.02

Environment = dict[str, str]


def run(*command: str | Path | int, env: Environment | None = None) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    return subprocess.run(words, env=env, capture_output=True, text=True, errors="replace", check=False)


def succeed(*command: str | Path | int, env: Environment | None = None) -> str:
    done = run(*command, env=env)
    assert done.returncode == 0, f"{command[:3]} ended with {done.returncode}:\n{done.stdout}{done.stderr[-2000:]}"
    return done.stdout


@contextmanager
def serving(ollama: str, folder: Path) -> Iterator[Environment]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    env = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "store"), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with open(folder / "ollama.log", "wb") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 60
        while run(ollama, "list", env=env).returncode:
            assert server.poll() is None and time.monotonic() < deadline, (folder / "ollama.log").read_text()
            time.sleep(0.2)
        yield env
    finally:
        server.terminate()
        server.wait()


def distance(path: Path, reference: Any) -> float:
    found, expected = np.fromfile(path, np.float32), reference.flatten().numpy()
    assert found.size == expected.size, f"{found.size} numbers, expected {expected.size}"
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def close(what: str, path: Path, reference: Any) -> str:
    error = distance(path, reference)
    assert error < TOLERANCE, f"{what} is {error:.1%} off transformers"
    return f"{what} {error:.2%}"


@dataclass
class Bench:
    ggufix: str
    ollama: str
    encode_media: str
    # The program that computes logits, for each build of llama.cpp.
    builds: dict[str, str]
    env: Environment

    def report(self, *args: str | Path) -> dict[str, Any]:
        done = run(self.ggufix, *args, "--json", env=self.env)
        assert done.returncode in (0, 1), done.stderr
        return dict(json.loads(done.stdout))

    def store(self) -> dict[Path, int]:
        return {path: path.stat().st_mtime_ns for path in Path(self.env["OLLAMA_MODELS"]).rglob("*")}

    def convert(self, folder: Path) -> Path:
        """Has Ollama convert the checkpoint, and returns the blob that it wrote."""
        (folder / "Modelfile").write_text("FROM .\n")
        succeed(self.ollama, "create", folder.name, "-f", folder / "Modelfile", env=self.env)
        lines = succeed(self.ollama, "show", "--modelfile", folder.name, env=self.env).splitlines()
        return next(Path(line.removeprefix("FROM ")) for line in lines if line.startswith("FROM "))

    def before(self, name: str, blob: Path, out: Path, logits: Any) -> Iterator[str]:
        """What each build makes of the file as it is, which must be what ggufix says."""
        for runtime, program in self.builds.items():
            verdict = self.report("check", name, "--for", runtime)["verdicts"][runtime]
            done = run(program, blob, out, *TOKENS)
            if done.returncode:
                assert verdict == "fails", f"{runtime} fails, and the verdict is {verdict}: {done.stderr}"
                yield f'{runtime} says "{done.stderr.splitlines()[0][-100:]}"'
            else:
                assert verdict != "fails", f"a false alarm: {runtime} runs the file"
                yield f"{runtime} runs it, {distance(out, logits):.2%} off"

    def after(self, fixed: Path, out: Path, checkpoint: checkpoints.Checkpoint, logits: Any) -> Iterator[str]:
        for runtime, program in self.builds.items():
            succeed(program, fixed, out, *TOKENS)
            yield close(runtime, out, logits)
        projector, media = fixed.with_name(f"mmproj-{fixed.name}"), out.with_suffix(".in")
        assert projector.exists() == (checkpoint.see is not None)
        if checkpoint.see:
            succeed(self.ggufix, "check", projector)
            image = torch.randint(256, (checkpoint.side, checkpoint.side, 3), dtype=torch.uint8)
            image.numpy().tofile(media)
            succeed(self.encode_media, fixed, projector, media, out, checkpoint.side)
            yield close("image", out, checkpoint.see(image))
        if checkpoint.hear:
            sound = torch.randn(16_000) / 10
            sound.numpy().tofile(media)
            succeed(self.encode_media, fixed, projector, media, out, 0)
            yield close("sound", out, checkpoint.hear(sound))

    def repair(self, name: str, folder: Path, fixed: Path) -> None:
        """Only Gemma 3 with vision lacks values, and the guesses must be those of its config.json."""
        fix = [self.ggufix, "fix", name, *(word for runtime in self.builds for word in ("--for", runtime)), "-o"]
        if folder.name != "gemma3":
            succeed(*fix, fixed, env=self.env)
            return
        assert run(*fix, fixed, env=self.env).returncode == 1 and not fixed.exists()
        source, guessed = folder / "source", folder / "guessed.gguf"
        source.mkdir()
        shutil.copy(folder / "config.json", source)
        succeed(*fix, fixed, "--source", source, env=self.env)
        succeed(*fix, guessed, "--guess", env=self.env)
        assert guessed.read_bytes() == fixed.read_bytes()

    def judge(self, folder: Path, checkpoint: checkpoints.Checkpoint) -> None:
        blob, name = self.convert(folder), f"ollama://{folder.name}"
        store = self.store()
        fixed, out = folder.parent / f"{folder.name}.gguf", folder.parent / "out"
        logits = checkpoint.model(torch.tensor([TOKENS])).logits[0, -1]
        own = self.report("check", name, "--for", "ollama")
        assert own["verdicts"]["ollama"] != "fails", own
        if folder.name == "lfm2":
            blob = in_the_first_layout(self.ggufix, blob, folder)
            name = str(blob)
        print(f"{folder.name} as Ollama wrote it: {'; '.join(self.before(name, blob, out, logits))}")
        self.repair(name, folder, fixed)
        assert self.store() == store, "the store was written to"
        print(f"{folder.name} repaired, off transformers: {', '.join(self.after(fixed, out, checkpoint, logits))}")


def in_the_first_layout(ggufix: str, blob: Path, folder: Path) -> Path:
    """This Ollama writes LFM2 as llama.cpp does, so the layout of the models that it published earlier is made here."""
    old = folder / "old.gguf"
    edits = ["--rename-tensor", "token_embd_norm.weight=output_norm.weight", "--set", "lfm2.feed_forward_length=96"]
    succeed(ggufix, "edit", blob, "-o", old, "--force", "--allow-errors", *edits, "--set", "tokenizer.ggml.pre=default")
    return old


def main(ggufix: str, scratch: str, ollama: str, encode_media: str, *builds: str) -> None:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    wanted = os.environ.get("FAMILIES")
    with serving(ollama, Path(scratch)) as env:
        bench = Bench(ggufix, ollama, encode_media, dict(zip(builds[::2], builds[1::2], strict=True)), env)
        for make in checkpoints.FAMILIES:
            if wanted and make.__name__ not in wanted.split(","):
                continue
            torch.manual_seed(0)
            folder = Path(scratch) / make.__name__
            bench.judge(folder, make(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
