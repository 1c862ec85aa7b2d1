"""A language model's two tokenizers. In both, `decode(encode(text)) == text`, spaces and all."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import SupportsIndex

import numpy as np

from minitransformer.data.bpe import Vocabulary
from minitransformer.data.text import MAX_WORD_CHARS, split_words
from minitransformer.data.tokenizer import Tokenizer, checked_ids, labels_of
from minitransformer.errors import InputError
from minitransformer.progress import tracked
from minitransformer.symbols import Specials

BLOCK = 200_000  # characters that are encoded at once. No token spans two blocks

# A space goes with the word after it, as in GPT-2. Other spacing, such as an indent, stands alone.
_CHUNK = re.compile(rf" ?\S+|\s{{1,{MAX_WORD_CHARS}}}(?!(?<= )\S)")


class Characters:
    """One token for each character of a text, in the order of their code points."""

    specials = Specials(None, None, None)

    def __init__(self, text: str) -> None:
        self._characters = "".join(sorted(set(text)))
        self._ids = {character: i for i, character in enumerate(self._characters)}

    def __len__(self) -> int:
        return len(self._characters)

    def encode(self, text: str) -> list[int]:
        """An id for each character."""
        try:
            return list(map(self._ids.__getitem__, text))
        except KeyError:
            unseen = sorted(set(text) - set(self._ids))
            listed = ", ".join(map(repr, unseen[:10])) + (", ..." if unseen[10:] else "")
            raise InputError(
                f"The model has no token for {listed}: its tokens are the {len(self)} characters "
                "of its own text. Leave that out, or train anew with --set tokenizer=bpe, which "
                "can spell anything."
            ) from None

    def decode(self, ids: Iterable[SupportsIndex]) -> str:
        """The text of the ids."""
        return "".join(self._characters[i] for i in checked_ids(ids, len(self)))

    def to_bytes(self, ids: Iterable[SupportsIndex]) -> bytes:
        """That text in UTF-8."""
        return self.decode(ids).encode()

    def pieces(self, ids: Iterable[SupportsIndex]) -> list[str]:
        """A label for each id. `▁` shows a space."""
        return labels_of([character.encode() for character in self.decode(ids)])

    def to_json(self) -> str:
        """Plain ASCII, so the file reads the same in any locale."""
        return json.dumps({"characters": self._characters})

    @classmethod
    def from_json(cls, text: str) -> "Characters":
        """The inverse of `to_json`."""
        with suppress(ValueError, RecursionError):
            match json.loads(text):
                case {"characters": str(listed)} if cls(listed)._characters == listed:
                    return cls(listed.encode().decode())  # half a character has no UTF-8 form
        raise InputError("The vocabulary is damaged. Restore it from a copy, or train again.")


def _words(chunk: str) -> list[str]:
    if chunk.isspace():
        return [chunk]
    first, *others = split_words(chunk.removeprefix(" "))
    return [first if chunk[0] == " " else first[1:], *others]


class VerbatimVocabulary(Vocabulary):
    """Our BPE, on the text just as it is. Its first three ids are never used."""

    specials = Specials(None, None, None)
    _tidied, _chunks, _words = staticmethod(str), _CHUNK.findall, staticmethod(_words)


def blocks(text: str) -> list[str]:
    return [text[start : start + BLOCK] for start in range(0, len(text), BLOCK)]


def encoded(text: str, tokenizer: Tokenizer) -> np.ndarray:
    """The ids of a text of any length, at four bytes each."""
    parts = [np.array(tokenizer.encode(x), np.int32) for x in tracked(blocks(text), "Encoding")]
    return np.concatenate(parts) if parts else np.zeros(0, np.int32)
