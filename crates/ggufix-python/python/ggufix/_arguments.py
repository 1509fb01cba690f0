"""Arguments as the compiled part takes them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Union

StrPath = Union[str, "os.PathLike[str]"]
Names = Union[str, Iterable[str], None]


def location(path: StrPath) -> str:
    """A path or an address, as the command would get it from a shell."""
    text = os.fsdecode(path)
    if not isinstance(path, str):
        # pathlib leaves only one slash after the scheme of an address.
        text = re.sub(r"^(hf|https?|ollama):/(?!/)", r"\1://", text)
    return os.path.expanduser(text)


def lasting_location(path: StrPath) -> str:
    """The same for a file that stays open, and must still be found after the working folder has changed."""
    text = location(path)
    if os.path.exists(text) and not os.path.isabs(text):
        return os.path.join(os.getcwd(), text)
    return text


def name_bytes(name: str) -> bytes:
    """The name of a key or tensor as the file holds it."""
    if not isinstance(name, str):
        raise TypeError(f"a name is a str, not {type(name).__name__}")
    return name.encode("utf-8", "surrogateescape")


def as_list(names: Names) -> list[str]:
    """None, one name or several."""
    if names is None:
        return []
    if isinstance(names, str):
        return [names]
    return list(names)
