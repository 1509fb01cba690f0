from __future__ import annotations

from html.parser import HTMLParser
from pathlib import Path
from typing import Any

import ggufix
from support import noise

HOSTILE = "<img src=x onerror=alert(1)>\x1b[31m\u202e"


class Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.tags: set[str] = set()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.tags.add(tag)

    def handle_data(self, data: str) -> None:
        self.text += data


def test_text_from_a_model_stays_text(sound: Path) -> None:
    model = ggufix.open(sound)
    model.keys["general.name"] = model.keys[f"my.{HOSTILE}"] = HOSTILE
    model.tensors[HOSTILE] = noise(32)
    saved = model.save("new.gguf", allow_errors=True)
    shown: list[Any] = [model, model.keys, model.tensors, saved, ggufix.check(model), ggufix.diff(sound, model)]
    for thing in [*shown, ggufix.fix("new.gguf", dry_run=True, guess=True)]:
        page = Page(thing._repr_html_())
        assert page.tags <= {"pre", "span", "div", "details", "summary", "table", "thead", "tbody", "tr", "th", "td"}
        for text in [page.text, repr(thing)]:
            assert "<img src=x" in text
            assert "\x1b" not in text and "\u202e" not in text
    assert "\x1b" not in repr(model.tensors[HOSTILE])


def test_a_report_has_the_colours_of_the_command(broken: Path) -> None:
    report = ggufix.check(broken)
    assert '<span style="font-weight:bold;color:#e5484d">fails</span>' in report._repr_html_()
    assert Page(report._repr_html_()).text == str(report)


def test_a_long_table_is_cut_and_says_so() -> None:
    model = ggufix.new()
    for number in range(1002):
        model.keys.set(f"my.{number}", number, "u32")
    assert Page(model.keys._repr_html_()).text.endswith("and 2 more")
    assert repr(model.keys).endswith("and 2 more")
