"""From a corpus of sentence pairs to a run: all that `train` leaves to the task."""

import hashlib
import json
from functools import partial
from typing import Any

from minitransformer.config import Config
from minitransformer.data import ReadOptions, Vocabulary, load_corpus
from minitransformer.data.batches import Batches, encode_pairs
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError
from minitransformer.models import EncoderDecoder
from minitransformer.tasks.translation.run import Run
from minitransformer.tasks.translation.task import Translation
from minitransformer.tasks.translation.translator import Translator
from minitransformer.tasks.translation.validation import validate


class Setup:
    """Call `learn_tokenizer` or load one, and then `task`. The rest describes what that made."""

    open = Run  # is given the folder, the model and the threads

    def __init__(self, data: Source, valid: Source | None, options: ReadOptions, seed: int) -> None:
        self.corpus, self.seed = load_corpus(data, valid, options=options, seed=seed), seed
        self.held_out = json.dumps(self.corpus.valid)  # as the run folder keeps it

    def digest(self) -> str:
        digest = hashlib.sha256()
        for source, target in (*self.corpus.train, ("", ""), *self.corpus.valid):
            digest.update(f"{source}\t{target}\n".encode("utf-8", "surrogatepass"))
        return digest.hexdigest()

    def learn_tokenizer(self, size: int) -> Vocabulary:
        return Vocabulary.learn((text for pair in self.corpus.train for text in pair), size)

    def task(self, tokenizer: Vocabulary, config: Config, threads: int) -> Translation:
        examples = encode_pairs(self.corpus.train, tokenizer, config.max_length)
        if not examples:
            raise InputError(
                f"Every training pair is longer than {config.max_length} tokens. Split the text "
                "into sentences, or raise the limit with --set max_length=..."
            )
        self.batches = Batches(examples, config.batch_tokens, self.seed)
        extra_length = max(10, *(len(t) + 1 - 2 * len(s) for s, t in examples))
        self.settings = {"tokenized": self.corpus.tokenized, "extra_length": extra_length}
        validation = partial(_validate, self.corpus.valid, tokenizer, extra_length, threads)
        return Translation(self.batches, config.label_smoothing, validation)

    def notes(self, config: Config) -> list[str]:
        corpus, kept = self.corpus, len(self.batches.examples)
        skipped = (
            f"Skipped {len(corpus.train) - kept:,} training pair(s) longer than "
            f"{config.max_length} tokens; --set max_length=... raises that."
        )
        sizes = (
            f"Data:   {kept:,} training pairs, {len(corpus.valid):,} for validation, "
            f"a vocabulary of {config.vocab_size:,}"
        )
        return [corpus.description, *corpus.notes, *[skipped] * (kept < len(corpus.train)), sizes]


def _validate(pairs: Any, tokenizer: Any, extra: int, threads: int, model: EncoderDecoder) -> dict:
    return validate(Translator(model, tokenizer, extra_length=extra, threads=threads), pairs)
