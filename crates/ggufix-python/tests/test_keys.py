from __future__ import annotations

from pathlib import Path
from typing import Any

import gguf
import ggufix
import numpy as np
import pytest
from support import finish, keys_in, message_of

TOKENS = "tokenizer.ggml.tokens"
VALUES: dict[str, Any] = {
    "u8": 255,
    "i8": -128,
    "u16": 65535,
    "i16": -32768,
    "u32": 2**32 - 1,
    "i32": -(2**31),
    "u64": 2**64 - 1,
    "i64": -(2**63),
    "f32": 0.25,
    "f64": 1e-300,
    "bool": True,
    "str": "Ġé\n\0😀",
}


def test_reads_the_values_that_gguf_py_reads(sound: Path) -> None:
    assert list(ggufix.open(sound).keys.items()) == list(keys_in(sound).items())


def test_every_type_is_written_as_gguf_py_reads_it() -> None:
    model = ggufix.new()
    for type, value in VALUES.items():
        model.keys.set(f"one.{type}", value, type)
        model.keys.set(f"many.{type}", [value, value], f"[{type}]")
    model.save("new.gguf")

    saved, fields = ggufix.open("new.gguf").keys, gguf.GGUFReader("new.gguf").fields
    assert dict(saved) == keys_in("new.gguf")
    for type, value in VALUES.items():
        assert (saved[f"one.{type}"], saved.type_of(f"one.{type}")) == (value, type)
        assert (saved[f"many.{type}"], saved.type_of(f"many.{type}")) == ([value, value], f"[{type}]")
        name = fields[f"one.{type}"].types[0].name.lower()
        assert name.replace("uint", "u").replace("int", "i").replace("float", "f").replace("string", "str") == type


def test_a_key_keeps_its_type_and_place(sound: Path) -> None:
    keys = ggufix.open(sound).keys
    names = list(keys)
    keys["llama.context_length"] = np.int64(256)
    keys["llama.attention.layer_norm_rms_epsilon"] = 1
    keys["tokenizer.ggml.token_type"] = np.ones(272)
    assert list(keys) == names
    assert (keys["llama.context_length"], keys.type_of("llama.context_length")) == (256, "u32")
    assert keys.type_of("llama.attention.layer_norm_rms_epsilon") == "f32"
    assert keys.type_of("tokenizer.ggml.token_type") == "[i32]"


@pytest.mark.parametrize("value", [-1, 2**32, 1.5, "many", True, [1], b"\xff"])
def test_a_value_that_does_not_fit_is_refused(sound: Path, value: object) -> None:
    model = ggufix.open(sound)
    with pytest.raises(ggufix.EditError, match="cannot set llama.context_length: .* does not fit the type u32"):
        model.keys["llama.context_length"] = value
    assert model.changes == []


def test_a_value_that_no_key_can_hold_is_refused(sound: Path) -> None:
    keys = ggufix.open(sound).keys
    endless: list[Any] = []
    endless.append(endless)
    with pytest.raises(TypeError, match="not NoneType"):
        keys["my.key"] = None
    with pytest.raises(ValueError, match="nested too deeply"):
        keys["my.key"] = endless


def test_a_new_key_is_typed_as_by_the_command(sound: Path) -> None:
    keys = ggufix.open(sound).keys
    keys.update({"my.a": 7, "my.b": 0.5, "my.c": False, "my.d": "7", "my.e": (1, 2), "llama.rope.freq_base": 10000})
    assert [keys.type_of(name) for name in list(keys)[-6:]] == ["u32", "f32", "bool", "str", "[i32]", "f32"]


def test_a_mistyped_key_is_refused_unless_its_type_is_stated(sound: Path) -> None:
    keys = ggufix.open(sound).keys
    with pytest.raises(ggufix.UsageError, match="did you mean llama.context_length"):
        keys["context_length"] = 256
    keys.set("context_length", 256, "u32")
    assert keys["context_length"] == 256


def test_an_absent_key_is_a_key_error_with_the_message_of_the_command(sound: Path) -> None:
    keys = ggufix.open(sound).keys
    with pytest.raises(KeyError) as caught:
        keys["general.nme"]
    assert str(caught.value) == message_of("get", sound.absolute(), "general.nme")
    with pytest.raises(KeyError):
        del keys["general.*"]
    assert keys.get("general.nme", 7) == 7
    assert "general.name" in keys


def test_changing_a_list_changes_the_model(sound: Path) -> None:
    model = ggufix.open(sound)
    tokens = model.keys[TOKENS]
    model.keys[TOKENS][270] = "<a>"
    model.save("first.gguf")
    tokens[271] = "<b>"
    model.keys[f"{TOKENS}[269]"] = "<c>"
    model.save("second.gguf")
    assert keys_in("first.gguf")[TOKENS][270] == "<a>"
    assert keys_in("second.gguf")[TOKENS][269:] == ["<c>", "<a>", "<b>"]


def test_a_list_that_was_replaced_no_longer_changes_the_model(sound: Path) -> None:
    model = ggufix.open(sound)
    old = model.keys[TOKENS]
    unchanged = old.copy()
    old[0] = None
    model.keys[TOKENS] = unchanged
    assert model.changes == []


def test_bytes_that_are_not_utf8_survive_reading_and_writing() -> None:
    writer = gguf.GGUFWriter("old.gguf", "test")
    writer.add_array("my.list", [b"\xff\xfe", b"ok"])
    writer.add_key_value("my.text", b"caf\xe9", gguf.GGUFValueType.STRING)
    finish(writer)
    model = ggufix.open("old.gguf")
    assert model.keys["my.text"] == "caf\udce9"
    for name in model.keys:
        model.keys[name] = model.keys[name]
    assert model.changes == []
    model.keys["my.text"] += "!"
    model.save("new.gguf")
    assert b"caf\xe9!" in Path("new.gguf").read_bytes()


def test_keys_of_another_model_bring_their_types(sound: Path) -> None:
    donor, model = ggufix.new(), ggufix.open(sound)
    donor.keys.set("my.bytes", [1, 2], "[u8]")
    model.keys.update(donor.keys)
    model.keys.rename("my.bytes", "my.map")
    assert model.keys.type_of("my.map") == "[u8]"


def test_edit_makes_all_edits_of_a_recipe_or_none(sound: Path) -> None:
    model = ggufix.open(sound)
    with pytest.raises(ggufix.EditError, match="no key matches general.nme"):
        model.edit(special_tokens={"padding": "<|endoftext|>"}, remove_keys=["general.name", "general.nme"])
    with pytest.raises(ggufix.UsageError, match="remove-kyes"):
        model.edit(remove_kyes="*")
    assert model.changes == []
    model.edit(special_tokens={"padding": "<|endoftext|>"}, remove_keys={"general.name"}, repack=True)
    assert model.keys["tokenizer.ggml.padding_token_id"] == 262
    assert "general.name" not in model.keys
