"""Opening a run folder as a translator."""

import os

from minitransformer.backend import choose_device
from minitransformer.data import Pair, ReadOptions, is_named, load_corpus, read_pairs
from minitransformer.data.reading.reader import Source
from minitransformer.errors import InputError, unknown
from minitransformer.models import Model, build_model
from minitransformer.runs.custom_parts import require_parts
from minitransformer.runs.folder import MODEL, RunFolder
from minitransformer.runs.log import Row
from minitransformer.runs.weights import SLACK, load_weights, require_enough_stored, size_of
from minitransformer.tasks.translation import Scores, Translator

SPLITS = ("valid", "test")


class Run(Translator):
    """A translator that also knows its folder: how it was trained, and on what."""

    def __init__(self, folder: RunFolder, model: Model, threads: int | None = None) -> None:
        self._folder, self._record, self.path = folder, folder.read_record(), folder.path
        super().__init__(
            model,
            folder.read_vocabulary(),
            tokenized=self._record.tokenized,
            extra_length=self._record.extra_length,
            threads=threads,
        )

    def __repr__(self) -> str:
        return f"<Translator for {self._record.name}, in {self.path}>"

    @property
    def log(self) -> list[Row]:
        return self._folder.read_log()

    def evaluate(
        self,
        data: Source | None = None,
        split: str | None = None,
        beam: int = 5,
        alpha: float = 1.0,
        encoding: str | None = None,
        columns: str | None = None,
    ) -> Scores:
        """Score on `data`. Without it: on a named corpus's test split, else on validation."""
        pairs, _ = self.held_out(data, split, ReadOptions(encoding=encoding, columns=columns))
        return self.score(pairs, beam, alpha)

    def held_out(
        self, data: Source | None, split: str | None, options: ReadOptions
    ) -> tuple[list[Pair], list[str]]:
        """The pairs that `evaluate` scores, and notes that say which they are."""
        if split not in (None, *SPLITS):
            raise unknown("split", split, SPLITS)
        if data is None:
            if split == "valid" or (split is None and not is_named(self._record.data[0])):
                return self._folder.read_valid_pairs(), ["Scoring the run's validation pairs."]
            data = self._record.data[0]
        if is_named(data):
            corpus = load_corpus(data, options=options)
            note = f"Scoring the {split or 'test'} split. {corpus.description}"
            return corpus.valid if split == "valid" else corpus.test, [*corpus.notes, note]
        if split:
            raise InputError(
                f"Files have no {split} split. Leave out --split, or name a file to score."
            )
        reading = read_pairs(data, options)
        return reading.pairs, reading.notes


def load(path: str | os.PathLike[str], device: str = "auto", threads: int | None = None) -> Run:
    """The translator that `train` saved in the folder `path`."""
    folder, chosen = RunFolder(path), choose_device(device)
    record = folder.read_record()
    require_parts(folder.path, record.custom_parts, resuming=False)
    require_enough_stored(folder, MODEL, record.config)
    with folder.reading(MODEL):
        model = build_model(record.config)
    weights, _ = folder.read_arrays(MODEL, most=size_of(model) + SLACK)
    with folder.reading(MODEL):
        load_weights(model, weights)
    return Run(folder, model.to(chosen.name).eval(), threads)
