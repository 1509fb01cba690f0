"""Holds what `check --for llama-cpp-python` says of chat templates to the real package.

python_chat_suite.py GGUFIX SCRATCH TEMPLATE... Each template goes into a tiny model, which the real `Llama` loads.
"""

import json
import subprocess
import sys
import traceback
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn

import llama_cpp

DEFAULT = "tokenizer.chat_template"
SOUND = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
RULES = {"unloadable-template", "broken-template", "unsupported-template", "template-without-messages"}
MIN_SHARE_RIGHT = 0.96
# What is particular to llama-cpp-python: named templates, its variables, and the names that only llama.cpp knows.
SPECIAL: list[dict[str, str]] = [
    {DEFAULT: SOUND, f"{DEFAULT}.rag": "{% if %}"},
    {DEFAULT: SOUND, f"{DEFAULT}.tool_use": "{{ raise_exception('no') }}{{ 1 / 0 }}"},
    {DEFAULT: SOUND + "{% if tools %}{{ 1 / 0 }}{% endif %}", f"{DEFAULT}.tool_use": SOUND},
    {f"{DEFAULT}.tool_use": "{{ 1 / 0 }}"},
    {DEFAULT: "chatml"},
    {DEFAULT: ""},
    {DEFAULT: SOUND + "{% if documents is not none %}{{ documents[0].title }}{% endif %}"},
    {DEFAULT: SOUND + "{% if tool_choice is not none %}{{ tool_choice.a.b }}{% endif %}"},
    {DEFAULT: SOUND + "{% generation %}a{% endgeneration %}{{ strftime_now('%Y') }}"},
    {DEFAULT: SOUND + "{% for m in messages %}{% break %}{% endfor %}{{ [1] | tojson(ensure_ascii=false) }}"},
    {DEFAULT: SOUND + "{% if false %}{{ 1 | no_such_filter }}{% endif %}"},
    {DEFAULT: SOUND + "{{ messages.append(1) }}"},
]

QUESTION = {"role": "user", "content": "What is the capital of France?"}
TURNS = [QUESTION, {"role": "assistant", "content": "It is Paris."}, {"role": "user", "content": "And of Spain?"}]
COUNTRY = {"type": "string", "description": "The name of a country."}
PARAMETERS = {"type": "object", "properties": {"country": COUNTRY}, "required": ["country"]}
FUNCTION = {"name": "find_capital", "description": "Finds a capital.", "parameters": PARAMETERS}
TOOLS = [{"type": "function", "function": FUNCTION}]
CALL = {"type": "function", "function": {"name": "find_capital", "arguments": {"country": "France"}}, "id": "call00001"}
RESULT = {"role": "tool", "content": "Paris", "name": "find_capital", "tool_call_id": "call00001"}
OTHER_REQUESTS: list[dict[str, Any]] = [
    {"messages": TURNS},
    {"messages": [{"role": "system", "content": "You are a helpful assistant."}, *TURNS]},
    {"messages": [QUESTION], "tools": TOOLS},
    {"messages": [QUESTION, {"role": "assistant", "content": "", "tool_calls": [CALL]}, RESULT], "tools": TOOLS},
]


class PromptIsReady(Exception):
    """Stops a chat where the model would begin to compute."""


def stop_at_prompt(prompt: Any, **_: Any) -> NoReturn:
    raise PromptIsReady(prompt)


def chat(model: Any, request: dict[str, Any]) -> str:
    """The prompt, or `refused` or `error`."""
    try:
        model.create_chat_completion(**request)
    except PromptIsReady as ready:
        prompt = ready.args[0]
        return "prompt " + (prompt if isinstance(prompt, str) else model.detokenize(prompt).decode(errors="replace"))
    except Exception as error:  # noqa: BLE001 - the real package can raise any error
        return "refused" if traceback.extract_tb(error.__traceback__)[-1].name == "raise_exception" else "error"
    raise AssertionError("the model was not stopped")


def real_outcome(path: Path) -> str:
    try:
        model = llama_cpp.Llama(str(path), n_ctx=0, n_threads=1, verbose=False)
    except Exception:  # noqa: BLE001 - the real package can raise any error
        return "does not load"
    model.create_completion = stop_at_prompt
    if "france" not in chat(model, {"messages": [QUESTION]}).lower():
        return "error"
    return "warning" if "error" in [chat(model, request) for request in OTHER_REQUESTS] else "fine"


def our_outcome(ggufix: str, path: Path, runtime: str) -> str:
    output = subprocess.run([ggufix, "check", "--json", "--for", runtime, path], capture_output=True, check=False)
    findings = [finding for finding in json.loads(output.stdout)["findings"] if finding["rule"] in RULES]
    if any(finding["rule"] == "unloadable-template" for finding in findings):
        return "does not load"
    severities = {finding["severity"] for finding in findings}
    return "error" if "error" in severities else "warning" if "warning" in severities else "fine"


def main(ggufix: str, scratch: Path, templates: list[str], runtime: str = "llama-cpp-python") -> int:
    def run(*arguments: str | Path) -> None:
        subprocess.run([ggufix, *arguments], capture_output=True, check=True, cwd=scratch)

    run("sample", "sample.gguf")
    run("fix", "sample.gguf", "-o", "sound.gguf")
    counts: Counter[str] = Counter()
    generated = [Path(path).read_text() for path in templates if Path(path).parent == scratch]
    for keys in SPECIAL + [{DEFAULT: Path(path).read_text()} for path in templates]:
        edits = []
        for name, text in keys.items():
            (scratch / name).write_text(text)
            edits += ["--set-file", f"{name}={name}"]
        run("edit", "sound.gguf", *edits, "-o", "model.gguf", "--force", "--allow-errors")
        real, ours = real_outcome(scratch / "model.gguf"), our_outcome(ggufix, scratch / "model.gguf", runtime)
        counts[real] += 1
        if ours != real:
            counts.update(["wrong", "false alarm" if real == "fine" else "missed"])
            counts["grave"] += keys in SPECIAL or (real == "fine" and keys[DEFAULT] not in generated)
            print(f"  ggufix says {ours}, and the real one {real}: {str(keys)[-400:]}")
    total = len(SPECIAL) + len(templates)
    print(f"{runtime}: {total - counts['wrong']} of {total} agree, with {counts['false alarm']} false alarms; ", end="")
    print(f"{counts['does not load']} do not load, {counts['error']} cannot chat, {counts['warning']} fail at times")
    return int(counts["grave"] > 0 or counts["wrong"] > (1 - MIN_SHARE_RIGHT) * total)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
