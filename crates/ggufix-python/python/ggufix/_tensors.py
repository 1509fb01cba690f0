"""The tensors of a model, as a mapping."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _display, _native
from ._arguments import name_bytes
from ._editor import Editor
from ._errors import EditError
from ._tensor import UNDECODED_TYPES, Rows, Tensor, choose

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

#: The tensor type for each of NumPy's. `bfloat16` comes from the package ml_dtypes.
TYPE_OF_DTYPE = {
    "float32": "F32",
    "float16": "F16",
    "bfloat16": "BF16",
    "float64": "F64",
    "int8": "I8",
    "int16": "I16",
    "int32": "I32",
    "int64": "I64",
}
HEADINGS = ["tensor", "type", "shape", "size"]


def bytes_of(array: NDArray[Any]) -> NDArray[Any]:
    """The little-endian bytes of an array, row after row."""
    import numpy as np

    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def as_blocks(blocks: ArrayLike | bytes) -> NDArray[Any]:
    import numpy as np

    array = np.frombuffer(blocks, np.uint8) if isinstance(blocks, (bytes, bytearray)) else np.asarray(blocks)
    if array.dtype != np.uint8:
        raise TypeError(f"raw blocks are bytes or an array of uint8, not of {array.dtype}")
    return array


def converted(name: str, array: NDArray[Any], type: str) -> NDArray[Any]:
    """The array in the NumPy type from which a tensor of `type` is made. Floats are rounded, and nothing else is lost."""
    import numpy as np

    with np.errstate(all="ignore"):
        result = array.astype(UNDECODED_TYPES.get(type, "<f4"), copy=False)
    if result is array:
        return array
    fits = np.isfinite(result) == np.isfinite(array) if result.dtype.kind == "f" else result == array
    if not fits.all():
        raise EditError(f"{_native.escape(name_bytes(name))} cannot become {type}: {array[~fits][0]} does not fit")
    return result


def from_array(name: str, values: ArrayLike, type: str | None) -> Tensor:
    """A tensor of `type` with a copy of the values. Without a type, it has that of the array."""
    import numpy as np

    array = np.atleast_1d(np.asarray(values))
    own_type = TYPE_OF_DTYPE.get(array.dtype.name)
    if own_type is None:
        raise TypeError(f"a tensor cannot be made of {array.dtype}; convert the array, or use set_raw() for raw blocks")
    type = own_type if type is None else type.upper()
    if type != own_type:
        array = converted(name, array, type)
        own_type = TYPE_OF_DTYPE[array.dtype.name]
    dims = list(array.shape[::-1])
    tensor = _native.Tensor(name_bytes(name), own_type, dims, bytes_of(array))
    if type != own_type:
        # Encoding at once keeps only the blocks in memory, and reports a value that is too large where it was given.
        tensor = _native.Tensor(name_bytes(name), type, dims, bytes_of(Tensor(tensor.cast(type)).raw()))
    return Tensor(tensor)


class Tensors(MutableMapping[str, Tensor]):
    """The tensors of a model, in file order. Assign a NumPy array, or a tensor of this or another model.

    A tensor that exists keeps its place. A new one follows the others of its block, or else comes last.
    """

    def __init__(self, editor: Editor) -> None:
        self._editor = editor

    def __getitem__(self, name: str) -> Tensor:
        return Tensor(self._editor.native.tensor(name_bytes(name)))

    def __setitem__(self, name: str, value: Tensor | ArrayLike) -> None:
        self.set(name, value)

    def __delitem__(self, name: str) -> None:
        self._editor.native.remove_tensor(name_bytes(name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._editor.native.has_tensor(name_bytes(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _names(self) -> list[str]:
        # A damaged file may list a name twice.
        return list(dict.fromkeys(self._editor.native.tensor_names()))

    def select(self, pattern: str) -> list[Tensor]:
        """The tensors that a glob matches. `:1d`, `:Q8_0` or `:quantized` after it narrows the choice."""
        return [Tensor(tensor) for tensor in self._editor.native.select_tensors(pattern)]

    def set(self, name: str, value: Tensor | ArrayLike, type: str | None = None) -> None:
        """Sets a tensor, and encodes it as `type`: F32, F16, BF16, Q8_0, Q5_1, Q5_0, Q4_1, Q4_0, F64 or I8 to I64.

        Without a `type` the value keeps its own. Only float64, which NumPy makes unasked and runtimes do not compute
        with, becomes F32, unless it replaces an F64 tensor.
        """
        if isinstance(value, Tensor):
            tensor = value._native if type is None else value._native.cast(type)
        else:
            import numpy as np

            array = np.asarray(value)
            replaces_f64 = name in self and self[name].type == "F64"
            if type is None and array.dtype.name == "float64" and not replaces_f64:
                type = "F32"
            tensor = from_array(name, array, type)._native
        self._editor.native.put_tensor(name_bytes(name), tensor)

    def set_raw(self, name: str, blocks: ArrayLike | bytes, type: str, shape: Sequence[int] | None = None) -> None:
        """Sets a tensor of any `type` from its little-endian blocks, as `Tensor.raw` gives them.

        `shape` counts weights, with the length of a row last. Without it, the last axis of `blocks` is one row.
        """
        array = as_blocks(blocks)
        if shape is None:
            shape = [*array.shape[:-1], _native.Tensor.row_length(type, array.shape[-1])]
        tensor = _native.Tensor(name_bytes(name), type, list(shape)[::-1], bytes_of(array))
        self._editor.native.put_tensor(name_bytes(name), tensor)

    def set_rows(self, name: str, rows: Rows, values: ArrayLike | bytes, *, raw: bool = False) -> None:
        """Replaces some rows of a tensor, and keeps the bytes of all others. `rows` is as for `Tensor.numpy`.

        The values are encoded in the type of the tensor. With `raw` they are blocks of that type already.
        """
        import numpy as np

        old = self[name]
        numbers = [number for run in choose(rows, old._row_count) for number in run]
        if raw:
            blocks = as_blocks(values)
        else:
            array = np.asarray(values)
            shape = (len(numbers), old._row_length)
            if array.shape[-1:] != shape[1:] or array.size != shape[0] * shape[1]:
                raise EditError(f"these rows of {old._describe()} need values of shape {shape}, not {array.shape}")
            blocks = from_array(name, array.reshape(shape), old.type).raw()
        self._editor.native.put_rows(name_bytes(name), numbers, bytes_of(blocks))

    def rename(self, old: str, new: str) -> None:
        """Renames a tensor, which keeps its place."""
        self._editor.edit({"rename_tensors": {old: new}})

    def cast(self, pattern: str, type: str) -> None:
        """Converts the tensors that `select` would give to another type. That is done as the model is saved."""
        self._editor.edit({"cast": {"tensors": pattern, "to": type}})

    def _rows(self) -> list[list[str]]:
        rows = []
        for name in self._names()[: _display.MAX_ROWS]:
            tensor = self[name]
            size = _native.bytes_in_words(tensor.nbytes)
            rows.append([_native.escape(name_bytes(name)), tensor.type, str(tensor.shape), size])
        return rows

    def __repr__(self) -> str:
        return _display.text_table(HEADINGS, self._rows(), len(self))

    def _repr_html_(self) -> str:
        return _display.html_table(HEADINGS, self._rows(), len(self))
