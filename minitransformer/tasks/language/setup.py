"""From one long text to a run: all that `train` leaves to the task."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from minitransformer import nn
from minitransformer.autograd import dispatch
from minitransformer.config import Config
from minitransformer.data import ReadOptions, load_text
from minitransformer.data.plain_text import is_named_text
from minitransformer.data.reading.reader import Source
from minitransformer.data.verbatim import Characters, VerbatimVocabulary, blocks, encoded
from minitransformer.data.windows import Windows
from minitransformer.errors import InputError
from minitransformer.models import DecoderOnly, EncoderLayer
from minitransformer.pretrained.tokenizer import PretrainedTokenizer
from minitransformer.runs import RunRecord
from minitransformer.tasks.language.language_model import LanguageModel, require_valid_split
from minitransformer.tasks.language.run import LanguageRun
from minitransformer.tasks.language.scores import covering, nats_and_hits
from minitransformer.tasks.language.task import Language

PRETRAINED_VALIDATION_TOKENS = 2_000
VALIDATION_TOKENS = 25_000  # from all over the held-out text, so that a long one costs no more
PROMPT_TOKENS, SAMPLE_TOKENS = 16, 100


class Setup:
    """tasks/choosing.py says what each part of it is for."""

    name, open, measures = "language", LanguageRun, ("loss", "perplexity", "bits_per_byte")
    preset = "gpt"
    settings: dict[str, Any] = {}
    prefix = ""

    def __init__(self, data: Source, valid: Source | None, options: ReadOptions, seed: int) -> None:
        self.corpus, self.seed = load_text(data, valid, options=options), seed
        tokenizer = "characters" if is_named_text(data) else "bpe"
        self.defaults = {"architecture": "decoder_only", "tokenizer": tokenizer}
        if any(map(dispatch.is_overridden, (nn.MultiHeadAttention, EncoderLayer))):
            self.defaults["positions"] = "sinusoidal"

    @classmethod
    def again(cls, data: Source, valid: Source | None, record: RunRecord) -> "Setup":
        return cls(data, valid, record.read_options, record.seed)

    @property
    def held_out(self) -> str:
        return json.dumps(self.corpus.valid)

    def digest(self) -> str:
        return hashlib.sha256(f"{self.corpus.train}\0{self.corpus.valid}".encode()).hexdigest()

    def learn_tokenizer(self, config: Config) -> Any:
        if config.tokenizer == "characters":  # the held-out ones too, or they could not be scored
            return Characters(self.corpus.train + self.corpus.valid)
        return VerbatimVocabulary.learn(blocks(self.corpus.train), config.vocab_size)

    def task(self, tokenizer: Any, config: Config, threads: int) -> Language:
        ids, self._valid = (encoded(x, tokenizer) for x in (self.corpus.train, self.corpus.valid))
        if len(ids) <= config.max_length:
            raise InputError(
                f"{self.corpus.name} is too short: it has {len(ids):,} token(s) to train on, and "
                f"one window takes {config.max_length + 1:,}. Give a longer text, or a shorter "
                "context with --set max_length=..."
            )
        self.batches = Windows(ids, config.max_length, config.batch_tokens, self.seed)
        validation = partial(_validate, self._valid, tokenizer, config.max_length, threads)
        return Language(self.batches, config.label_smoothing, validation)

    def notes(self, config: Config) -> list[str]:
        kind = "characters" if config.tokenizer == "characters" else "BPE tokens"
        why = (
            "Positions are sinusoidal unless you set others, since rotary ones act inside the "
            "attention that your own part replaces."
        )
        return [why] * (self.defaults.get("positions") == config.positions) + [
            f"Data:   {len(self.batches.ids):,} training tokens, {len(self._valid):,} held out, "
            f"a vocabulary of {config.vocab_size:,} {kind}, a context of {config.max_length:,}"
        ]

    def scoring(self, split: str, beam: int) -> dict[str, Any]:
        require_valid_split(split)
        return {"split": split}

    def score(self, run: LanguageRun, split: str, beam: int) -> dict[str, float]:
        scores = asdict(run.evaluate())
        return {name: scores[name] for name in self.measures}


def _validate(
    ids: np.ndarray, tokenizer: Any, length: int, threads: int, model: DecoderOnly
) -> dict[str, Any]:
    """The loss without smoothing, the share of next tokens that are right, and a sample."""
    lm = LanguageModel(model, tokenizer)
    is_pretrained = isinstance(tokenizer, PretrainedTokenizer)
    most = PRETRAINED_VALIDATION_TOKENS if is_pretrained else VALIDATION_TOKENS
    if not (batches := covering(ids, length, every=1 + len(ids) // most)):
        return {}
    with lm._running():
        nats, hits = nats_and_hits(model, batches, threads)
    tokens = sum(batch[:, 1:].size for batch in batches)
    prompt = tokenizer.decode(ids[: min(PROMPT_TOKENS, length // 2)]).rstrip("\ufffd").rstrip(" ")
    samples = []
    with suppress(InputError):  # if the model has diverged, the next step says where
        samples = [{"prompt": prompt, "continuation": lm.generate(prompt, SAMPLE_TOKENS, seed=0)}]
    return {"valid_loss": nats / tokens, "valid_accuracy": hits / tokens, "samples": samples}
