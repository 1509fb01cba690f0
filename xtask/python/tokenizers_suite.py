"""Holds ggufix's tokenizer repairs to llama.cpp and to Hugging Face's tokenizers.

Arguments: ggufix, a scratch folder, a folder for downloads, the folder of SmolLM2, llama-tokenize, and
xtask/c/tokenize.c as compiled for build 9222 and for the newest.
"""

import json
import os
import shutil
import subprocess
import sys
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from varied_lines import varied_lines

GGUFIX, SCRATCH, DOWNLOADS, SMOLLM2, LLAMA_TOKENIZE, OLDER, NEWEST = map(Path, sys.argv[1:])
LINES = varied_lines(1000)
Ids = list[list[int]]
Keys = dict[str, Any]


@dataclass
class Quirk:
    """A way in which llama.cpp departs from Hugging Face, and how to take its cause out of a line."""

    what: str
    avoid: Callable[[str], str]


def without(is_cause: Callable[[str], bool]) -> Callable[[str], str]:
    return lambda line: "".join(character for character in line if not is_cause(character))


@dataclass
class Original:
    repository: str
    # The files that hold the vocabulary where there is no tokenizer.json.
    bare_files: list[str]
    # A special token, to keep the lines apart in the one prompt that llama-tokenize takes.
    separator: str
    quirks: list[Quirk]


# Its table of decompositions holds one character for each, which suits Latin letters with accents.
HANGUL = Quirk("keeps only the first letter of a Hangul syllable", without(lambda c: "가" <= c <= "힣"))
# BERT strips the marks that take no space. Build 9222 strips none, and the newest all.
MARKS = Quirk("strips other combining marks than BERT", without(lambda c: unicodedata.category(c).startswith("M")))
ORIGINALS = [
    Original("openai-community/gpt2", ["vocab.json", "merges.txt"], "<|endoftext|>", []),
    Original("HuggingFaceTB/SmolLM2-135M-Instruct", ["vocab.json", "merges.txt"], "<|endoftext|>", []),
    Original("google-t5/t5-small", ["spiece.model"], "</s>", []),
    Original("FacebookAI/xlm-roberta-base", ["sentencepiece.bpe.model"], "</s>", []),
    Original("google-bert/bert-base-uncased", ["vocab.txt"], "[SEP]", [HANGUL, MARKS]),
]


