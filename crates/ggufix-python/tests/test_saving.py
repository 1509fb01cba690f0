from __future__ import annotations

import os
import pickle
import shutil
from pathlib import Path

import gguf
import ggufix
import pytest
from numpy.testing import assert_array_equal
from support import command, keys_in, message_of, noise, tensors_in

NORM = "output_norm.weight"


def test_saves_the_bytes_that_the_command_writes(sound: Path) -> None:
    model = ggufix.open(sound)
    model.keys["general.name"] = "Mine"
    result = model.save("python.gguf")
    printed = command("edit", sound, "--set", "general.name=Mine", "-o", "command.gguf").stdout
    assert Path("python.gguf").read_bytes() == Path("command.gguf").read_bytes()
    assert f"{result}\n" == printed.replace("command.gguf", "python.gguf")
    assert (result.paths, result.identical) == (["python.gguf"], 12)
    assert result.changes == [("key general.name", 'str "ggufix sample"', 'str "Mine"')]


def test_a_model_can_be_built_from_nothing(sound: Path) -> None:
    model = ggufix.new()
    model.keys.update(keys_in(sound))
    for name, tensor in tensors_in(sound).items():
        model.tensors[name] = tensor.data
    model.save("new.gguf")
    assert ggufix.check("new.gguf").verdicts == {"llama.cpp": "runs"}
    assert ggufix.diff(sound, "new.gguf").identical == 12
    with pytest.raises(ggufix.UsageError, match="no file to change in place"):
        model.save(in_place=True)


def test_edits_that_break_the_model_are_not_written(sound: Path) -> None:
    model = ggufix.open(sound)
    del model.tensors[NORM]
    with pytest.raises(ggufix.NotWrittenError) as caught:
        model.save("new.gguf")
    assert str(caught.value).startswith(message_of("edit", sound, "--drop", NORM, "-o", "new.gguf"))
    assert [finding.rule for finding in pickle.loads(pickle.dumps(caught.value)).findings] == ["missing-tensor"]
    assert os.listdir() == [sound.name]
    assert len(model.save("new.gguf", allow_errors=True).new_errors) == 1


def test_an_output_is_replaced_only_by_force_and_an_input_never(sound: Path) -> None:
    shutil.copy(sound, "donor.gguf")
    Path("other.gguf").write_text("mine")
    model = ggufix.open(sound)
    model.tensors[NORM] = ggufix.open("donor.gguf").tensors[NORM]
    with pytest.raises(FileExistsError, match="exists already"):
        model.save("other.gguf")
    os.mkdir("inner")
    os.chdir("inner")
    for path in [f"../{sound}", "../donor.gguf"]:
        with pytest.raises(ggufix.UsageError, match="is an input"):
            model.save(path, force=True)
    model.save("../other.gguf", force=True)
    assert Path("../other.gguf").read_bytes() == Path("../donor.gguf").read_bytes()


def test_the_destination_must_be_clear(sound: Path) -> None:
    model = ggufix.open(sound)
    with pytest.raises(ggufix.UsageError, match="give a path"):
        model.save()
    with pytest.raises(ggufix.UsageError, match="not both"):
        model.save("new.gguf", in_place=True)
    assert model.save("new.gguf", dry_run=True).paths == []
    assert os.listdir() == [sound.name]


def test_edits_in_place_are_undone_one_by_one(sound: Path) -> None:
    before, model = sound.read_bytes(), ggufix.open(sound)
    embedding = model.tensors["token_embd.weight"].numpy()
    model.keys["general.description"] = "x" * 10_000
    assert model.save(in_place=True).undo_file is not None
    assert model.changes == []
    assert_array_equal(model.tensors["token_embd.weight"].numpy(), embedding)
    between = sound.read_bytes()
    model.tensors[NORM] = noise(32)
    assert "is written anew" in model.save(in_place=True).notes[0]

    assert ggufix.undo(model).earlier == 1
    assert sound.read_bytes() == between
    assert_array_equal(model.tensors["token_embd.weight"].numpy(), embedding)
    assert command("undo", sound).returncode == 0
    assert sound.read_bytes() == before
    with pytest.raises(ggufix.Error, match="nothing to undo"):
        ggufix.undo(sound)


def test_undo_files_can_be_forgotten(sound: Path) -> None:
    model = ggufix.open(sound)
    model.keys["general.name"] = "Mine"
    model.save(in_place=True)
    assert len(ggufix.forget_undo(sound)) == 1
    assert os.listdir() == [sound.name]


def test_a_file_that_is_mapped_is_not_changed_in_place(sound: Path) -> None:
    if not Path("/proc/self/maps").exists():
        pytest.skip("only Linux shows what is mapped")
    reader, model = gguf.GGUFReader(sound), ggufix.open(sound)
    model.keys["general.name"] = "Mine"
    with pytest.raises(ggufix.Error, match="has it mapped"):
        model.save(in_place=True)
    del reader


def test_nothing_is_read_from_a_file_that_has_changed_since_it_was_opened(sound: Path) -> None:
    shutil.copy(sound, "other.gguf")
    model, other = ggufix.open(sound), ggufix.open("other.gguf")
    other.tensors[NORM] = tensor = model.tensors[NORM]
    # An edit in place can move the weights like this.
    with sound.open("r+b") as file:
        file.write(bytes(4096) + Path("other.gguf").read_bytes())
    for use in [tensor.numpy, tensor.raw, lambda: model.save("a.gguf"), lambda: other.save("b.gguf")]:
        with pytest.raises(ggufix.Error, match="has changed since it was opened"):
            use()


def test_a_set_of_shards_is_one_model(sound: Path) -> None:
    command("split", sound, "-o", "set", "--max-tensors", 5)
    model = ggufix.open("set-00002-of-00003.gguf")
    assert list(model.tensors) == list(tensors_in(sound))
    model.tensors[NORM] = noise(32)
    assert model.save("new.gguf").paths == [f"new-0000{number}-of-00003.gguf" for number in (1, 2, 3)]
    assert_array_equal(tensors_in("new-00001-of-00003.gguf")[NORM].data, noise(32))


def test_a_recipe_can_be_applied(sound: Path) -> None:
    Path("recipe.toml").write_text('version = 1\n[[edit]]\nset = { general.name = "Mine" }\n')
    with ggufix.open(sound) as model:
        model.apply_recipe("recipe.toml")
        assert model.keys["general.name"] == "Mine"
    with pytest.raises(ggufix.UsageError, match="closed"):
        model.keys["general.name"]
