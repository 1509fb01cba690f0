"""The functions that do what a command does. A model is a path, an address, or an open `Model` with its edits."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable

from . import _native, _work
from ._arguments import Names, StrPath, as_list, location, name_bytes
from ._errors import NotWrittenError, UsageError
from ._model import Model, native_of
from ._results import Cause, Change, Comparison, Explanation, Finding, Fixed, Memory, Report, Saved, Undone
from ._work import Progress


def saved_location(model: Model | StrPath) -> str:
    """The path of a model, for work on its files."""
    if not isinstance(model, Model):
        return location(model)
    if model.changes:
        raise UsageError("this needs the model's file, but the model has edits that are not in it; give a path")
    return model.path


def judging(
    runtime: Names, source: Model | StrPath | None, base: Model | StrPath | None, deep: bool, ignore: Names
) -> _native.Judging:
    source_path = None if source is None else saved_location(source)
    base_model = None if base is None else native_of(base)
    return _native.Judging(as_list(runtime), source_path, base_model, deep, as_list(ignore))


def check(
    model: Model | StrPath,
    *,
    runtime: Names = None,
    source: Model | StrPath | None = None,
    base: Model | StrPath | None = None,
    deep: bool = False,
    ignore: Names = None,
    progress: Progress = True,
) -> Report:
    """Finds every fault of a model, and gives a verdict for each runtime. A fault is no exception.

    `runtime` is one or more of the names that `--for` takes. `source` is what the model was published with, and `base`
    the model that an adapter, projector or draft is for. `deep` reads the weights too. `ignore` names rules.
    """
    choices, native = judging(runtime, source, base, deep, ignore), native_of(model)
    data, text = _work.run(lambda job: _native.check(native, choices, job), progress)
    return Report._of(json.loads(data), text)


def fix(
    model: Model | StrPath,
    output: StrPath | None = None,
    *,
    in_place: bool = False,
    dry_run: bool = False,
    force: bool = False,
    guess: bool = False,
    guess_for: Names = None,
    only: Names = None,
    partial: bool = False,
    replace_tokenizer: bool = False,
    runtime: Names = None,
    source: Model | StrPath | None = None,
    base: Model | StrPath | None = None,
    deep: bool = False,
    ignore: Names = None,
    progress: Progress = True,
) -> Fixed:
    """Repairs a model, verifies the result, and checks it again.

    It raises `NotWrittenError` if an error would remain or nothing could be repaired, unless `partial` or `dry_run` is
    set. `guess` also makes the repairs that are the likeliest of several, and `guess_for` only those of some rules.
    `only` names the rules whose repairs are made. The other arguments are those of `Model.save` and `check`.
    """
    destination = _native.Output(None if output is None else location(output), in_place, dry_run, force)
    choices, native = judging(runtime, source, base, deep, ignore), native_of(model)
    repairs = {
        "guess": guess,
        "guess_for": as_list(guess_for),
        "only": as_list(only),
        "partial": partial,
        "replace_tokenizer": replace_tokenizer,
    }
    result = json.loads(
        _work.run(lambda job: _native.fix(native, destination, choices, repairs, job), progress, writes=True)
    )
    report = Report._of(result["json"], result["report_text"])
    if "refusal" not in result:
        saved = Saved._of(result)
        text = result["repaired_text"] + saved._text + report._text
    elif dry_run:
        saved = None
        text = result["repaired_text"] + report._text + result["refusal"]
    else:
        raise NotWrittenError(f"{result['refusal']}\n{report}", report.findings)
    repaired = [Finding._of(finding) for finding in result["json"]["repaired"]]
    return Fixed(**{**vars(report), "_text": text}, repaired=repaired, succeeded=result["succeeded"], saved=saved)


def explain(log: StrPath | bytes | BaseException, *, model: Model | StrPath | None = None) -> Explanation:
    """Tells whose fault a runtime's error is, and what may have caused it.

    `log` is a message, all that a runtime printed, an exception, a log file, or the name of a rule. `model` is the
    model that would not load. It is checked, and decides what the log cannot.
    """
    question: bytes | str
    if isinstance(log, BaseException):
        question = name_bytes(f"{type(log).__name__}: {log}")
    elif isinstance(log, bytes):
        question = log
    elif isinstance(log, str) and not os.path.isfile(location(log)):
        question = name_bytes(log)
    else:
        question = location(log)
    native = None if model is None else native_of(model)
    data, text = _work.run(lambda job: _native.explain(question, native, job))
    result = json.loads(data)
    causes = [Cause(cause["summary"], cause["advice"], cause["rule"]) for cause in result["causes"]]
    return Explanation(result["blame"], causes, result, text)


def memory(
    model: Model | StrPath,
    *,
    context: int | str | None = None,
    cache_type: str | None = None,
    gpu: int | str | None = None,
    margin: int | str | None = None,
    parallel: int | None = None,
    batch: int | None = None,
    flash_attention: bool = True,
    companions: Iterable[Model | StrPath] = (),
    runtime: str | None = None,
) -> Memory:
    """Estimates the memory that llama.cpp needs for a model, from its header alone.

    `context` counts tokens, as `8192` or `"32k"`. `cache_type` is the type of the KV cache, such as `"q8_0"`. With the
    size of a `gpu`, in bytes or as `"8G"`, the result also tells what fits on it and leaves `margin` free.
    `companions` are the projectors, drafts and adapters that are loaded with the model.
    """
    if isinstance(companions, (Model, str, os.PathLike)):
        companions = [companions]
    native = native_of(model)
    choices = {
        "context": None if context is None else str(context),
        "cache_type": cache_type,
        "gpu": None if gpu is None else str(gpu),
        "margin": None if margin is None else str(margin),
        "parallel": parallel,
        "batch": batch,
        "flash_attention": flash_attention,
        "companions": [native_of(companion) for companion in companions],
        "runtime": runtime,
    }
    data, text = _work.run(lambda job: _native.memory(native, choices, job))
    result = json.loads(data)
    return Memory(result["weights"], result["context"], result["compute"], result, text)


def diff(a: Model | StrPath, b: Model | StrPath, *, progress: Progress = True) -> Comparison:
    """Compares two models, or a model and an original with safetensors files."""
    first, second = (native_of(side) if isinstance(side, Model) else location(side) for side in (a, b))
    data, text = _work.run(lambda job: _native.diff(first, second, job), progress)
    result = json.loads(data)
    differences = [Change(change["subject"], change["old"], change["new"]) for change in result["differences"]]
    return Comparison(differences, result["identical_tensors"], result, text)


def undo(model: Model | StrPath, *, progress: Progress = True) -> Undone:
    """Takes back the last edit in place, finished or interrupted. An open `Model` then shows the restored file."""
    path = saved_location(model)
    undone = Undone(*_work.run(lambda job: _native.undo(path, job), progress, writes=True))
    if isinstance(model, Model):
        model._editor.native = native_of(path)
    return undone


def forget_undo(model: Model | StrPath, *, force: bool = False) -> list[str]:
    """Keeps a model as it is, and deletes its undo files, which it returns. `force` forgets even an interrupted edit."""
    path = model.path if isinstance(model, Model) else location(model)
    return _work.run(lambda job: _native.forget_undo(path, force, job), writes=True)
