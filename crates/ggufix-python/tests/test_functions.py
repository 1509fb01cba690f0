"""Each function gives what its command gives."""

from __future__ import annotations

import os
from pathlib import Path

import ggufix
import pytest
from support import command, json_of, message_of, noise

LOG = "llama_model_load: error loading model: done_getting_tensors: wrong number of tensors; expected 13, got 12"


def test_check(broken: Path, sound: Path) -> None:
    report = ggufix.check(broken)
    assert report.json == json_of("check", broken)
    assert command("check", broken).stdout.startswith(str(report))
    assert report.verdicts == {"llama.cpp": "fails"}
    assert (report.findings[0].rule, report.findings[0].repair) == ("duplicate-tensor", "exact")
    assert not report
    assert ggufix.check(sound)


def test_check_with_every_choice(broken: Path, sound: Path) -> None:
    report = ggufix.check(broken, runtime=["llama.cpp@9222", "ollama"], source=sound, deep=True, ignore="tied-head")
    flags = ["--for", "llama.cpp@9222", "--for", "ollama", "--source", sound, "--deep", "--ignore", "tied-head"]
    assert report.json == json_of("check", broken, *flags)
    assert list(report.verdicts) == ["llama.cpp@9222", "ollama"]
    with pytest.raises(ggufix.UsageError, match="lama"):
        ggufix.check(sound, runtime="lama")


def test_check_sees_edits_that_are_not_saved(sound: Path) -> None:
    model = ggufix.open(sound)
    model.tensors["output_norm.weight"] = noise(32) * float("nan")
    assert "non-finite-weights" in [finding.rule for finding in ggufix.check(model, deep=True).findings]
    with pytest.raises(ggufix.UsageError, match="not saved"):
        ggufix.fix(model, "new.gguf")


def test_fix(broken: Path) -> None:
    expected = json_of("fix", broken, "-o", "fixed.gguf")
    os.rename("fixed.gguf", "command.gguf")
    fixed = ggufix.fix(broken, "fixed.gguf")
    assert fixed.json == expected
    assert Path("fixed.gguf").read_bytes() == Path("command.gguf").read_bytes()
    assert fixed.succeeded
    assert fixed.verdicts == {"llama.cpp": "runs"}
    assert [finding.rule for finding in fixed.repaired] == ["duplicate-tensor", "short-vocabulary"]


def test_fix_in_place_keeps_an_open_model_current(broken: Path) -> None:
    before, model = broken.read_bytes(), ggufix.open(broken)
    ggufix.fix(model, in_place=True)
    assert len(model.keys["tokenizer.ggml.tokens"]) == 272
    ggufix.undo(broken)
    assert broken.read_bytes() == before


def test_fix_raises_if_it_writes_nothing(broken: Path) -> None:
    with pytest.raises(ggufix.NotWrittenError, match="nothing written: an error would remain") as caught:
        ggufix.fix(broken, "fixed.gguf", only="duplicate-tensor")
    assert caught.value.findings[0].rule == "short-vocabulary"
    assert ggufix.fix(broken, "fixed.gguf", only="duplicate-tensor", dry_run=True).saved is None
    assert os.listdir() == [broken.name]
    assert not ggufix.fix(broken, "fixed.gguf", only="duplicate-tensor", partial=True).succeeded
    assert Path("fixed.gguf").exists()


def test_explain(broken: Path) -> None:
    Path("server.log").write_text(LOG)
    expected = json_of("explain", LOG)
    assert expected["causes"]
    for log in [LOG, LOG.encode(), "server.log", Path("server.log"), ValueError(LOG)]:
        assert ggufix.explain(log).json == expected  # type: ignore[arg-type]
    explanation = ggufix.explain(LOG, model=broken)
    assert (explanation.blame, explanation.causes[0].rule) == ("file", "duplicate-tensor")
    assert f"{explanation}\n" == command("explain", LOG, "--model", broken).stdout
    assert f"{ggufix.explain('duplicate-tensor')}\n" == command("explain", "duplicate-tensor").stdout
    assert ggufix.explain("all is well").causes == []
    with pytest.raises(ggufix.UsageError) as caught:
        ggufix.explain("duplicate-tensr")
    assert str(caught.value) == message_of("explain", "duplicate-tensr")
    with pytest.raises(ggufix.Error, match="a model, not a log"):
        ggufix.explain(broken)


def test_memory(sound: Path) -> None:
    memory = ggufix.memory(sound, context=4096, cache_type="q8_0", gpu="8G")
    assert memory.json == json_of("memory", sound, "--context", 4096, "--cache-type", "q8_0", "--gpu", "8G")
    assert memory.context == 2 * 4096 * 34
    assert memory.total == memory.weights + memory.context + memory.compute
    assert f"{ggufix.memory(sound)}\n" == command("memory", sound).stdout


def test_diff(broken: Path, sound: Path) -> None:
    comparison = ggufix.diff(broken, sound)
    assert comparison.json == json_of("diff", broken, sound)
    assert f"{comparison}\n" == command("diff", broken, sound).stdout
    model = ggufix.open(sound)
    assert ggufix.diff(sound, model).differences == []
    model.keys["general.name"] = "Mine"
    assert [change.subject for change in ggufix.diff(sound, model).differences] == ["key general.name"]


def test_overview(sound: Path) -> None:
    model = ggufix.open(sound)
    assert model.overview() == json_of("show", sound.absolute())
    assert f"{model}\n" == command("show", sound.absolute()).stdout


def test_failures_have_the_messages_of_the_command() -> None:
    with pytest.raises(FileNotFoundError) as caught:
        ggufix.open("absent.gguf")
    assert str(caught.value) == message_of("check", "absent.gguf")
    assert isinstance(caught.value, ggufix.Error)

    Path("page.gguf").write_text("<!DOCTYPE html><html>Not found</html>")
    with pytest.raises(ggufix.Error, match="is not a GGUF file"):
        ggufix.open("page.gguf")
    assert ggufix.check("page.gguf").findings[0].rule == "not-gguf"


def test_a_path_may_begin_with_a_tilde(sound: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HOME", os.getcwd())
    monkeypatch.setenv("USERPROFILE", os.getcwd())
    ggufix.open(f"~/{sound}").save("~/new.gguf")
    assert Path("new.gguf").exists()
