"""The tests run against the installed wheel, with gguf-py as the second opinion.

pip install . pytest gguf && pytest crates/ggufix-python/tests
"""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from pathlib import Path

import ggufix
import pytest
from support import Server, command

# A shell tells jobs in the background to ignore Ctrl-C, and their children inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each test works in an empty folder, with no proxy and no settings for the Hub."""
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("HF_", "HUGGING", "CLICOLOR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))


@pytest.fixture(scope="session")
def samples(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("samples")
    assert command("sample", folder / "broken.gguf").returncode == 0
    ggufix.fix(folder / "broken.gguf", folder / "sound.gguf")
    return folder


@pytest.fixture
def broken(samples: Path) -> Path:
    """A small model that lists a tensor twice, and has too few tokens."""
    Path("broken.gguf").write_bytes((samples / "broken.gguf").read_bytes())
    return Path("broken.gguf")


@pytest.fixture
def sound(samples: Path) -> Path:
    """A small model of one block, 32 weights wide, with 272 tokens."""
    Path("sound.gguf").write_bytes((samples / "sound.gguf").read_bytes())
    return Path("sound.gguf")


@pytest.fixture
def server() -> Iterator[Server]:
    with Server() as running:
        yield running
