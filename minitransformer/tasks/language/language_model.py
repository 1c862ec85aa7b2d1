"""A decoder-only model with its tokenizer: it continues a text, or says how likely one is."""

import codecs
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NoReturn

import numpy as np

from minitransformer.config_rules import COUNT, WHOLE, checked
from minitransformer.data import ReadOptions
from minitransformer.data.plain_text import held_out_text
from minitransformer.data.reading.reader import Source
from minitransformer.data.text import normalise_form
from minitransformer.data.verbatim import Characters, encoded
from minitransformer.errors import InputError, warn
from minitransformer.generation.sampling import Sampler
from minitransformer.models import DecoderOnly
from minitransformer.models.continuing import Continuing, try_the_cache
from minitransformer.models.decoding import can_use_cache
from minitransformer.plots import AttentionMaps
from minitransformer.pretrained.tokenizer import PretrainedTokenizer
from minitransformer.tasks.inspection import attention_maps
from minitransformer.tasks.language.scores import TextScores, covering, nats_and_hits
from minitransformer.tasks.trained import Trained

Prompt = str | Sequence[Mapping[str, str]]


class LanguageModel(Trained):
    """It reads a prompt or a text to score as it would a file: in NFC, and with LF line ends."""

    def __init__(self, model: DecoderOnly, tokenizer: Any, *, threads: int | None = None) -> None:
        if getattr(getattr(model, "config", None), "task", None) != "language":
            raise InputError(
                f"A LanguageModel needs a models.DecoderOnly, not a {type(model).__name__}. "
                "Subclass that, or copy your weights into one with load_state_dict."
            )
        if len(tokenizer) != model.config.vocab_size:
            raise InputError(
                f"The tokenizer has {len(tokenizer):,} tokens, but the model has "
                f"{model.config.vocab_size:,}."
            )
        super().__init__(model, threads)
        self.tokenizer, self.max_length = tokenizer, model.config.max_length

    @property
    def max_length(self) -> int:
        """Its context length: the most tokens that it sees at once."""
        return self._max_length

    @max_length.setter
    def max_length(self, tokens: int) -> None:
        config, tokens = self.model.config, checked("--max-length", tokens, COUNT)
        if config.positions == "learned" and tokens > config.max_length:
            raise InputError(
                f"--max-length cannot be {tokens}. The model has learned positions for "
                f"{config.max_length} tokens."
            )
        self._max_length = tokens

    def generate(
        self,
        prompt: Prompt = "",
        max_tokens: int = 200,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        cache: bool = True,
        chat: bool = False,
    ) -> str:
        """The text that follows `prompt`. Temperature 0 is greedy. With no seed, calls differ.

        With `chat`, it is the reply to a message, or to a list of {"role": ..., "content": ...}.
        """
        sampling = temperature, top_k, top_p, seed
        return "".join(self.stream(prompt, max_tokens, *sampling, cache, chat))

    def stream(
        self,
        prompt: Prompt = "",
        max_tokens: int = 200,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        cache: bool = True,
        chat: bool = False,
    ) -> Iterator[str]:
        """What `generate` returns, in pieces as they are made. Each holds whole characters."""
        sampler = Sampler(temperature, top_k, top_p)
        random = np.random.default_rng(None if seed is None else checked("--seed", seed, WHOLE))
        if isinstance(prompt, list) and any(isinstance(x, Mapping) for x in prompt) and not chat:
            raise InputError("A list of messages needs chat=True.")
        text: Any = self._conversation(prompt) if chat else prompt
        ids = self._context(self._encode(text), "prompt", opened=not chat) or self._opening()
        if not chat and text.endswith(" ") and not isinstance(self.tokenizer, Characters):
            warn("BPE joins a space to the next word, so a prompt does better without a last one.")
        tokens = sampler.tokens(self._stepper(cache), ids, random)
        tokens = islice(tokens, checked("--max-tokens", max_tokens, WHOLE))
        if isinstance(self.tokenizer, PretrainedTokenizer):
            return self.tokenizer.stream(ids, tokens)
        # A character may take several tokens. Bytes that never make one are left out.
        return codecs.iterdecode((self.tokenizer.to_bytes([i]) for i in tokens), "utf-8", "ignore")

    def score(self, text: str) -> TextScores:
        """The loss, perplexity and bits per byte of all of `text`, in windows of `max_length`."""
        if not len(ids := self._encode(text)):
            raise InputError("The text is empty, so there is nothing to score.")
        if opening := getattr(self.tokenizer, "opening", []):  # which such a model always needs
            starts = range(0, len(ids), self.max_length)
            batches = [np.array([[*opening, *ids[i : i + self.max_length]]]) for i in starts]
        else:
            first = np.array([[*self._opening(), ids[0]]])  # the first token counts too
            batches = [first, *covering(ids, self.max_length)]
        with self._running():
            nats, _ = nats_and_hits(self.model, batches, self.threads)
        return TextScores.of(nats, len(ids), len(normalise_form(text).encode()))

    def evaluate(self, data: Source | None = None, encoding: str | None = None) -> TextScores:
        """Score all of the file `data`, or else all of the run's held-out text."""
        return self.score(self.held_out(data, None, ReadOptions(encoding))[0])

    def held_out(
        self, data: Source | None, split: str | None, options: ReadOptions
    ) -> tuple[str, list[str]]:
        """The text that `evaluate` scores, and notes that say which it is."""
        require_valid_split(split)
        if data is None:
            raise InputError("Say what to score, such as shakespeare or a text file.")
        notes: list[str] = []
        text = held_out_text(data, options, notes)
        return text, [*notes, f"Scoring {len(text):,} characters of {data}."]

    def attention(self, text: str) -> AttentionMaps:
        """Every head's weights, and their gradients, for `text` and the likeliest next token."""
        if not (ids := self._context(self._encode(text), "text")):
            raise InputError("The text is empty, so there is nothing to attend to.")
        return self._maps(ids)

    def translate(self, *_: Any, **__: Any) -> NoReturn:
        """It cannot. The error says what it can do."""
        raise InputError("This is a language model, not a translator. Call generate(prompt).")

    def _maps(self, ids: list[int]) -> AttentionMaps:
        ids = [*ids, int(self._stepper(cache=False)(ids).argmax())]
        labels = self.tokenizer.pieces(ids)
        with self._running():
            return attention_maps(self.model, [ids], [], labels[1:], labels[:-1])

    def _stepper(self, cache: bool) -> Any:
        """From the newest tokens to logits. The caller's modes hold between two steps."""
        with self._running():
            cache = cache and can_use_cache(self.model, try_the_cache)
        continuing = Continuing(self.model, self.max_length, cache)

        def step(tokens: Sequence[int]) -> np.ndarray:
            with self._running():
                return continuing.step(tokens)

        return step

    def _encode(self, text: str) -> np.ndarray:
        if not isinstance(text, str):
            raise InputError(f"The text must be one string, not {text!r:.60}.")
        try:
            text.encode()
        except UnicodeEncodeError as error:  # as from a terminal that is not set to UTF-8
            raise InputError(f"Character {error.start + 1} of the text is not Unicode.") from None
        return encoded(normalise_form(text), self.tokenizer)

    def _conversation(self, prompt: Any) -> str:
        if not isinstance(self.tokenizer, PretrainedTokenizer):
            raise InputError("This model has no chat template, so it only continues a text.")
        is_one = isinstance(prompt, str)
        return self.tokenizer.conversation(
            [{"role": "user", "content": prompt}] if is_one else prompt
        )

    def _context(self, ids: np.ndarray, name: str, opened: bool = True) -> list[int]:
        if opened and len(ids):  # Llama's own tokenizer puts a token before each text
            ids = np.array([*getattr(self.tokenizer, "opening", []), *ids])
        if len(ids) > self.max_length:
            warn(f"Only the last {self.max_length} of the {name}'s {len(ids):,} tokens are read.")
        return ids[-self.max_length :].tolist()

    def _opening(self) -> list[int]:
        """What stands before a text: the start token, a line break, or else the first token."""
        if (
            isinstance(self.tokenizer, PretrainedTokenizer)
            and self.tokenizer.specials.start is not None
        ):
            return [self.tokenizer.specials.start]
        try:
            return self.tokenizer.encode("\n")
        except InputError:
            return [0]


def require_valid_split(split: str | None) -> None:
    if split not in (None, "valid"):
        raise InputError(f"A text has no {split} split, only its held-out part. Leave out --split.")
