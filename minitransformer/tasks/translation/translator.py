"""A model with its vocabulary: text in, text out."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np

from minitransformer.backend import device_of
from minitransformer.backend.devices import is_out_of_memory, when_out_of_memory
from minitransformer.config_rules import COUNT, Rule, checked
from minitransformer.data import Pair, ReadOptions, is_named, load_corpus
from minitransformer.data.batches import cut_by_tokens, pad
from minitransformer.data.corpus import refuse_misspelt_name
from minitransformer.data.reading.reader import Reading, Source, read_following
from minitransformer.data.tokenizer import start_and_end
from minitransformer.errors import InputError, unknown
from minitransformer.generation.beam import beam_search
from minitransformer.models import EncoderDecoder
from minitransformer.models.decoding import Decoding, can_use_cache
from minitransformer.parallel import Threads
from minitransformer.plots import AttentionMaps
from minitransformer.pretrained.t5 import T5
from minitransformer.progress import tracked
from minitransformer.symbols import PAD, Specials
from minitransformer.tasks.inspection import attention_maps
from minitransformer.tasks.trained import Trained
from minitransformer.tasks.translation.prefixes import prefixed, warn_of_other_languages
from minitransformer.tasks.translation.scores import Scores, all_references, score

MAX_BEAM = 100
SPLITS = ("valid", "test")
ALPHA = Rule("a number from 0 to 10", float, lambda alpha: 0 <= alpha <= 10)
SEARCH_TOKENS = {"cpu": 6_000, "cuda": 50_000}  # source tokens × beam in one batch


class Translator(Trained):
    """A translation has at most twice the tokens of its source, plus `extra_length`.

    With learned positions, it also has no more than their table was made for. `prefix` goes before
    each source, which is how T5 is told its task.
    """

    def __init__(
        self,
        model: EncoderDecoder,
        vocabulary: Any,
        *,
        tokenized: bool = False,
        extra_length: int = 10,
        threads: int | None = None,
        prefix: str = "",
    ) -> None:
        super().__init__(model, threads)
        self.prefix = prefix
        self.vocabulary, self.tokenized, self.extra_length = vocabulary, tokenized, extra_length
        config = model.config
        self._table_limit = config.max_length if config.positions == "learned" else None
        self.max_length, self.max_beam = config.max_length, MAX_BEAM

    @property
    def max_length(self) -> int:
        """The most tokens that are read of a sentence."""
        return self._max_length

    @max_length.setter
    def max_length(self, tokens: int) -> None:
        if self._table_limit and tokens > self._table_limit:
            raise InputError(f"--max-length cannot be {tokens}. {self._about_the_table()}")
        self._max_length = tokens

    def _about_the_table(self) -> str:
        return (
            f"The model has learned positions for {self._table_limit} tokens. Split the sentence, "
            "or train with a larger --set max_length=..., or with other positions."
        )

    def translate(
        self,
        sentences: Iterable[str],
        beam: int = 5,
        alpha: float = 1.0,
        cache: bool = True,
        prefix: str | None = None,
    ) -> list[str]:
        """One translation for each sentence; a blank one for a blank one. `beam=1` is greedy."""
        if isinstance(sentences, str):
            raise InputError(f"translate() takes a list of sentences: write [{sentences[:40]!r}].")
        prefix = self.prefix if prefix is None else prefix
        sources = [self._encode(sentence, prefix) for sentence in sentences]
        return [self.vocabulary.decode(ids) for ids in self._search(sources, beam, alpha, cache)]

    def score(self, pairs: Sequence[Pair], beam: int = 5, alpha: float = 1.0) -> Scores:
        """BLEU, chrF and the share that is exactly right, on (source, reference) pairs."""
        translations = self.translate([source for source, _ in pairs], beam, alpha)
        return score(translations, all_references(pairs), self.tokenized)

    def evaluate(
        self,
        data: Source | None = None,
        split: str | None = None,
        beam: int = 5,
        alpha: float = 1.0,
        encoding: str | None = None,
        columns: str | None = None,
        separator: str | None = None,
        quotes: str | None = None,
        header: str | None = None,
    ) -> Scores:
        """Score on `data`. Without it: on a named corpus's test split, else on validation."""
        options = ReadOptions(encoding, columns, separator=separator, quotes=quotes, header=header)
        pairs, _ = self.held_out(data, split, options)
        return self.score(pairs, beam, alpha)

    def held_out(
        self, data: Source | None, split: str | None, options: ReadOptions
    ) -> tuple[list[Pair], list[str]]:
        """The pairs that `evaluate` scores, and notes that say which they are."""
        if split not in (None, *SPLITS):
            raise unknown("split", split, SPLITS)
        if data is None:
            raise InputError("Say what to score, such as wmt14-sample or a file of pairs.")
        if is_named(data):
            corpus, split = load_corpus(data, options=options), split or "test"
            warn_of_other_languages(self.prefix, corpus.layout)
            note = f"Scoring the {split} split. {corpus.description}"
            return corpus.split(split), [*corpus.notes, note]
        if split:
            raise InputError(
                f"Files have no {split} split. Leave out --split, or name a file to score."
            )
        reading = self._read(data, options)
        return reading.pairs, reading.notes

    def _read(self, data: Source, options: ReadOptions) -> Reading:
        refuse_misspelt_name(data)
        reading = read_following(None, data, options)
        warn_of_other_languages(self.prefix, reading.layout)
        return reading

    def attention(self, sentence: str, target: str | None = None, beam: int = 5) -> AttentionMaps:
        """Every head's weights, and their gradients, for `target` or else our own translation."""
        source = self._encode(sentence, self.prefix)
        if not source:
            raise InputError("The sentence is blank, so there is nothing to attend to.")
        ids = self._search([source], beam)[0] if target is None else self._encode(target)
        (start, end), pieces = start_and_end(self.vocabulary), self.vocabulary.pieces
        source, ids = [*source, end], [start, *ids, end]
        with self._running():
            labels = pieces(source), pieces(ids[1:]), pieces(ids[:-1])
            return attention_maps(self.model, [source, ids], *labels)

    def generate(self, *_: Any, **__: Any) -> NoReturn:
        """It cannot. The error says what it can do."""
        raise InputError("This is a translator, not a language model. Call translate(sentences).")

    def _encode(self, sentence: str, prefix: str = "") -> list[int]:
        if not isinstance(sentence, str):
            raise InputError(f"A sentence must be a string, not {sentence!r}.")
        ids = self.vocabulary.encode(prefixed(prefix, sentence))
        if len(ids) > self.max_length:
            at_the_limit = self.max_length == self._table_limit
            cure = self._about_the_table() if at_the_limit else "Split it, or raise --max-length."
            warnings.warn(
                f"Only the first {self.max_length} of the {len(ids)} tokens of "
                f"{sentence[:40]!r}... were read. {cure}",
                stacklevel=2,
            )
        return ids[: self.max_length]

    def _search(
        self, sources: list[list[int]], beam: int, alpha: float = 1.0, cache: bool = True
    ) -> list[list[int]]:
        beam, alpha = checked("--beam", beam, COUNT), checked("--alpha", alpha, ALPHA)
        if beam > self.max_beam:
            raise InputError(f"A beam of {beam} is past {self.max_beam}. --max-beam raises that.")

        start, end = start_and_end(self.vocabulary)
        early = isinstance(
            self.model, T5
        )  # as its config asks. Else it finds loops that score well

        def search(members: list[int]) -> list[list[int]]:
            source = pad([[*sources[i], end] for i in members])
            decoder = Decoding(self.model, source, cache)
            limits = np.array([2 * len(sources[i]) + self.extra_length for i in members])
            if self._table_limit:
                limits = np.minimum(limits, self._table_limit + 1)  # the last step is for END
            found = beam_search(decoder, Specials(PAD, start, end), limits, beam, alpha, early)
            return [hypothesis.tokens for hypothesis in found]

        def search_as_memory_allows(members: list[int]) -> list[list[int]]:
            with when_out_of_memory("Lower --beam or --max-length, or pass --device cpu."):
                try:
                    return search(members)
                except Exception as error:
                    if len(members) == 1 or not is_out_of_memory(error):
                        raise
            half = len(members) // 2  # the GPU was full, and the failed search is freed by now
            return search_as_memory_allows(members[:half]) + search_as_memory_allows(members[half:])

        device = device_of(self.model.parameters()[0].data)
        order = sorted((i for i, ids in enumerate(sources) if ids), key=lambda i: -len(sources[i]))
        cuts = cut_by_tokens((len(sources[i]) + 1 for i in order), SEARCH_TOKENS[device] // beam)
        batches = [order[cut] for cut in cuts]

        def collect(found: Iterable) -> list:
            return list(tracked(found, "Translating", len(batches)))

        with self._running(), Threads(self.threads) as threads:
            cache = cache and can_use_cache(self.model)
            found = threads.map(self.model, search_as_memory_allows, batches, collect)
        translations = dict(zip(order, (ids for batch in found for ids in batch), strict=True))
        if self._table_limit and any(len(ids) > self._table_limit for ids in translations.values()):
            warnings.warn(f"A translation was cut short. {self._about_the_table()}", stacklevel=3)
        return [translations.get(i, [])[: self._table_limit] for i in range(len(sources))]
