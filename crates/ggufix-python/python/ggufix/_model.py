"""An open model."""

from __future__ import annotations

import json
import warnings
from typing import Any

from . import _display, _native, _work
from ._arguments import Names, StrPath, as_list, lasting_location, location
from ._editor import Editor
from ._errors import DamageWarning, NotWrittenError
from ._keys import Keys
from ._results import Change, Finding, Saved
from ._tensors import Tensors
from ._work import Progress


class Model:
    """A model from `ggufix.open` or `ggufix.new`. Edits stay in memory until `save` writes them."""

    def __init__(self, native: _native.Model) -> None:
        self._editor = Editor(native)
        self._keys = Keys(self._editor)
        self._tensors = Tensors(self._editor)

    @property
    def keys(self) -> Keys:
        """Its keys, as a mapping that can be changed."""
        return self._keys

    @property
    def tensors(self) -> Tensors:
        """The tensors of all its shards, as a mapping that can be changed."""
        return self._tensors

    @property
    def path(self) -> str:
        """The file or address that it is read from. It is empty for a new model."""
        return self._editor.native.path()

    @property
    def damage(self) -> str | None:
        """What it lacks to be whole, if anything: the end of its header, a shard, or weights."""
        return self._editor.native.damage()

    @property
    def changes(self) -> list[Change]:
        """What the edits so far have changed."""
        return [Change(*change) for change in self._editor.up_to_date().changes()]

    def overview(self) -> dict[str, Any]:
        """What `ggufix show --json` prints, with the edits so far."""
        overview: dict[str, Any] = json.loads(self._editor.up_to_date().overview()[0])
        return overview

    def edit(self, *, source: Model | StrPath | None = None, **edits: Any) -> None:
        """Makes any edits that a recipe can hold, in their order. If one fails, none is made.

        Each has its name in a recipe, with `_` for `-`. One that takes no value is given `True`. `copy_keys` and
        `graft` take from `source`.

            model.edit(special_tokens={"eos": "<|im_end|>"}, drop_tensors="v.*")
        """
        self._editor.edit(edits, None if source is None else native_of(source))

    def apply_recipe(self, recipe: StrPath, *, source: Model | StrPath | None = None) -> None:
        """Makes the edits of a recipe file, as `ggufix edit --recipe` does."""
        self._editor.up_to_date().apply_recipe(location(recipe), None if source is None else native_of(source))

    def save(
        self,
        path: StrPath | None = None,
        *,
        in_place: bool = False,
        dry_run: bool = False,
        force: bool = False,
        allow_errors: bool = False,
        runtime: Names = None,
        progress: Progress = True,
    ) -> Saved:
        """Writes the model to `path`, or with `in_place` over its own files, and verifies what was written.

        It raises `NotWrittenError` if the edits would bring in an error for `runtime`, unless `allow_errors` is set.
        `force` replaces an output that exists, but never an input. `ggufix.undo` takes back a change in place.
        """
        output = _native.Output(None if path is None else location(path), in_place, dry_run, force)
        model, runtimes = self._editor.up_to_date(), as_list(runtime)
        result = json.loads(
            _work.run(lambda job: _native.save(model, output, runtimes, allow_errors, job), progress, writes=True)
        )
        if "refusal" in result:
            raise NotWrittenError(result["refusal"], [Finding._of(error) for error in result["new_errors"]])
        return Saved._of(result)

    def close(self) -> None:
        """Lets go of its files, which also happens when it is no longer used. Edits that are not saved are lost."""
        self._editor.lists.clear()
        self._editor.native.close()

    def __enter__(self) -> Model:  # noqa: PYI034, because Self needs Python 3.11.
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _text(self) -> str:
        if self._editor.native.is_closed():
            return "<ggufix.Model, closed>"
        text = self._editor.up_to_date().overview()[1]
        if self.damage is not None:
            text += f"\ndamaged: {self.damage}\n"
        if self.changes:
            text += f"\nchanges since it was opened: {len(self.changes):,}\n"
        return text

    def __repr__(self) -> str:
        return _display.without_colours(self._text())

    def _repr_html_(self) -> str:
        page = _display.html_text(self._text())
        if not self._editor.native.is_closed():
            page += _display.html_section("Keys", self.keys._repr_html_())
            page += _display.html_section("Tensors", self.tensors._repr_html_())
        return page


def open(path: StrPath) -> Model:
    """Reads the header of a file, of the set that a shard belongs to, or of an `hf://`, `ollama://` or web address.

    A damaged model is opened as far as it can be read, with a `DamageWarning`.
    """
    native = native_at(lasting_location(path))
    native.ensure_gguf()
    damage = native.damage()
    if damage is not None:
        warnings.warn(f"the model is damaged: {damage}", DamageWarning, stacklevel=2)
    return Model(native)


def new() -> Model:
    """A model without keys or tensors."""
    return Model(_native.Model.empty())


def native_at(path: str) -> _native.Model:
    return _work.run(lambda job: _native.Model.open(path, job))


def native_of(model: Model | StrPath) -> _native.Model:
    """A model with its edits so far, or whatever file is at a path."""
    return model._editor.up_to_date() if isinstance(model, Model) else native_at(location(model))
