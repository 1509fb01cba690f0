"""Seeded lines of text that are awkward for tokenizers."""

import random
from collections.abc import Callable

PHRASES = [
    "The ferry left the harbour a little after dawn.",
    "I'm sure they've seen it, but she'd say it isn't John's",
    "WE'LL SHOUT, YOU'RE QUIET",
    "“Curly quotes” — and ‘single’ ones… (really?)",
    "pneumonoultramicroscopicsilicovolcanoconiosis",
    "state-of-the-art, e.g. U.S.-made, etc.",
    "def scale(xs, k=2):\n    return [x * k for x in xs if x >= 0]",
    "for (int i = 0; i < n; ++i) {\n\tsum += a[i] >> 1;\n}",
    'SELECT name, COUNT(*) FROM "users" WHERE id <> 7;',
    '{"key": [1, 2.5e-3, null], "path": "C:\\\\temp"}',
    "<div class='note'>a &amp; b</div>",
    "https://example.org/a_b?q=1&r=%20#top someone@example.org",
    "snake_case camelCase PascalCase SCREAMING_CASE",
    "## Heading\n\n- one\n- two\n\n```sh\nls -la | wc\n```",
    "$19.99, €5, £3, 40%, 1,234,567.89 and 2024-02-29T23:59",
    "!!! ??? ... --- === *** ~~~ ^^^",
    "∑ x² ≤ ∞, α → β, ½ ± ¼",
    "Où est passé le garçon ? À Noël, déjà.",
    "Die Größe der Straßenbahnhaltestelle überrascht",
    "¿Mañana vendrá el niño? ¡Sí!",
    "Zażółć gęślą jaźń; příliš žluťoučký",
    "İstanbul'da ılık bir gün",
    "Tiếng Việt có nhiều dấu",
    "Поезд отправляется в половине восьмого",
    "Το καλοκαίρι πηγαίνουμε στη θάλασσα",
    "הספר מונח על השולחן",
    "القطار يصل في الساعة ٣",
    "आज मौसम बहुत अच्छा है",
    "วันนี้อากาศดีมาก",
    "今天的天气很好，我们去公园吧。",
    "東京タワーへ行きました。ありがとう",
    "오늘 날씨가 정말 좋네요",
    "ｆｕｌｌ　ｗｉｄｔｈ １２３ and the ﬁnal ligature",
    "cafe\u0301 with a combining accent",
    "no\u00a0break and zero\u200bwidth",
    "🙂 🚀🚀 👩\u200d💻 🇳🇴 ❤\ufe0f",
]
CASES: list[Callable[[str], str]] = [str, str, str, str, str.upper, str.title]
GAPS = [" ", " ", " ", " ", "", "  ", "     ", "\t", "\n", "\n\n", " \n ", "\r\n", ", ", "/"]


def varied_lines(count: int) -> list[str]:
    """Distinct lines, each of parts of phrases and of numbers, in any case and with all kinds of space between."""
    rng = random.Random(1)

    def part() -> str:
        if rng.random() < 0.15:
            return str(rng.randrange(10 ** rng.randint(1, 12)))
        phrase = rng.choice(PHRASES)
        start = rng.choice([0, 0, rng.randrange(len(phrase))])
        return rng.choice(CASES)(phrase[start : start + rng.randint(8, 80)])

    lines = dict.fromkeys(PHRASES)
    while len(lines) < count:
        line = "".join(rng.choice(GAPS) + part() for _ in range(rng.randint(1, 4))) + rng.choice(GAPS)
        lines[line if rng.random() < 0.2 else line.strip()] = None
    return list(lines)
