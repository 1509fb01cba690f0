"""What the functions return. Each result prints as the command does, and `json` is what `--json` gives."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _display, _native
from ._arguments import name_bytes


class Shown:
    """Shows `_text`, which has the command's colours, in a terminal and in a notebook."""

    _text: str

    def __repr__(self) -> str:
        return _display.without_colours(self._text)

    def _repr_html_(self) -> str:
        return _display.html_text(self._text)


class Change(NamedTuple):
    """One thing that differs, in words. `old` is `None` if it was added, and `new` if it was removed."""

    subject: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Finding:
    """One fault of a model."""

    rule: str
    #: `error`, `warning` or `note`.
    severity: str
    message: str
    evidence: list[str]
    #: What each runtime will say or do, as pairs of the runtime and the text.
    symptoms: list[tuple[str, str]]
    #: `exact`, `guess`, or `None` if ggufix cannot repair it.
    repair: str | None
    repair_summary: str | None
    advice: str | None
    runtimes: list[str]

    @staticmethod
    def _of(json: dict[str, Any]) -> Finding:
        return Finding(
            rule=json["rule"],
            severity=json["severity"],
            message=json["message"],
            evidence=json["evidence"],
            symptoms=[(symptom["runtime"], symptom["text"]) for symptom in json["symptoms"]],
            repair=json["repair"],
            repair_summary=json["repair_summary"],
            advice=json["advice"],
            runtimes=json["runtimes"],
        )

    def __str__(self) -> str:
        return f"{self.severity}[{self.rule}]: {self.message}"


@dataclass(frozen=True, repr=False)
class Report(Shown):
    """All that is wrong with a model."""

    #: For each runtime: `runs`, `misbehaves`, `fails` or `unknown`.
    verdicts: dict[str, str]
    #: Causes come before what lies behind them.
    findings: list[Finding]
    #: What was not looked at, in words.
    not_checked: list[str]
    #: The oldest and the newest measured llama.cpp that run the model, under `from` and `to`.
    builds: dict[str, str | None] | None
    json: dict[str, Any]
    _text: str

    @staticmethod
    def _of(json: dict[str, Any], text: str) -> Report:
        findings = [Finding._of(finding) for finding in json["findings"]]
        return Report(json["verdicts"], findings, json["not_checked"], json.get("builds"), json, text)

    @property
    def is_sound(self) -> bool:
        """Whether there is no error and no warning. `ggufix check` then exits with 0."""
        return all(finding.severity == "note" for finding in self.findings)

    def __bool__(self) -> bool:
        # Otherwise `assert ggufix.check(path)` would pass for every model.
        return self.is_sound


@dataclass(frozen=True, repr=False)
class Saved(Shown):
    """What was written and verified, or what a dry run would write."""

    changes: list[Change]
    #: The bytes of the whole result.
    size: int
    #: The files that were written. In place, only those that changed. A dry run has none.
    paths: list[str]
    #: The tensors that were read back, and are byte for byte those of the input.
    identical: int
    #: The tensors that are new or converted, and were read back as such.
    converted: int
    #: The tensors that an edit in place left where they were.
    not_rewritten: int
    #: The undo file of an edit in place.
    undo_file: str | None
    #: What you may not expect, such as that an edit in place has to write the whole file.
    notes: list[str]
    #: The errors that `allow_errors` let through.
    new_errors: list[Finding]
    _text: str

    @staticmethod
    def _of(result: dict[str, Any]) -> Saved:
        written = result.get("written", {})
        paths = [os.fsdecode(bytes(path)) for path in written.get("paths", [])]
        new_errors = [Finding._of(error) for error in result.get("new_errors", [])]
        size = _native.bytes_in_words(result["size"])
        if not written:
            outcome = f"dry run: the result would have {size}"
        elif paths:
            outcome = f"wrote {shown_paths(paths)} ({size}), {written['proof']}"
        else:
            outcome = "the model is left as it is"
        lines = [*map(str, new_errors), result["changes_text"].rstrip("\n")]
        lines += [*(f"note: {note}" for note in result["notes"]), outcome]
        return Saved(
            changes=[Change(*change) for change in result["changes"]],
            size=result["size"],
            paths=paths,
            identical=written.get("identical", 0),
            converted=written.get("converted", 0),
            not_rewritten=written.get("not_rewritten", 0),
            undo_file=os.fsdecode(bytes(written["undo"])) if written.get("undo") else None,
            notes=result["notes"],
            new_errors=new_errors,
            _text="\n".join(lines) + "\n",
        )


@dataclass(frozen=True, repr=False)
class Fixed(Report):
    """A repair. Its findings and verdicts are those of the result."""

    #: The findings that were repaired.
    repaired: list[Finding]
    #: Whether no error remains, and the model was sound or something was repaired. `ggufix fix` then exits with 0.
    succeeded: bool
    #: It is `None` only in a dry run of a repair that could not be written.
    saved: Saved | None

    def __bool__(self) -> bool:
        return self.succeeded


@dataclass(frozen=True)
class Cause:
    """One reason for a runtime's error. `rule` finds it in a file."""

    summary: str
    advice: str | None
    rule: str | None


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """What a runtime's error means."""

    #: `file`, `runtime`, `memory`, `usage`, `machine` or `unknown`.
    blame: str
    #: The likeliest comes first. There is none if no message was recognised.
    causes: list[Cause]
    json: dict[str, Any]
    _text: str


@dataclass(frozen=True, repr=False)
class Memory(Shown):
    """The bytes that a runtime needs for a model."""

    weights: int
    context: int
    compute: int
    json: dict[str, Any]
    _text: str

    @property
    def total(self) -> int:
        """The sum of the three."""
        return self.weights + self.context + self.compute


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """All that differs between two models, or between an original and a model."""

    #: What would turn the first into the second. `json` also has the numeric errors.
    differences: list[Change]
    #: The tensors that have the same bytes in both. Against an original, the same values.
    identical: int
    json: dict[str, Any]
    _text: str


@dataclass(frozen=True)
class Undone:
    """An edit in place that was taken back."""

    #: The files that have their earlier bytes again.
    paths: list[str]
    was_interrupted: bool
    #: The earlier edits that can still be taken back.
    earlier: int


def shown_paths(paths: list[str]) -> str:
    first = _native.escape(name_bytes(paths[0]))
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1:,} more"
