"""What a model and its two mappings share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from . import _native
from ._arguments import name_bytes


class SharedList(NamedTuple):
    """The value of an array key, which the user holds and may change."""

    #: The value that the model has.
    stored: _native.Value
    items: list[Any]
    #: What `items` was when it was equal to `stored`.
    unchanged: list[Any]


def copy_of(items: list[Any]) -> list[Any]:
    if items and isinstance(items[0], list):
        return [copy_of(item) for item in items]
    return items.copy()


def plain(value: Any) -> Any:
    """For `json.dumps`, which knows neither NumPy's values nor sets."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else list(value)


class Editor:
    """The compiled model, and the lists that were handed out.

    As in a `dict`, `keys[name][7] = x` changes the model. So each list is kept here, and its changes are passed on
    before anything else looks at the model.
    """

    def __init__(self, native: _native.Model) -> None:
        #: It may lack changes to the lists. That is right only for questions that no value can affect.
        self.native = native
        self.lists: dict[str, SharedList] = {}

    def up_to_date(self) -> _native.Model:
        """The compiled model, with all changes to the lists."""
        for name in list(self.lists):
            shared = self.shared_list(name)
            if shared is not None and shared.items != shared.unchanged:
                self.set_key(name, shared.items, None)
        return self.native

    def shared_list(self, name: str) -> SharedList | None:
        """The list that was handed out for this key, unless an edit has since replaced the value."""
        shared = self.lists.get(name)
        if shared is None:
            return None
        if self.native.has_key(name_bytes(name)) and self.native.key(name_bytes(name)) == shared.stored:
            return shared
        del self.lists[name]
        return None

    def get_key(self, name: str) -> Any:
        shared = self.shared_list(name)
        if shared is not None:
            return shared.items
        stored = self.native.key(name_bytes(name))
        value = stored.to_python()
        if isinstance(value, list):
            self.lists[name] = SharedList(stored, value, copy_of(value))
        return value

    def set_key(self, name: str, value: Any, type: str | None) -> None:
        self.native.set_key(name_bytes(name), value, type)
        shared = self.lists.pop(name, None)
        if shared is not None and shared.items is value:
            self.lists[name] = SharedList(self.native.key(name_bytes(name)), value, copy_of(value))

    def edit(self, edits: Mapping[str, Any], source: _native.Model | None = None) -> None:
        """Makes edits that are named as in a recipe, with `_` for `-`."""
        spelled: list[Any] = []
        for name, value in edits.items():
            name = name.replace("_", "-")
            spelled.append(name if value is True else {name: value})
        self.up_to_date().edit(json.dumps(spelled, default=plain, allow_nan=False), source)
