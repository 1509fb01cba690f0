from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

import gguf
import ggufix
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from numpy.testing import assert_array_equal
from support import finish, noise, tensors_in

QUANTIZED = (
    "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S IQ4_NL IQ4_XS "
    "TQ1_0 TQ2_0"
)
ENCODED = ["F16", "BF16", "Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0"]


def random_blocks(type: str, *shape: int) -> Any:
    byte_shape = gguf.quant_shape_to_byte_shape(shape, Type[type])
    return np.random.default_rng(1).integers(0, 256, byte_shape, np.uint8)


def decoded(blocks: Any, type: str) -> Any:
    with np.errstate(all="ignore"):
        return gguf.dequantize(blocks, Type[type])


def tensor_of(array: Any, type: str | None = None) -> ggufix.Tensor:
    """The array, written by gguf-py and opened by ggufix."""
    writer = gguf.GGUFWriter("one.gguf", "test")
    writer.add_tensor("t", array, raw_dtype=None if type is None else Type[type])
    finish(writer)
    return ggufix.open("one.gguf").tensors["t"]


def saved(model: ggufix.Model) -> gguf.ReaderTensor:
    """The tensor `t`, written by ggufix and read by gguf-py."""
    model.save("new.gguf", force=True)
    return tensors_in("new.gguf")["t"]


@pytest.mark.parametrize("type", [*QUANTIZED.split(), "BF16"])
def test_decodes_as_gguf_py_does(type: str) -> None:
    blocks = random_blocks(type, 2, 3, 512)
    tensor = tensor_of(blocks, type)
    assert (tensor.type, tensor.shape, tensor.dims, tensor.nbytes) == (type, (2, 3, 512), (512, 3, 2), blocks.size)
    assert_array_equal(tensor.raw(), blocks, strict=True)
    assert_array_equal(tensor.numpy(), decoded(blocks, type), strict=True)


def test_a_tensor_of_many_chunks_decodes_whole_and_from_any_row() -> None:
    blocks = random_blocks("Q4_K", 6001, 768)
    tensor, values = tensor_of(blocks, "Q4_K"), decoded(blocks, "Q4_K")
    assert_array_equal(np.asarray(tensor), values)
    assert_array_equal(tensor.numpy(slice(7, 5990)), values[7:5990])
    assert_array_equal(tensor.raw(slice(7, 5990)), blocks[7:5990])


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64", "int8", "int16", "int32", "int64"])
def test_plain_types_keep_every_value(dtype: str) -> None:
    array = (noise(3, 8) * 30).astype(dtype)
    if dtype == "int64":
        array[0, 0] = 2**62 + 1
    assert_array_equal(tensor_of(array).numpy(), array.astype("f4" if dtype == "float16" else dtype), strict=True)
    model = ggufix.open("one.gguf")
    model.tensors["t"] = array[::-1]
    assert_array_equal(saved(model).data, array[::-1], strict=True)


INDEXES = [0, -1, np.int64(2), slice(1, 3), slice(None, None, -2), slice(3, 1), [3, 0, 1, 1], [], (1, 2), (1, 2, 3)]
INDEXES += [(slice(1, None), 0), (1, slice(None), [4, 2]), (..., 5), None, (), np.array([True, False, True, False])]


@pytest.mark.parametrize("index", INDEXES, ids=repr)
def test_indexing_is_numpys(index: Any) -> None:
    array = noise(4, 3, 32)
    assert_array_equal(tensor_of(array)[index], array[index], strict=True)


def test_rows_are_counted_through_all_dimensions() -> None:
    array = noise(4, 3, 32)
    tensor = tensor_of(array)
    assert_array_equal(tensor.numpy([11, 0, 1, -2]), array.reshape(12, 32)[[11, 0, 1, -2]])
    assert_array_equal(tensor.numpy(np.arange(3, 5)), array[1, :2])
    with pytest.raises(IndexError, match="no row 12"):
        tensor.numpy(12)


@pytest.mark.parametrize("type", ENCODED)
def test_encodes_as_gguf_py_does(type: str) -> None:
    model, array = ggufix.new(), noise(5, 64)
    model.tensors.set("t", array, type)
    tensor = saved(model)
    assert tensor.tensor_type == Type[type]
    assert_array_equal(tensor.data, gguf.quantize(array, Type[type]))


@pytest.mark.parametrize("layout", ["transposed", "big-endian", "float64", "list"])
def test_any_array_of_floats_becomes_f32(layout: str) -> None:
    model, array = ggufix.new(), noise(5, 8)
    layouts: dict[str, Any] = {
        "transposed": array.T.copy().T,
        "big-endian": array.astype(">f4"),
        "float64": array.astype("f8"),
        "list": array.tolist(),
    }
    model.tensors["t"] = layouts[layout]
    assert_array_equal(saved(model).data, array, strict=True)


def test_an_array_is_copied_when_it_is_assigned() -> None:
    model, array = ggufix.new(), noise(8)
    model.tensors["t"] = array
    array[:] = 0
    assert_array_equal(saved(model).data, noise(8))


