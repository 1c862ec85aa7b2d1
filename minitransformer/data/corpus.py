"""From a name or a user's files to training, validation and test pairs."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from difflib import get_close_matches

from minitransformer.data.datasets import multi30k, synthetic, wmt14
from minitransformer.data.datasets.stable_random import StableRandom
from minitransformer.data.reading.direction import Direction, Layout
from minitransformer.data.reading.options import DEFAULT_OPTIONS, ReadOptions
from minitransformer.data.reading.reader import Reading, Source, read_following
from minitransformer.data.text import Pair
from minitransformer.errors import InputError
from minitransformer.files import expanded

NAMES = (*synthetic.RECIPES, *multi30k.NAMES, wmt14.NAME)
TEXT_NAMES = ("shakespeare",)  # see plain_text.py
MAX_VALID_PAIRS = 1000


@dataclass(frozen=True)
class Corpus:
    name: str
    description: str
    train: list[Pair]
    valid: list[Pair]
    test: list[Pair]  # empty for a user's files
    notes: list[str]  # what was detected, skipped or downloaded
    synthetic: bool = False
    tokenized: bool = False  # so BLEU must not tokenise it again
    layout: Layout = Layout()

    def __repr__(self) -> str:
        sizes = f"{len(self.train)} train, {len(self.valid)} valid, {len(self.test)} test"
        return f"<Corpus {self.name}: {sizes}>"

    def split(self, name: str) -> list[Pair]:
        """The pairs of "train", "valid" or "test", which must not be empty."""
        if not (pairs := getattr(self, name)):
            others = " and ".join(x for x in ("train", "valid", "test") if getattr(self, x))
            raise InputError(f"{self.name} has no {name} split. It has only {others}.")
        return pairs


def is_named(data: object) -> bool:
    """Whether `data` is a built-in corpus. A name wins over a file; a Path is always a file."""
    return isinstance(data, str) and data in NAMES


def load_corpus(
    data: Source,
    valid: Source | None = None,
    *,
    options: ReadOptions = DEFAULT_OPTIONS,
    seed: int = 0,
) -> Corpus:
    """`data` and `valid` are each a name, a file of pairs, or two aligned files.

    Without `valid`, a user's pairs are split by `seed`. The splits of a named corpus are fixed.
    """
    if is_named(data):
        corpus = _load_named(str(data))
        if options.columns and (valid is None or is_named(valid)):
            raise InputError(
                f"--columns is for files, and {data} is a built-in corpus. Leave it out; "
                "Multi30k takes its direction in the name, as in multi30k:de-en."
            )
    else:
        reading = _read(data, options)
        name = _name_of(data)
        about = f"Sentence pairs from {name}."
        corpus = Corpus(name, about, reading.pairs, [], [], reading.notes, layout=reading.layout)
        if valid is None:
            return _hold_out(corpus, seed)
    if valid is None:
        return corpus
    if is_named(data) and options.columns:  # which can only be meant for `valid`
        return with_validation(corpus, valid, options)
    direction = Direction(corpus.layout, corpus.train[:: len(corpus.train) // 1000 + 1], options)
    return with_validation(corpus, valid, replace(options, columns=None), direction)


def with_validation(
    corpus: Corpus, valid: Source, options: ReadOptions, direction: Direction | None = None
) -> Corpus:
    if is_named(valid):
        named = _load_named(str(valid))
        reading = Reading(named.split("valid"), named.notes)
    else:
        reading = _read(valid, options, direction)
    notes = corpus.notes + reading.notes
    trained_on = {source for source, _ in corpus.train}
    if shared := sum(source in trained_on for source, _ in reading.pairs):
        notes.append(
            f"{shared:,} of {len(reading.pairs):,} validation sources are also in the training "
            "pairs, which flatters the validation scores."
        )
    return replace(corpus, valid=reading.pairs, notes=notes)


def layout_of(name: str) -> Layout:
    """The languages of a built-in corpus: multi30k:de-en names its own."""
    has_languages = name in ("phrasebook", wmt14.NAME) or name in multi30k.NAMES
    return Layout((name.partition(":")[2] or "en-de").split("-") if has_languages else ())


def _load_named(name: str) -> Corpus:
    if name in synthetic.RECIPES:
        description = synthetic.RECIPES[name].description
        return Corpus(
            name, description, *synthetic.generate(name), [], True, layout=layout_of(name)
        )
    notes: list[str] = []
    if name == wmt14.NAME:
        test = wmt14.load(notes)
        return Corpus(name, wmt14.DESCRIPTION, [], [], test, notes, layout=layout_of(name))
    splits = multi30k.load(name, notes)
    tokenized = multi30k.is_tokenized(name)
    return Corpus(name, multi30k.describe(name), *splits, notes, False, tokenized, layout_of(name))


def _name_of(data: Source) -> str:
    paths = data if isinstance(data, tuple | list) else [data]
    return " + ".join(os.path.basename(path) for path in paths)


def _read(data: Source, options: ReadOptions, direction: Direction | None = None) -> Reading:
    refuse_misspelt_name(data)
    return read_following(direction, data, options)


def refuse_misspelt_name(data: Source) -> None:
    """A missing file that looks like a name gets the list of names."""
    if isinstance(data, str) and not os.path.exists(expanded(data)):
        if data in TEXT_NAMES:
            raise InputError(f"{data} is one long text, for --task language. It has no pairs.")
        nearest = get_close_matches(data.lower(), NAMES + TEXT_NAMES, n=1)
        if nearest or os.path.basename(data) == data.replace(".", ""):
            hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
            raise InputError(
                f"There is no file or built-in corpus {data!r}.{hint} "
                f"The built-in ones are: {', '.join(NAMES + TEXT_NAMES)}."
            )


def _hold_out(corpus: Corpus, seed: int) -> Corpus:
    """Move a tenth of the pairs to validation. All translations of a source stay together."""
    counts = Counter(source for source, _ in corpus.train)
    if len(counts) < 2:
        raise InputError(
            f"{corpus.name} has only one source sentence, so none can be held out for "
            "validation. Add more pairs, or give --valid."
        )
    room = min(MAX_VALID_PAIRS, max(1, len(corpus.train) // 10))
    held_out = set()
    for source in StableRandom(seed).shuffled(counts):
        if counts[source] <= room:
            held_out.add(source)
            room -= counts[source]
    held_out = held_out or {min(counts, key=counts.__getitem__)}
    train = [pair for pair in corpus.train if pair[0] not in held_out]
    valid = [pair for pair in corpus.train if pair[0] in held_out]
    note = f"Held out {len(valid):,} of {len(corpus.train):,} pairs for validation (seed {seed})."
    return replace(corpus, train=train, valid=valid, notes=[*corpus.notes, note])
