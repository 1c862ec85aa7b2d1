"""What the marks in tokens' labels mean, for a reader who has not met them."""

import re
from collections.abc import Iterable

# A pattern that finds the mark in a label, and the rest of a sentence that begins with the mark.
MARKS = {
    "▁": "stands for a space. A token without one joins on to the token before it.",
    "^<s>$": "marks the start. The decoder reads it before it has written anything.",
    "^</s>$": "marks the end of a sentence. The model predicts it to say that it has finished.",
    "^<pad>$": "fills up the short sentences of a batch. T5 also starts its decoder with it.",
    "^<unk>$": "stands for text that the vocabulary has no token for.",
    r"^<extra_id_\d+>$": "stands for a gap in the text, which T5 was trained to fill.",
    r"^<\|.+\|>$": "is a special token. It marks where a text or a message begins or ends.",
    r"\\n": "is a line break.",
    r"\\r": "is a carriage return, which comes before a line break on Windows.",
    r"\\t": "is a tab.",
    r"\\x[0-9a-f]{2}|^<0x[0-9A-F]{2}>$": "is a byte that does not print, written in hexadecimal.",
    r"\\u[0-9a-f]{4}": "is a character that does not print, written by its Unicode number.",
    r"[^\0-\x7f]₁": "is the first part of a rare character. ₂, ₃ and ₄ mark its other parts.",
    "\ufffd": "is part of a character that takes more than one token.",
}


def marks_in(labels: Iterable[str]) -> list[tuple[str, str]]:
    """Each mark that occurs in the labels, with its meaning."""
    distinct = dict.fromkeys(labels)
    found = []
    for pattern, meaning in MARKS.items():
        marks = [match[0] for label in distinct if (match := re.search(pattern, label))]
        is_whole_token = pattern.startswith("^")  # of the others, one example is enough
        found += [(mark, meaning) for mark in (marks if is_whole_token else marks[:1])]
    return found
