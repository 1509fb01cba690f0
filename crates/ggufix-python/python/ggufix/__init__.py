"""Tells why a GGUF model file will not load or misbehaves, repairs it, and proves that nothing else changed.

    model = ggufix.open("model.gguf")
    model.keys["general.name"] = "Mine"
    values = model.tensors["output.weight"].numpy()
    model.save("new.gguf")

    print(ggufix.check("model.gguf"))
    ggufix.fix("model.gguf", "fixed.gguf")

Keyword arguments have the names of the command's flags, so `--allow-errors` in a message is `allow_errors=True`.
"""

from ._commands import check, diff, explain, fix, forget_undo, memory, undo
from ._errors import (
    AccessError,
    DamageWarning,
    EditError,
    Error,
    FileError,
    MissingFileError,
    NoSuchNameError,
    NotWrittenError,
    OutputExistsError,
    UsageError,
)
from ._keys import Keys
from ._model import Model, new, open
from ._native import VERSION
from ._results import Cause, Change, Comparison, Explanation, Finding, Fixed, Memory, Report, Saved, Undone
from ._tensor import Tensor
from ._tensors import Tensors

__version__ = VERSION

__all__ = [
    "AccessError",
    "Cause",
    "Change",
    "Comparison",
    "DamageWarning",
    "EditError",
    "Error",
    "Explanation",
    "FileError",
    "Finding",
    "Fixed",
    "Keys",
    "Memory",
    "MissingFileError",
    "Model",
    "NoSuchNameError",
    "NotWrittenError",
    "OutputExistsError",
    "Report",
    "Saved",
    "Tensor",
    "Tensors",
    "Undone",
    "UsageError",
    "check",
    "diff",
    "explain",
    "fix",
    "forget_undo",
    "memory",
    "new",
    "open",
    "undo",
]
