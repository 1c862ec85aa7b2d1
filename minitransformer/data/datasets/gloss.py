"""Word-for-word English for the German of `phrasebook`, from the phrasebook's own tables."""

import re
from collections.abc import Iterator
from itertools import chain

from minitransformer.data.datasets import phrasebook


def _entries() -> Iterator[tuple[str, str]]:
    """Each German word in each of its forms, with its English."""
    yield from {"dass": "that", "weil": "because", "in": "in", "im": "in-the"}.items()
    for article in chain(*phrasebook.DEFINITE):
        yield article, "the"
    for ending in chain(*phrasebook.EIN_ENDINGS):
        yield from [("ein" + ending, "a"), ("mein" + ending, "my")]
    for english, stem in phrasebook.ADJECTIVES.items():
        for ending in chain(*phrasebook.WEAK_ENDINGS, *phrasebook.MIXED_ENDINGS):
            yield stem + ending, english
    for english, (english_plural, _, noun, plural) in phrasebook.NOUNS.items():
        yield plural.removesuffix("n") + "n", english_plural  # in the dative
        yield plural, english_plural
        yield noun, f"{english}(s)" if noun == plural else english
    for english, (forms, _) in phrasebook.VERBS.items():
        yield from zip(forms, [english, english + "s", english], strict=True)
    for english, forms in phrasebook.MODALS.items():
        yield from ((form, english) for form in forms)
    for english, (pronoun, _) in phrasebook.PRONOUNS.items():
        yield pronoun, english
    for english, german in (phrasebook.ADVERBS | phrasebook.PLACES | phrasebook.OPENINGS).items():
        yield german.split()[-1], english.split()[-1]


ENGLISH = {german.lower(): english for german, english in _entries()}


def gloss(german: str) -> str:
    """`german` with each word in English. A word that the phrasebook lacks becomes "???"."""
    return re.sub(r"\w+", lambda word: ENGLISH.get(word[0].lower(), "???"), german)


def glossed(german: str) -> str:
    """Two lines: `german`, and under each of its words the English."""
    above, below = "", ""
    for word in german.split():
        english = gloss(word)
        width = max(len(word), len(english)) + 1
        above, below = above + word.ljust(width), below + english.ljust(width)
    return f"{above.rstrip()}\n{below.rstrip()}"
