"""The keys of a model, as a mapping."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any

from . import _display, _native
from ._arguments import name_bytes
from ._editor import Editor


class Keys(MutableMapping[str, Any]):
    """The keys of a model, in file order. A value is a `str`, an `int`, a `float`, a `bool` or a `list`.

    A key that exists keeps its place and its type. A new key gets its type as with `ggufix edit --set`. Changing a
    list changes the model, as it would in a `dict`.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def __getitem__(self, name: str) -> Any:
        return self._editor.get_key(name)

    def __setitem__(self, name: str, value: Any) -> None:
        self.set(name, value)

    def __delitem__(self, name: str) -> None:
        self._editor.native.remove_key(name_bytes(name))
        self._editor.lists.pop(name, None)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._editor.native.has_key(name_bytes(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> list[str]:
        # A damaged file may list a name twice.
        return list(dict.fromkeys(self._editor.native.key_names()))

    def set(self, name: str, value: Any, type: str | None = None) -> None:
        """Sets a key. A `type` is `u8` to `u64`, `i8` to `i64`, `f32`, `f64`, `bool`, `str`, or `[TYPE]` for a list."""
        if name not in self:
            # The name may stand for one item of a list, as in `tokenizer.ggml.tokens[7]`.
            self._editor.up_to_date()
        self._editor.set_key(name, value, type)

    def update(self, other: Any = (), /, **more: Any) -> None:
        """As in a `dict`. The keys of another model bring their types, as with `ggufix edit --copy-keys`."""
        if isinstance(other, Keys) and other:
            self._editor.edit({"copy_keys": "*"}, other._editor.up_to_date())
            other = ()
        super().update(other, **more)

    def type_of(self, name: str) -> str:
        """The type of a key, such as `u32` or `[str]`."""
        return self._editor.native.key(name_bytes(name)).type_name()

    def rename(self, old: str, new: str) -> None:
        """Renames a key, which keeps its place and its type."""
        self._editor.edit({"rename_keys": {old: new}})

    def _rows(self) -> list[list[str]]:
        model = self._editor.up_to_date()
        rows = []
        for name in self._names()[: _display.MAX_ROWS]:
            value = model.key(name_bytes(name))
            rows.append([_native.escape(name_bytes(name)), value.type_name(), value.summary()])
        return rows

    def __repr__(self) -> str:
        return _display.text_table(["key", "type", "value"], self._rows(), len(self))

    def _repr_html_(self) -> str:
        return _display.html_table(["key", "type", "value"], self._rows(), len(self))