def run(*command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[bytes]:
    # Without the variable, an abort starts a debugger.
    environment = {**os.environ, "GGML_NO_BACKTRACE": "1"}
    return subprocess.run(command, input=stdin.encode(), capture_output=True, env=environment, check=False)


def output(*command: str | Path, stdin: str = "") -> str:
    done = run(*command, stdin=stdin)
    assert done.returncode == 0, (command, done.stdout.decode()[-2000:], done.stderr.decode()[-2000:])
    return done.stdout.decode()


def write_model(rows: int, tokenizer: Keys) -> Path:
    """A one-layer model of zeros, since only its tokenizer is asked anything."""
    path, width = SCRATCH / "model.gguf", 32
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {"block_count": 1, "attention.head_count": 1, "context_length": 64}
    for key, size in {**sizes, "embedding_length": width, "feed_forward_length": width}.items():
        writer.add_uint32(f"llama.{key}", size)
    writer.add_layer_norm_rms_eps(1e-5)
    for key, value in tokenizer.items():
        is_id = key.endswith("_id") and isinstance(value, int)
        kind = gguf.GGUFValueType.UINT32 if is_id else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(f"tokenizer.{key}" if key == "chat_template" else f"tokenizer.ggml.{key}", value, kind)
    writer.add_tensor("token_embd.weight", np.zeros((rows, width), np.float16))
    for name in "output_norm", "blk.0.attn_norm", "blk.0.ffn_norm":
        writer.add_tensor(f"{name}.weight", np.zeros(width, np.float32))
    for name in "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down":
        writer.add_tensor(f"blk.0.{name}.weight", np.zeros((width, width), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def make_source(published: Path, files: list[str]) -> Path:
    """These files of a model, with its settings as far as they concern tokens."""
    source = SCRATCH / "source"
    shutil.rmtree(source, ignore_errors=True)
    source.mkdir()
    for name in [*files, "tokenizer_config.json"]:
        shutil.copy(published / name, source)
    config = json.loads((published / "config.json").read_bytes())
    (source / "config.json").write_text(json.dumps({key: config[key] for key in config if key.endswith("token_id")}))
    return source


def repair(model: Path, rule: str, *flags: str | Path) -> Path:
    fixed = SCRATCH / "fixed.gguf"
    report = output(GGUFIX, "fix", model, "--force", "-o", fixed, *flags)
    assert f"repaired[{rule}]" in report and "warning[" not in report, report
    return fixed


def by_library(program: Path, model: Path, lines: list[str]) -> Ids:
    """The stop tokens, then the ids of each line with the tokens that are added around it."""
    printed = output(program, model, stdin="".join(f"{line}\0" for line in lines))
    return [[int(token) for token in ids.split()] for ids in printed.splitlines()]


def by_tool(model: Path, lines: list[str], separator: str, separator_id: int) -> Ids:
    flags = ["--stdin", "--ids", "--no-bos", "--no-escape", "--log-disable"]
    ids: Ids = [[]]
    for token in json.loads(output(LLAMA_TOKENIZE, "-m", model, *flags, stdin=separator.join([*lines, ""]))):
        if token == separator_id:
            ids.append([])
        else:
            ids[-1].append(token)
    return ids[:-1]


def compare(title: str, model: Path, original: Original, reference: Tokenizer) -> None:
    """Every line must give the reference's ids: as it is, or else without the causes of llama.cpp's quirks."""
    # Each version of the lines avoids one more quirk.
    versions = [LINES]
    for quirk in original.quirks:
        versions.append([quirk.avoid(line) for line in versions[-1]])
    lines = [line for version in versions for line in version]
    separator_id = reference.token_to_id(original.separator)
    for runtime, ids, has_ends in [
        ("llama-tokenize 9222", by_tool(model, lines, original.separator, separator_id), False),
        ("the newest library", by_library(NEWEST, model, lines)[1:], True),
    ]:
        expected = [reference.encode(line, add_special_tokens=has_ends).ids for line in lines]
        agrees = [ours == theirs for ours, theirs in zip(ids, expected, strict=True)]
        counts = [0] * len(versions)
        for number, line in enumerate(LINES):
            own = agrees[number :: len(LINES)]
            assert any(own), f"{title}, {runtime}: {line!r} gives {ids[number]}, not {expected[number]}"
            counts[own.index(True)] += 1
        print(f"{title}, {runtime}: {counts[0]} of {len(LINES)} lines agree", flush=True)
        for quirk, count in zip(original.quirks, counts[1:], strict=True):
            if count:
                print(f"  {count} differ because llama.cpp {quirk.what}")


def rebuild(original: Original) -> None:
    patterns = ["tokenizer.json", "tokenizer_config.json", "config.json", *original.bare_files]
    folder = DOWNLOADS / original.repository
    published = Path(snapshot_download(original.repository, local_dir=folder, allow_patterns=patterns))
    reference = Tokenizer.from_file(str(published / "tokenizer.json"))
    stripped = write_model(json.loads((published / "config.json").read_bytes())["vocab_size"], {})
    # A bare vocabulary has no splitting rules, so its pre-tokenizer comes from a fingerprint, as a guess.
    for files, rule, flags in [
        (["tokenizer.json"], "missing-tokenizer", []),
        (original.bare_files, "replace-tokenizer", ["--replace-tokenizer", "--guess"]),
    ]:
        model = repair(stripped, rule, "--source", make_source(published, files), *flags)
        compare(f"{original.repository} from {files[0]}", model, original, reference)
        output(GGUFIX, "check", model, "--source", make_source(published, ["tokenizer.json"]))


def real_model() -> None:
    """A real conversion is sound by its own source, and behaves the same once its tokenizer is rebuilt."""
    sound, source, stripped = SMOLLM2 / "q4_0.gguf", SMOLLM2 / "source", SCRATCH / "stripped.gguf"
    output(GGUFIX, "check", sound, "--source", source)
    output(GGUFIX, "edit", sound, "--remove", "tokenizer.*", "--force", "--allow-errors", "-o", stripped)
    rebuilt = repair(stripped, "missing-tokenizer", "--source", source)
    assert by_library(OLDER, rebuilt, LINES) == by_library(OLDER, sound, LINES)
    assert output(GGUFIX, "show", rebuilt, "--chat") == output(GGUFIX, "show", sound, "--chat")
    print("the whole of SmolLM2: stripped, rebuilt, and the same as before", flush=True)


def damages() -> None:
    """Both builds must refuse each damaged file or treat text differently, and take its repair for the sound one."""
    source = make_source(SMOLLM2 / "source", ["tokenizer.json"])
    bpe = json.loads((source / "tokenizer.json").read_bytes())["model"]
    tokens, merges = sorted(bpe["vocab"], key=bpe["vocab"].get), bpe["merges"]
    types = [3] * 17 + [1] * (len(tokens) - 17)
    sound: Keys = {"model": "gpt2", "pre": "smollm", "tokens": tokens, "token_type": types, "merges": merges}
    sound |= {"bos_token_id": 1, "eos_token_id": 2}
    sound["chat_template"] = json.loads((source / "tokenizer_config.json").read_bytes())["chat_template"]
    lines = [*LINES[:100], "<|im_start|>user\nHello<|im_end|>\n"]
    model = write_model(len(tokens), sound)
    expected = {build: by_library(build, model, lines) for build in (OLDER, NEWEST)}
    changes: list[tuple[str, Keys]] = [
        ("tokenizer-key-type", {"eos_token_id": "2"}),
        ("unknown-tokenizer", {"model": "bpe"}),
        ("wrong-tokenizer-model", {"model": "llama"}),
        ("long-vocabulary", {"tokens": [*tokens, "<|extra|>"], "token_type": [*types, 3]}),
        ("token-arrays", {"token_type": types[:-5]}),
        ("duplicate-token", {"tokens": [*tokens[:300], tokens[299], *tokens[301:]]}),
        ("invalid-token", {"tokens": ["" if token == "Ġthe" else token for token in tokens]}),
        ("broken-merges", {"merges": [merges[0].replace(" ", ""), *merges[1:]]}),
        ("unreachable-tokens", {"merges": merges[:20000]}),
        ("different-merges", {"merges": sorted(merges)}),
        ("unknown-pre-tokenizer", {"pre": "smollm2"}),
        ("missing-pre-tokenizer", {"pre": None}),
        ("wrong-pre-tokenizer", {"pre": "qwen2"}),
        ("token-id-range", {"eos_token_id": 128009}),
        ("missing-special-token", {"eos_token_id": None}),
        ("wrong-special-token", {"eos_token_id": 300}),
        ("wrong-bos-flag", {"add_bos_token": True}),
        ("normal-marker", {"token_type": [3, 1, *types[2:]]}),
    ]
    for rule, change in changes:
        model = write_model(len(tokens), {key: value for key, value in (sound | change).items() if value is not None})
        fixed = repair(model, rule, "--source", source)
        for build, behaviour in expected.items():
            done = run(build, model, stdin="a b\0")
            if done.returncode == 0:
                assert by_library(build, model, lines) != behaviour, f"{rule}: {build.name} behaves as before"
            else:
                causes = output(GGUFIX, "explain", "--", done.stderr.decode())
                assert f"[{rule}]" in causes, f"explain does not name {rule} for {done.stderr!r}"
            assert by_library(build, fixed, lines) == behaviour, f"{rule}: the repair differs in {build.name}"
        print(f"{rule}: {'misread' if done.returncode == 0 else 'refused'}, then repaired", flush=True)


def byte_tokens() -> None:
    """Typed NORMAL, a SentencePiece byte token is printed by its name."""
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a"]
    types = [2, 3, 3] + [1] * (len(tokens) - 3)
    keys: Keys = {"model": "llama", "tokens": tokens, "token_type": types, "scores": [0.0] * len(tokens)}
    model = write_model(len(tokens), keys)
    for file, piece in (model, "'<0x21>'"), (repair(model, "normal-byte-tokens"), "'!'"):
        assert piece in output(LLAMA_TOKENIZE, "-m", file, "--stdin", "--log-disable", stdin="a!"), piece
    print("normal-byte-tokens: misprinted, then repaired", flush=True)


if __name__ == "__main__":
    for each in ORIGINALS:
        rebuild(each)
    real_model()
    damages()
    byte_tokens()
