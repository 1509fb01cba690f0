"""Addresses, progress, Ctrl-C and other processes. A server in this process can answer only while the GIL is free."""

from __future__ import annotations

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from pathlib import Path
from types import ModuleType

import ggufix
import pytest
from numpy.testing import assert_array_equal
from support import Server, noise, write_large

MIB = 1 << 20


def test_an_address_is_read_only_where_it_is_asked(server: Server) -> None:
    write_large("large.gguf")
    model = ggufix.open(server.url("large.gguf?token=secret"))
    assert_array_equal(model.tensors["large"][8000], noise(8192, 1024)[8000])
    assert server.bytes_sent < 8 * MIB
    assert "secret" not in repr(model) + model.path + model._repr_html_()


def test_an_address_works_wherever_a_path_does(server: Server, broken: Path, sound: Path) -> None:
    assert ggufix.check(Path(server.url(broken))).verdicts == {"llama.cpp": "fails"}
    ggufix.fix(server.url(broken), "fixed.gguf")
    assert ggufix.diff("fixed.gguf", server.url(sound)).differences == []
    with pytest.raises(ggufix.Error, match="not a local file"):
        ggufix.fix(server.url(broken), in_place=True)
    with pytest.raises(FileNotFoundError) as caught:
        ggufix.open(server.url("absent.gguf?token=secret"))
    assert "secret" not in str(caught.value)


def test_progress_is_reported_on_the_calling_thread(sound: Path) -> None:
    calls = []
    result = ggufix.open(sound).save("new.gguf", progress=lambda *call: calls.append((*call, threading.get_ident())))
    assert calls[-1] == ("verifying", result.size, result.size, threading.get_ident())


def test_a_notebook_gets_a_bar(
    server: Server, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    write_large("large.gguf")
    monkeypatch.setattr("ggufix._work.MIN_BYTES_FOR_BAR", MIB)
    server.before_answer = lambda start: time.sleep(0.15 if start > 16 * MIB else 0)
    ggufix.open(server.url("large.gguf")).tensors["large"].numpy(slice(4096, 5000))
    assert capsys.readouterr().err == ""
    monkeypatch.setitem(sys.modules, "ipykernel", ModuleType("ipykernel"))
    ggufix.open(server.url("large.gguf")).tensors["large"].numpy(slice(4096, 5000))
    assert "\rreading   [" in capsys.readouterr().err


def test_ctrl_c_stops_a_save_and_leaves_no_file(server: Server) -> None:
    write_large("large.gguf")
    model = ggufix.open(server.url("large.gguf"))
    once = threading.Lock()

    def interrupt(start: int) -> None:
        if start > 4 * MIB and once.acquire(blocking=False):
            signal.raise_signal(signal.SIGINT)
            time.sleep(1)

    server.before_answer = interrupt
    with pytest.raises(KeyboardInterrupt):
        model.save("new.gguf")
    assert os.listdir() == ["large.gguf"]
    assert model.save("new.gguf").identical == 1


def test_ctrl_c_does_not_wait_for_a_server_that_gives_no_answer(server: Server, sound: Path) -> None:
    has_stopped, has_answered = threading.Event(), threading.Event()

    def hang(start: int) -> None:
        signal.raise_signal(signal.SIGINT)
        has_stopped.wait(30)
        has_answered.set()

    server.before_answer = hang
    with pytest.raises(KeyboardInterrupt):
        ggufix.open(server.url(sound))
    assert not has_answered.is_set()
    server.before_answer = lambda start: None
    has_stopped.set()


def test_a_rate_limit_is_logged_and_ctrl_c_ends_the_wait(server: Server, monkeypatch: pytest.MonkeyPatch) -> None:
    write_large("large.gguf")
    model, notes = ggufix.open(server.url("large.gguf")), []

    def interrupt(record: logging.LogRecord) -> None:
        notes.append(record.getMessage())
        raise KeyboardInterrupt

    monkeypatch.setattr(logging.getLogger("ggufix"), "handle", interrupt)
    server.retry_after = 25
    with pytest.raises(KeyboardInterrupt):
        model.save("new.gguf")
    assert "; waiting 2" in notes[0]
    assert os.listdir() == ["large.gguf"]


def sum_of_large(path: str) -> float:
    model = ggufix.open(path)
    ggufix.check(model, deep=True)
    return float(model.tensors["large"].numpy().sum())


@pytest.mark.skipif(sys.platform != "linux", reason="multiprocessing forks only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_it_works_in_a_child_of_fork() -> None:
    write_large("large.gguf")
    expected = sum_of_large("large.gguf")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(sum_of_large, ["large.gguf"]).get(timeout=120) == expected
