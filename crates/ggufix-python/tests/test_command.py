"""The wheel's command behaves as the compiled binary does. If GGUFIX names that binary, it takes the same tests."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import ggufix
import pytest
from support import COMMAND, Server, keys_in, write_large

PROGRAMS = [COMMAND, *filter(None, [os.environ.get("GGUFIX")])]
every_program = pytest.mark.parametrize("program", PROGRAMS)
needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and a POSIX shell")


def exit_code(*arguments: str | Path) -> int:
    return subprocess.run(arguments, capture_output=True, check=False).returncode


@every_program
def test_exit_codes(program: str, sound: Path, broken: Path) -> None:
    assert [exit_code(program, "check", model) for model in [sound, broken, Path("absent.gguf")]] == [0, 1, 2]
    assert exit_code(program, "check", "--no-such-flag") == 2


def test_it_is_also_a_module_and_does_not_import_numpy() -> None:
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ggufix", "--version"], capture_output=True, text=True, check=True
    )
    assert done.stdout == f"ggufix {ggufix.__version__}\n"
    assert "numpy" not in done.stderr


@every_program
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_need_not_be_utf8(program: str, sound: Path) -> None:
    name = os.fsdecode(b"caf\xe9.gguf")
    assert ggufix.open(sound).save(name).paths == [name]
    assert exit_code(program, "check", name) == 0


@every_program
@needs_unix
def test_a_closed_pipe_is_no_error(program: str, broken: Path) -> None:
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([program, "check", broken], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@every_program
@needs_unix
def test_with_closed_streams_no_message_goes_into_the_model(program: str, sound: Path) -> None:
    before = sound.read_bytes()
    script = '"$0" edit "$1" --in-place --cast output.weight=F16 --set general.name=Mine <&- >&- 2>&-'
    assert exit_code("sh", "-c", script, program, sound) == 0
    assert keys_in(sound)["general.name"] == "Mine"
    ggufix.undo(sound)
    assert sound.read_bytes() == before


def interrupted(server: Server, after_bytes: int, *arguments: str) -> tuple[int, bytes]:
    """Runs a command, and presses Ctrl-C when it asks the server for more than `after_bytes`."""
    has_started, once = threading.Event(), threading.Lock()

    def interrupt(start: int) -> None:
        if start >= after_bytes and once.acquire(blocking=False):
            has_started.wait()
            process.send_signal(signal.SIGINT)
            time.sleep(0.5)

    server.before_answer = interrupt
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    has_started.set()
    message = process.communicate(timeout=120)[1]
    return process.returncode, message


@every_program
@needs_unix
def test_ctrl_c_kills_a_command_that_reads(program: str, server: Server, sound: Path) -> None:
    assert interrupted(server, 0, program, "check", server.url(sound)) == (-signal.SIGINT, b"")


@every_program
@needs_unix
def test_ctrl_c_lets_a_command_that_writes_clean_up(program: str, server: Server) -> None:
    write_large("large.gguf")
    arguments = ["edit", server.url("large.gguf"), "--set", "general.name=Mine", "-o", "new.gguf"]
    assert interrupted(server, 8 << 20, program, *arguments) == (2, b"ggufix: interrupted\n")
    assert os.listdir() == ["large.gguf"]
