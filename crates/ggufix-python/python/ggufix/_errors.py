"""The exceptions. Their messages are those of the command."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Finding


class Error(Exception):
    """ggufix could not do its job. Every other exception here is one too."""


class UsageError(Error, ValueError):
    """An argument makes no sense, such as an unknown runtime or an output that is also an input."""


class EditError(Error, ValueError):
    """An edit cannot be made on this model, or a tensor cannot be read in this way."""


class NoSuchNameError(Error, KeyError):
    """The model has no key or tensor with this name."""

    def __str__(self) -> str:
        # KeyError would put the whole message in quotes.
        return Exception.__str__(self)


class FileError(Error, OSError):
    """A file or an address could not be read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class AccessError(FileError, PermissionError):
    """The system or the server refused access to a file."""


class OutputExistsError(FileError, FileExistsError):
    """The output exists, and `force=True` was not given."""


class NotWrittenError(Error):
    """Nothing was written, because of the faults in `findings`. The command exits with 1 in this case."""

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


class DamageWarning(UserWarning):
    """The model was opened, but a part of it is missing."""
