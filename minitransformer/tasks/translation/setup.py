"""From a corpus of sentence pairs to a run: all that `train` leaves to the task."""

import hashlib
import json
import math
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import product
from typing import Any

from minitransformer.config import Config
from minitransformer.data import ReadOptions, Vocabulary, load_corpus
from minitransformer.data.batches import Batches, encode_pairs
from minitransformer.data.corpus import with_validation
from minitransformer.data.reading.options import CHOICES
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError
from minitransformer.models import EncoderDecoder
from minitransformer.pretrained.tokenizer import PretrainedTokenizer
from minitransformer.progress import tracked
from minitransformer.runs import RunFolder, RunRecord
from minitransformer.tasks.translation.prefixes import warn_of_other_languages, with_prefix
from minitransformer.tasks.translation.run import Run, read_valid_pairs
from minitransformer.tasks.translation.task import Translation
from minitransformer.tasks.translation.translator import Translator
from minitransformer.tasks.translation.validation import measures, validate

PRETRAINED_VALIDATION_PAIRS = 150  # while it trains; more would take a large share of the time


def earlier_guesses() -> list[dict[str, Any]]:
    """Every mix of the reader's options, the simplest first."""
    choices = {"columns": ("1,2", "1,3", "2,3"), **CHOICES}
    mixes = product(*([(name, x) for x in (None, *choices[name])] for name in choices))
    return sorted(({name: x for name, x in mix if x} for mix in mixes), key=len)


class Setup:
    """tasks/choosing.py says what each part of it is for."""

    name, open, measures = "translation", Run, ("bleu", "chrf", "exact", "loss")
    defaults: dict[str, Any] = {}
    prefix = ""

    def __init__(self, data: Source, valid: Source | None, options: ReadOptions, seed: int) -> None:
        self.corpus, self.seed = load_corpus(data, valid, options=options, seed=seed), seed
        self.corpus.split("train")
        self.preset = "toy" if self.corpus.synthetic else "quick"

    @classmethod
    def again(cls, data: Source, valid: Source | None, record: RunRecord) -> "Setup":
        """For resuming. A run with no `layout` was read by guesses that may no longer be made."""
        for guess in earlier_guesses() if "layout" not in record.task_settings else []:
            with suppress(InputError):
                options = replace(record.read_options, **guess)
                setup = cls(data, valid, options, record.seed)
                if valid is not None and setup.digest() != record.data_digest:
                    setup.corpus = with_validation(setup.corpus, valid, options)
                if setup.digest() == record.data_digest:
                    if guess:
                        flag = " ".join(f"--{key} {value}" for key, value in guess.items())
                        setup.corpus.notes.append(f"Read as with {flag}, as when the run began.")
                    return setup
        return cls(data, valid, record.read_options, record.seed)

    @property
    def held_out(self) -> str:
        return json.dumps(self.corpus.valid)  # as the run folder keeps it

    def digest(self) -> str:
        digest = hashlib.sha256()
        for source, target in (*self.corpus.train, ("", ""), *self.corpus.valid):
            digest.update(f"{source}\t{target}\n".encode("utf-8", "surrogatepass"))
        return digest.hexdigest()

    def learn_tokenizer(self, config: Config) -> Vocabulary:
        texts = (text for pair in self.corpus.train for text in pair)
        return Vocabulary.learn(texts, config.vocab_size)

    def task(self, tokenizer: Vocabulary, config: Config, threads: int) -> Translation:
        warn_of_other_languages(self.prefix, self.corpus.layout)
        pairs, valid = with_prefix(self.prefix, self.corpus.train), self.corpus.valid
        examples = encode_pairs(tracked(pairs, "Encoding"), tokenizer, config.max_length)
        if not examples:
            raise InputError(
                f"Every training pair is longer than {config.max_length} tokens. Split the text "
                "into sentences, or raise the limit with --set max_length=..."
            )
        self.batches = Batches(examples, config.batch_tokens, self.seed)
        needed = sorted(len(target) + 1 - 2 * len(source) for source, target in examples)
        # A misaligned pair needs far more than the rest, and would lengthen every later search.
        usual = max(10, needed[-min(len(needed), 2 + len(needed) // 100)])
        extra_length = max([10, *(tokens for tokens in needed if tokens <= 2 * usual)])
        self._outliers = sum(tokens > extra_length for tokens in needed)
        self._validated = len(
            encode_pairs(with_prefix(self.prefix, valid), tokenizer, config.max_length)
        )
        self.settings = {
            "tokenized": self.corpus.tokenized,
            "extra_length": extra_length,
            "layout": asdict(self.corpus.layout),
        } | ({"prefix": self.prefix} if self.prefix else {})
        if isinstance(tokenizer, PretrainedTokenizer):
            valid = valid[:: math.ceil(len(valid) / PRETRAINED_VALIDATION_PAIRS)]
        options = {"extra_length": extra_length, "threads": threads, "prefix": self.prefix}
        validation = partial(_validate, valid, tokenizer, options)
        return Translation(self.batches, config.label_smoothing, validation, config.consistency)

    def notes(self, config: Config) -> list[str]:
        corpus, kept = self.corpus, len(self.batches.examples)
        too_long = {
            "training": len(corpus.train) - kept,
            "validation": len(corpus.valid) - self._validated,
        }
        notes = [
            f"Skipped {count:,} {kind} pair(s) longer than {config.max_length} tokens; "
            "--set max_length=... raises that."
            for kind, count in too_long.items()
            if count
        ]
        if self._outliers:
            notes.append(
                f"{self._outliers:,} training pair(s) have a far longer target than source, and "
                "may be misaligned. Translations will not be allowed that length."
            )
        return [
            *notes,
            *([f"Prefix: {self.prefix}"] if self.prefix else []),
            f"Data:   {kept:,} training pairs, {self._validated:,} for validation, "
            f"a vocabulary of {config.vocab_size:,}",
        ]

    def scoring(self, split: str, beam: int) -> dict[str, Any]:
        if split == "test" and not self.corpus.test:
            raise InputError(
                "Files have no test split. Leave out --split, or score with --valid FILE."
            )
        return {"split": split, "beam": beam}

    def score(self, run: Run, split: str, beam: int) -> dict[str, float]:
        pairs = self.corpus.test if split == "test" else read_valid_pairs(RunFolder(run.path))
        return measures(run, pairs, beam)


def _validate(pairs: Any, tokenizer: Any, options: dict, model: EncoderDecoder) -> dict:
    return validate(Translator(model, tokenizer, **options), pairs)