def test_values_that_would_be_lost_are_refused() -> None:
    tensors = ggufix.new().tensors
    for values, type in [([1e39], None), ([1e5], "F16"), ([1.5], "I32"), ([300], "I8"), ([1.0] * 33, "Q8_0")]:
        with pytest.raises(ggufix.EditError, match="cannot become"):
            tensors.set("t", values, type)
    with pytest.raises(ggufix.EditError, match="only F32, F16"):
        tensors.set("t", noise(256), "Q4_K")
    with pytest.raises(TypeError, match="set_raw"):
        tensors["t"] = random_blocks("Q8_0", 32)
    assert len(tensors) == 0


def test_raw_blocks_of_any_type_can_be_put_in() -> None:
    model, blocks = ggufix.new(), random_blocks("Q6_K", 3, 512)
    model.tensors.set_raw("t", blocks.tobytes(), "Q6_K", (3, 512))
    assert_array_equal(saved(model).data, blocks)
    model.tensors.set_raw("t", blocks[:2], "Q6_K")
    assert list(saved(model).shape) == [512, 2]
    with pytest.raises(ggufix.EditError, match="takes 1,260 bytes, but got 840 bytes"):
        model.tensors.set_raw("t", blocks[:2], "Q6_K", (3, 512))
    with pytest.raises(ggufix.EditError, match="does not divide into Q4_K blocks"):
        model.tensors.set_raw("t", blocks, "Q4_K")


def test_replacing_rows_keeps_the_bytes_of_all_others() -> None:
    # The rows do not divide the chunks in which a file is written.
    expected = random_blocks("Q8_0", 3000, 96)
    tensor_of(expected, "Q8_0")
    model = ggufix.open("one.gguf")
    for row in range(2000, 3000):
        model.tensors.set_rows("t", row, np.full(96, row))
        expected[row] = gguf.quantize(np.full(96, row, np.float32), Type.Q8_0)
    model.tensors.set_rows("t", [5, 0], expected[8:10], raw=True)
    expected[[5, 0]] = expected[8:10]
    assert_array_equal(saved(model).data, expected)
    with pytest.raises(ggufix.EditError, match=r"need values of shape \(2, 96\), not \(96, 2\)"):
        model.tensors.set_rows("t", [0, 1], noise(96, 2))
    with pytest.raises(ggufix.EditError, match="do not fit"):
        model.tensors.set_rows("t", [0, 1], expected[:3], raw=True)


def test_a_big_endian_file_gives_and_takes_ordinary_arrays() -> None:
    writer = gguf.GGUFWriter("big.gguf", "test", endianess=gguf.GGUFEndian.BIG)
    writer.add_tensor("t", noise(2, 8))
    finish(writer)
    model = ggufix.open("big.gguf")
    assert_array_equal(model.tensors["t"].numpy(), noise(2, 8))
    model.tensors.set_rows("t", 1, noise(8))
    assert_array_equal(saved(model).data, [noise(2, 8)[0], noise(8)])


def test_a_cut_file_gives_the_tensors_that_it_has(sound: Path) -> None:
    Path("cut.gguf").write_bytes(sound.read_bytes()[:-1000])
    with pytest.warns(ggufix.DamageWarning, match="the file ends before the data of 1 tensor"):
        model = ggufix.open("cut.gguf")
    assert_array_equal(model.tensors["token_embd.weight"].numpy(), tensors_in(sound)["token_embd.weight"].data)
    with pytest.raises(ggufix.EditError, match="runs past the end of the file"):
        model.tensors["output.weight"].numpy()
    with pytest.raises(ggufix.Error, match="cannot be written"):
        model.save("new.gguf")


def test_a_forks_type_under_an_id_of_ggml_is_not_read_as_nonsense() -> None:
    model = ggufix.new()
    for name in "ab":
        model.tensors.set_raw(name, bytes([1]) * 34 * 64, "I8", (64, 34))
    model.save("bytes.gguf")
    # One fork stores 128 weights in 34 bytes under the id 42, where ggml takes 36.
    as_bytes, as_fork = struct.pack("<QQI", 34, 64, 24), struct.pack("<QQI", 128, 64, 42)
    Path("fork.gguf").write_bytes(Path("bytes.gguf").read_bytes().replace(as_bytes, as_fork))
    with pytest.warns(ggufix.DamageWarning):
        tensor = ggufix.open("fork.gguf").tensors["a"]
    assert tensor.type != "Q2_0"
    with pytest.raises(ggufix.EditError, match="is labelled Q2_0, but holds"):
        tensor.numpy()


def test_select_cast_rename_and_delete(sound: Path) -> None:
    model = ggufix.open(sound)
    assert [tensor.name for tensor in model.tensors.select("blk.*:1d")] == [
        "blk.0.attn_norm.weight",
        "blk.0.ffn_norm.weight",
    ]
    model.tensors.cast("blk.*:2d", "Q8_0")
    del model.tensors["token_embd.weight"]
    model.tensors.rename("output.weight", "token_embd.weight")
    result = model.save("new.gguf")
    assert (result.converted, result.identical) == (7, 4)
    assert_array_equal(tensors_in("new.gguf")["token_embd.weight"].data, tensors_in(sound)["output.weight"].data)
    with pytest.raises(KeyError, match="has no tensor output.weight"):
        model.tensors["output.weight"]
