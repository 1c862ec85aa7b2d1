"""Opening a run folder as a translator."""

import json
import math
import os
import warnings
from dataclasses import replace

from minitransformer.config_rules import COUNT, TEXT, checked
from minitransformer.data import Pair, ReadOptions, is_named
from minitransformer.data.batches import encode_pairs
from minitransformer.data.corpus import layout_of
from minitransformer.data.reading.columns import is_place
from minitransformer.data.reading.direction import Direction, Layout
from minitransformer.data.reading.lines import EncodingError
from minitransformer.data.reading.options import CHOICES
from minitransformer.data.reading.reader import Reading, Source, read_following
from minitransformer.errors import InputError
from minitransformer.models import EncoderDecoder
from minitransformer.plots import AttentionMaps
from minitransformer.plots.pages import Result
from minitransformer.runs.folder import CONFIG, VALID, RunFolder
from minitransformer.runs.log import Row
from minitransformer.tasks.inspection import NoAttentionError
from minitransformer.tasks.translation.prefixes import with_prefix
from minitransformer.tasks.translation.translator import Translator

MAP_TOKENS = 30
SCORED_PAIRS, PRETRAINED_SCORED_PAIRS = 500, 50  # for the report, which must not take long


class Run(Translator):
    """A translator that also knows its folder: how it was trained, and on what."""

    def __init__(
        self, folder: RunFolder, model: EncoderDecoder, threads: int | None = None
    ) -> None:
        self._folder, self._record, self.path = folder, folder.read_record(), folder.path
        settings = self._record.task_settings
        with folder.reading(CONFIG):
            tokenized, extra = settings["tokenized"], settings["extra_length"]
            if not isinstance(tokenized, bool):
                raise TypeError("tokenized is not a bool")
            prefix = checked("prefix", settings.get("prefix", ""), TEXT)
            if checked("extra_length", extra, COUNT) > self._record.config.max_length + 10:
                raise InputError("extra_length is past max_length")
        vocabulary = folder.read_vocabulary()
        super().__init__(
            model,
            vocabulary,
            tokenized=tokenized,
            extra_length=extra,
            threads=threads,
            prefix=prefix,
        )

    def __repr__(self) -> str:
        return f"<Translator for {self._record.name}, in {self.path}>"

    @property
    def log(self) -> list[Row]:
        return self._folder.read_log()

    def held_out(
        self, data: Source | None, split: str | None, options: ReadOptions
    ) -> tuple[list[Pair], list[str]]:
        """With no `data`: the test split of a named corpus, or else the validation pairs."""
        own = self._record.data[0]
        if data is None and (split == "valid" or (split is None and not is_named(own))):
            return read_valid_pairs(self._folder), ["Scoring the run's validation pairs."]
        return super().held_out(own if data is None else data, split, options)

    def _read(self, data: Source, options: ReadOptions) -> Reading:
        """The way round, and with the options, that the run's own data was read."""
        direction = self._direction()
        own = direction.options
        if isinstance(data, str | os.PathLike) and [os.path.abspath(data)] == self._record.data:
            options = replace(
                options, **{x: getattr(options, x) or getattr(own, x) for x in CHOICES}
            )
        try:
            return read_following(direction, data, options)
        except EncodingError:  # only now, since UTF-8 would pass for cp1252 without an error
            if options.encoding or not own.encoding:
                raise
            return read_following(direction, data, replace(options, encoding=own.encoding))

    def _direction(self) -> Direction:
        record, stated = self._record, (self._record.read_options.columns or "").split(",")
        pairs = read_valid_pairs(self._folder) if self._folder.has(VALID) else []
        with self._folder.reading(CONFIG):
            if "layout" in record.task_settings:
                layout = Layout(**record.task_settings["layout"])
            elif is_named(record.data[0]):  # earlier runs kept only the name, and --columns
                layout = layout_of(record.data[0])
            elif all(map(is_place, stated)):
                places = [int(place) for place in stated]
                layout = Layout((), [n - 1 for n in places], max(places) * (len(record.data) == 1))
            else:
                layout = Layout(stated if any(stated) else ())
        return Direction(layout, pairs, record.read_options)

    def final_scores(self) -> list[Result]:
        """For the report: greedy translations of evenly spaced validation pairs, scored."""
        valid = read_valid_pairs(self._folder)
        most = PRETRAINED_SCORED_PAIRS if self._record.is_pretrained else SCORED_PAIRS
        pairs = [
            pair
            for pair in valid[:: math.ceil(len(valid) / most)]
            if encode_pairs(with_prefix(self.prefix, [pair]), self.vocabulary, self.max_length)
        ]
        if not pairs:
            return []
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A translation was cut short")
            scores = self.score(pairs, beam=1)
        where = f"Greedy search, on {len(pairs):,} of the {len(valid):,} validation pairs"
        return [
            ("BLEU", f"{scores.bleu:.1f}", f"{where}. {scores.note}".strip(". ")),
            ("chrF", f"{scores.chrf:.1f}", "On the same pairs"),
            ("Exact match", f"{scores.exact:.1%}", "Whole sentences, on the same pairs"),
        ]

    def example_maps(self) -> AttentionMaps | None:
        """For the report: a sentence of middling length, unless that is too long for a map."""
        sources = sorted((source for source, _ in read_valid_pairs(self._folder)), key=len)
        ids = self.vocabulary.encode(sources[len(sources) // 2])[: min(MAP_TOKENS, self.max_length)]
        try:
            return self.attention(self.vocabulary.decode(ids), beam=1)
        except NoAttentionError:
            return None


def read_valid_pairs(folder: RunFolder) -> list[Pair]:
    with folder.reading(VALID, folder.read_record().max_valid_bytes) as path:
        pairs = json.loads(path.read_bytes())
        if not pairs or not all(map(_is_pair, pairs)):
            raise ValueError("it is not a list of sentence pairs")
        return [(source, target) for source, target in pairs]


def _is_pair(pair: object) -> bool:
    match pair:
        case [str(source), str(target)]:
            return bool(source.strip() and target.strip())
    return False
