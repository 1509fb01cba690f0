"""Text and HTML for terminals and notebooks. All text becomes HTML through `html.escape`, and only in this file."""

from __future__ import annotations

import html
import re

#: A notebook keeps all that it shows, so a table stops here.
MAX_ROWS = 1000
MAX_COLUMN_WIDTH = 80

#: The codes with which the command sets a colour. Text from a model is escaped before, so it has none of them.
COLOUR_CODE = re.compile("\x1b\\[([0-9;]*)m")
#: These can be read on a light page and on a dark one.
STYLES = {
    "1": "font-weight:bold",
    "2": "opacity:0.7",
    "31": "color:#e5484d",
    "32": "color:#2a9d5c",
    "33": "color:#c77d0a",
    "36": "color:#1a9bb0",
}
#: These classes keep a notebook from taking `$` for the start of a formula.
PLAIN = 'class="tex2jax_ignore mathjax_ignore"'


def without_colours(text: str) -> str:
    return COLOUR_CODE.sub("", text).rstrip("\n")


def html_text(text: str) -> str:
    """What the command prints, with its colours."""
    first, *rest = COLOUR_CODE.split(text.rstrip("\n"))
    parts = [html.escape(first)]
    styles: list[str] = []
    for code, piece in zip(rest[::2], rest[1::2]):
        styles = [*styles, STYLES[code]] if code in STYLES else []
        if piece and styles:
            parts.append(f'<span style="{";".join(styles)}">{html.escape(piece)}</span>')
        else:
            parts.append(html.escape(piece))
    return f'<pre {PLAIN} style="white-space:pre-wrap;overflow-wrap:anywhere">{"".join(parts)}</pre>'


def html_table(headings: list[str], rows: list[list[str]], total: int) -> str:
    """A table with the first `rows` out of `total`."""

    def line(tag: str, cells: list[str]) -> str:
        return "".join(f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)

    body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
    if total > len(rows):
        body += f"<tr>{line('td', [f'and {total - len(rows):,} more'])}</tr>"
    table = f"<table><thead><tr>{line('th', headings)}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div {PLAIN} style="max-height:30em;overflow:auto">{table}</div>'


def html_section(title: str, contents: str) -> str:
    """HTML `contents` that are shown when their title is clicked."""
    return f'<details><summary style="cursor:pointer">{html.escape(title)}</summary>{contents}</details>'


def text_table(headings: list[str], rows: list[list[str]], total: int) -> str:
    """The same table as `html_table`, in aligned columns."""
    widths = [min(max(len(cell) for cell in column), MAX_COLUMN_WIDTH) for column in zip(headings, *rows)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in [headings, *rows]]
    if total > len(rows):
        lines.append(f"and {total - len(rows):,} more")
    return "\n".join(lines)
