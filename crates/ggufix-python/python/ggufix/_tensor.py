"""One tensor. NumPy is imported only when weights are asked for, because that takes longer than opening a model."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, SupportsIndex, Union

from . import _native, _work
from ._arguments import name_bytes
from ._errors import EditError
from ._work import Progress

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

#: One row, a slice of rows, or their numbers.
Rows = Union[SupportsIndex, slice, Iterable[SupportsIndex]]

#: The types that float32 cannot hold, which are therefore given as they are stored.
UNDECODED_TYPES = {"F64": "<f8", "I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8"}
#: From a disk, this much is read sooner than a thread could be started to watch for Ctrl-C.
MAX_UNWATCHED_BYTES = 256 << 10


def choose(rows: Rows, count: int) -> list[range]:
    """The chosen rows out of `count`, as runs of neighbours. Negative numbers count from the end."""
    if isinstance(rows, slice):
        chosen = range(count)[rows]
        if chosen.step == 1:
            return [chosen] if chosen else []
        rows = chosen
    if hasattr(rows, "tolist"):
        rows = rows.tolist()
    runs: list[range] = []
    for row in rows if isinstance(rows, Iterable) else [rows]:
        if isinstance(row, bool):
            raise TypeError("rows are chosen by their numbers, not by True and False")
        number = operator.index(row)  # type: ignore[arg-type]
        if not -count <= number < count:
            raise IndexError(f"there is no row {number} among {count}")
        number %= count
        if runs and runs[-1].stop == number:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs


class Tensor:
    """A tensor, as it was when it was taken from `model.tensors`. Its weights are read only when they are asked for.

    Indexing works as in NumPy, and reads only the part of the first axis that it needs. Every array is a copy.
    """

    def __init__(self, native: _native.Tensor) -> None:
        self._native = native

    @property
    def name(self) -> str:
        """Its name."""
        return self._native.name()

    @property
    def type(self) -> str:
        """How its weights are stored, such as `F32` or `Q4_K`."""
        return self._native.type_name()

    @property
    def is_quantized(self) -> bool:
        """Whether its weights are stored in blocks of several."""
        return self._native.is_quantized()

    @property
    def shape(self) -> tuple[int, ...]:
        """Its shape as NumPy and PyTorch have it, with the length of a row last."""
        return self.dims[::-1]

    @property
    def dims(self) -> tuple[int, ...]:
        """Its shape as the file, llama.cpp and the command have it, with the length of a row first."""
        return tuple(self._native.dims())

    @property
    def ndim(self) -> int:
        """The number of its dimensions."""
        return len(self.dims)

    @property
    def size(self) -> int:
        """The number of its weights."""
        return math.prod(self.dims)

    @property
    def nbytes(self) -> int:
        """The bytes that it takes in the file."""
        return self._native.size()

    @property
    def offset(self) -> int | None:
        """Where its bytes begin in its file, or `None` if an edit has made them."""
        return self._native.offset()

    @property
    def shard(self) -> int:
        """The file of the set that holds it, counted from 0."""
        return self._native.shard()

    @property
    def _row_count(self) -> int:
        return math.prod(self.dims[1:])

    @property
    def _row_length(self) -> int:
        return math.prod(self.dims[:1])

    def numpy(self, rows: Rows | None = None, *, progress: Progress = True) -> NDArray[Any]:
        """Its weights as float32, with the length of a row last. Integers and F64 keep their type.

        With `rows` only those are read, and the result has two dimensions. Rows are counted through all dimensions.
        """
        if rows is None:
            return self._values([range(self._row_count)], progress).reshape(self.shape)
        return self._values(choose(rows, self._row_count), progress)

    def raw(self, rows: Rows | None = None, *, progress: Progress = True) -> NDArray[Any]:
        """Its little-endian blocks as uint8, with the bytes of a row last. `rows` is as for `numpy`.

        A type whose layout is unknown gives all its bytes in one dimension.
        """
        row_bytes = self._native.row_bytes()
        if row_bytes is None:
            if rows is not None:
                raise EditError(f"it is not known where the rows of {self._describe()} begin")
            return self._read([range(1)], self.nbytes, progress, decoded=False).reshape(-1)
        if rows is None:
            blocks = self._read([range(self._row_count)], row_bytes, progress, decoded=False)
            return blocks.reshape((*self.shape[:-1], row_bytes))
        return self._read(choose(rows, self._row_count), row_bytes, progress, decoded=False)

    def _values(self, runs: list[range], progress: Progress) -> NDArray[Any]:
        row_bytes = self._native.row_bytes()
        if self.type in UNDECODED_TYPES and row_bytes is not None:
            return self._read(runs, row_bytes, progress, decoded=False).view(UNDECODED_TYPES[self.type])
        return self._read(runs, self._row_length, progress, decoded=True)

    def _read(self, runs: list[range], width: int, progress: Progress, *, decoded: bool) -> NDArray[Any]:
        """The rows in `runs`. Each has `width` weights if they are `decoded`, and otherwise `width` bytes."""
        import numpy as np

        # A damaged header can state any size, so this comes before any room is made.
        self._native.ensure_readable(decoded)
        out = np.empty((sum(len(run) for run in runs), width), np.float32 if decoded else np.uint8)

        def fill(job: _native.Job) -> None:
            done = 0
            for run in runs:
                part: Any = out[done : done + len(run)].reshape(-1)
                if decoded:
                    self._native.decode(run.start, part, job)
                else:
                    self._native.read(run.start * width, part, job)
                done += len(run)

        if out.nbytes <= MAX_UNWATCHED_BYTES and not self._native.is_remote() and not callable(progress):
            fill(_native.Job())
        else:
            _work.run(fill, progress)
        return out

    def __getitem__(self, index: Any) -> Any:
        first, *rest = index if isinstance(index, tuple) and index else (index,)
        is_number = hasattr(first, "__index__") and not isinstance(first, bool) and getattr(first, "ndim", 0) == 0
        is_list_of_numbers = isinstance(first, list) and not rest and all(type(item) is int for item in first)
        if self.ndim < 2 or not (is_number or is_list_of_numbers or isinstance(first, slice)):
            return self.numpy()[index]
        chosen = choose(first, self.shape[0])
        rows_each = math.prod(self.shape[1:-1])
        values = self._values([range(run.start * rows_each, run.stop * rows_each) for run in chosen], True)
        values = values.reshape((sum(len(run) for run in chosen), *self.shape[1:]))
        return values[(0 if is_number else slice(None), *rest)]

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("a tensor does not change; use model.tensors.set_rows(), or assign to model.tensors[name]")

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor without dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        if self.ndim < 2:
            return iter(self.numpy())
        return (self[index] for index in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("the weights are in a file, so an array of them is always a copy")
        values = self.numpy()
        return values if dtype is None else values.astype(dtype, copy=False)

    def _describe(self) -> str:
        return f"{_native.escape(name_bytes(self.name))} ({self.type}, shape {self.shape})"

    def __repr__(self) -> str:
        return f"<ggufix.Tensor {self._describe()}>"
