"""Telling a header row from a pair, by the words that headers are made of."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from minitransformer.data.text import normalise

SIDES = ("language", "source", "target")

# The words of one group mean the same. So `source, target` is a header, and `source, Quelle` is a
# word with its translation.
_GROUPS = {
    "source": "source src input front question original quelle ausgangstext vorderseite 原文",
    "target": """target tgt trg output back answer translation translated reference ziel zieltext
        übersetzung rückseite traduction traducción meaning definition bedeutung 译文""",
    "text": "text texts texte sentence sentences sent satz phrase phrases word words wort term "
    "column col field language lang sprache",
    "extra": """index idx nr number num row unnamed key guid;  score rating;  date datum;
        note notes comment comments notiz kommentar;  tag tags;  attribution license licence author;
        category topic lesson unit level deck split domain type;  url audio image;  role speaker""",
}
_WRITTEN_IN = "en de fr es it pt nl zh ja ko ru uk pl cs hu fi sv da no tr ar he hi"
_ALSO_CALLED = {"英文": "en", "汉语": "zh", "jp": "ja", "mandarin": "zh", "farsi": "fa"}
# These are names too, but above a list of words they are more likely to be its first word.
_EVERYDAY = """am an as be ce co da el es et ga ha he hi ho id io is it ja la li lo lu mi my na ne
    no nu om or os pa sa se si so su ta te ti to ve vi vo wa wo yo za zu dan fin por row key tag"""
_REGION = re.compile(r"\(.*\)|(?<=[a-z]{2})[-_]([A-Z]{2}|[A-Z][a-z]{3}|cn|tw|br|us|gb)\b")
_SENTENCE = re.compile(r"[.!?。]\s*$|\S\s+\S+\s+\S")

Meaning = tuple[str, str]  # a role, and the first word of its group or the language's code


@cache
def _words() -> dict[str, Meaning]:
    """The codes and the names of languages are those of Unicode's CLDR."""
    from babel import Locale
    from babel.core import get_global

    aliases = get_global("language_aliases").items()  # such as deu and ger for de
    codes: dict[Any, Any] = {code: code for code in Locale("en").languages} | _ALSO_CALLED
    codes |= {a: code.partition("_")[0] for a, code in aliases if len(a) == 3 or a == "tl"}
    for locale in _WRITTEN_IN.split():
        for code, name in Locale(locale).languages.items():
            if len(code) == 2 or locale == "en":
                codes.setdefault(name.casefold(), codes.get(code, code))
    groups = ((role, group.split()) for role, text in _GROUPS.items() for group in text.split(";"))
    words = {word: ("language", code) for word, code in codes.items()}
    return words | {word: (role, group[0]) for role, group in groups for word in group}


@lru_cache(4096)
def meanings(cell: str) -> frozenset[Meaning]:
    """The meaning of each word of `English text`, or nothing if any word is not a header's."""
    name = _REGION.sub("", normalise(cell)).casefold() if len(cell) <= 60 else ""
    words = [word for word in re.split(r"[\s\d_:/#-]+|\.(?=\w)", name) if word]
    if not all(word.isalpha() or not word.isascii() for word in words[-1:]):
        return frozenset()  # the usual case, a sentence, needs no dictionary
    found = frozenset(_words().get(word, ("", "")) for word in words)
    is_row = re.search(r"\d", name) and any(role in SIDES for role, _ in found)  # question 1
    return frozenset() if is_row or ("", "") in found else found


def role(cell: str) -> str:
    """What a column of this name holds: "language", a key of `_GROUPS`, or "" if unknown."""
    roles = {role for role, _ in meanings(cell)}
    if roles and re.fullmatch(r"(?i)lang(uage)?|.*[\s_.-]id|id[\s_.-].*", cell.strip()):
        return "extra"
    if roles & {"source", "target"} and re.search(r"(?i)[\s_.-]lang(uage)?\s*$", cell):
        return "extra"  # source_lang holds a language's name
    return next((r for r in ("extra", *SIDES, "text") if r in roles), "")


def is_sure(cell: str) -> bool:
    """Whether a known name is unlikely to be just a short word, as `he` and `cat` are."""
    name = normalise(cell).casefold()
    role, code = _words().get(name, ("", "")) if len(name) == 3 and name.isascii() else ("", "")
    return name not in _EVERYDAY.split() and (role != "language" or code in _WRITTEN_IN.split())


def is_header(cells: list[str], below: Sequence[list[str]] = ()) -> bool:
    """Whether the cells are names of columns, and not translations of each other."""
    names = [normalise(cell).casefold() for cell in cells]
    known = [cell for cell in cells if meanings(cell)]
    under = [x for row in below for cell, x in zip(cells, row, strict=False) if cell in known]
    above_sentences = 3 * sum(bool(_SENTENCE.search(cell)) for cell in under) > len(under)
    if len(set(map(meanings, known))) > 1:
        sides = [cell for cell in known if role(cell) != "extra"]
        if len(sides) < 2:  # `dog, Hund` is a pair even beside columns that say `note` and `tag`
            return len(known) == sum(len(name) > 1 for name in names) and any(map(is_sure, known))
        return above_sentences or any(map(is_sure, sides))
    if len(known) == 1 and {"english", "eng", *["en"] * above_sentences} & set(names):
        return all(re.fullmatch(r"[^\W\d]+", name) for name in names)  # beside an unlisted language
    stems = [name.rstrip("0123456789") for name in set(names) if role(name) == "text"]
    return len(set(stems)) < len(stems)  # sentence1, sentence2
