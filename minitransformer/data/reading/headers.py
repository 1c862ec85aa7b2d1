"""Telling a header row from a pair of sentences, by the words that headers are made of."""

import re

from minitransformer.data.text import normalise

# The words of one group mean the same. So `English, German` is a header, and `English, Englisch`
# is a word with its translation.
_LANGUAGES = """
    english en eng englisch anglais inglés inglese 英语 英文 英語 английский;
    german de deu ger deutsch allemand alemán tedesco 德语 ドイツ語 немецкий;
    french fr fra fre französisch français francés francese 法语;
    spanish es spa spanisch espagnol español spagnolo;  italian it ita italienisch italiano;
    portuguese pt por portugiesisch português;  dutch nl nld niederländisch nederlands;
    chinese zh zho cmn mandarin chinesisch 中文 汉语 中国語;
    japanese ja jp jpn japanisch 日本語 日语;
    korean ko kor 한국어;  russian ru rus russisch русский;  ukrainian uk ukr українська;
    polish pl pol polnisch polski;  czech cs ces čeština;  slovak sk slk;  slovenian sl slv;
    croatian hr hrv;  serbian sr srp;  bulgarian bg bul;  romanian ro ron;  greek el ell;
    hungarian hu hun magyar;  finnish fi suomi;  swedish sv swe svenska;  danish da dansk;
    norwegian nb nob norsk;  icelandic isl;  estonian;  latvian lv;  lithuanian lt;  catalan ca;
    turkish tr tur türkisch türkçe;  arabic ar ara arabisch العربية;  hebrew he heb עברית;
    persian fa fas farsi;  hindi hi hin हिन्दी;  urdu ur urd;  bengali bn bangla;  tamil ta;
    telugu te;  marathi mr;  gujarati gu;  punjabi pa;  kannada kn;  malayalam ml;  nepali;
    thai th tha;  vietnamese vi;  indonesian ind;  malay ms;  tagalog tl filipino;  swahili sw;
    yoruba yo;  hausa;  igbo ig;  amharic;  zulu zu;  xhosa xh;  afrikaans af;  somali;
    welsh cy;  irish ga;  basque eu;  latin latein;  esperanto eo epo;  maori;  cantonese yue
"""
_SOURCE = "source src input front question original quelle ausgangstext vorderseite 原文"
_TARGET = """target tgt trg output back answer translation translated reference ziel zieltext
    übersetzung rückseite traduction traducción meaning definition bedeutung 译文"""
_TEXT = """text texts texte sentence sentences sent satz phrase phrases word words wort term
    language lang sprache column col field"""
_EXTRA = """id index idx no nr number num row unnamed key guid;  score rating;  date datum;
    note notes comment comments notiz kommentar;  tag tags;  attribution license licence author;
    category topic lesson unit level deck split domain type;  url audio image"""

_GROUPS = {
    "language": _LANGUAGES,
    "source": _SOURCE,
    "target": _TARGET,
    "text": _TEXT,
    "extra": _EXTRA,
}
_MEANINGS = {
    word: (role, synonyms.split()[0])
    for role, groups in _GROUPS.items()
    for synonyms in groups.split(";")
    for word in synonyms.split()
}
_REGION = re.compile(r"\(.*\)|(?<=[a-z]{2})[-_]([A-Z]{2}|Latn|Cyrl|Arab|Hans|Hant)\b")


def _meanings(cell: str) -> frozenset[tuple[str, str]]:
    """The meaning of each word of `English text`, or nothing if any word is not a header's."""
    if len(cell) > 60:
        return frozenset()
    cell = _REGION.sub("", normalise(cell)).casefold()
    words = [word for word in re.split(r"[\s\d_:/#-]+|\.(?=\w)", cell) if word]
    if not all(word in _MEANINGS for word in words):
        return frozenset()
    meanings = frozenset(_MEANINGS[word] for word in words)
    if re.search(r"\d", cell) and any(role not in ("text", "extra") for role, _ in meanings):
        return frozenset()  # `column 1` is a name, but `question 1` is a row
    return meanings


def role(cell: str) -> str:
    """What a column of this name holds: a key of `_GROUPS`, or "" if that is not known."""
    roles = {role for role, _ in _meanings(cell)}
    if roles - {"language", "text"} and re.search(r"[\s_.-]lang(uage)?\s*$", cell.casefold()):
        return "extra"  # source_lang holds a language's name
    return next((r for r in ("extra", "language", "source", "target", "text") if r in roles), "")


def is_header(cells: list[str]) -> bool:
    """Whether two of the cells are names of columns, and not translations of each other."""
    names = [normalise(cell).casefold() for cell in cells]
    if set(names) == {"it", "es"}:  # more often English and German than Italian and Spanish
        return False
    meanings = {_meanings(cell) for cell in cells} - {frozenset()}
    if len(meanings) > 1:
        # `hi, ciao` is a pair even beside a column that says `note`.
        known = sum(bool(_meanings(cell)) or len(cell.strip()) < 2 for cell in cells)
        return known == len(cells) or sum(role(cell) not in ("", "extra") for cell in cells) > 1
    if "english" in names and sum(map(bool, map(_meanings, cells))) == 1:
        return all(name.isalpha() for name in names)  # beside a language that is not listed here
    stems = [name.rstrip("0123456789") for name in set(names) if role(name) == "text"]
    return len(set(stems)) < len(stems)  # sentence1, sentence2
