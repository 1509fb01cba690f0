"""Applies chat templates to requests with Jinja2, set up as transformers does it.

It reads and writes the same fields as c/apply_template.cpp.
"""

import json
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.ext
import jinja2.sandbox


class Generation(jinja2.ext.Extension):  # type: ignore[misc]
    """`{% generation %}`, which marks an answer for training and writes its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Any) -> Any:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def read_message(fields: Iterator[str]) -> dict[str, Any]:
    role, content, name, arguments, call_id = (next(fields) for _ in range(5))
    message: dict[str, Any] = {"role": role, "content": content}
    if role == "tool":
        message |= {"name": name, "tool_call_id": call_id}
    elif name:
        function = {"name": name, "arguments": json.loads(arguments)}
        message["tool_calls"] = [{"type": "function", "function": function, "id": call_id}]
    return message


def read_request(fields: Iterator[str]) -> dict[str, Any]:
    add_generation_prompt, name, description, parameters, count = (next(fields) for _ in range(5))
    tools = None
    if name:
        function = {"name": name, "description": description, "parameters": json.loads(parameters)}
        tools = [{"type": "function", "function": function}]
    messages = [read_message(fields) for _ in range(int(count))]
    return {"messages": messages, "tools": tools, "add_generation_prompt": add_generation_prompt == "true"}


def main() -> None:
    jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[Generation, jinja2.ext.loopcontrols]
    )
    jinja.filters["tojson"] = tojson
    jinja.globals |= {"raise_exception": raise_exception, "strftime_now": datetime(2024, 7, 26).strftime}
    jinja.globals |= {"bos_token": "<s>", "eos_token": "</s>", "documents": None}

    fields = iter(Path(sys.argv[1]).read_bytes().decode().split("\0")[:-1])
    requests = [read_request(fields) for _ in range(int(next(fields)))]
    for source in fields:
        template = None
        for request in requests:
            try:
                template = template or jinja.from_string(source)
                result = "+" + template.render(request)
            except Exception as error:  # noqa: BLE001 - a template can raise any error
                result = f"-{error!r}"
            sys.stdout.buffer.write(result.replace("\0", "").encode(errors="replace") + b"\0")


if __name__ == "__main__":
    main()
