"""Opening a run folder as a language model."""

import json

from minitransformer.data import ReadOptions
from minitransformer.data.reading.reader import Source
from minitransformer.models import DecoderOnly
from minitransformer.plots import AttentionMaps
from minitransformer.plots.pages import Result
from minitransformer.runs.folder import VALID, RunFolder
from minitransformer.runs.log import Row
from minitransformer.tasks.inspection import NoAttentionError
from minitransformer.tasks.language.language_model import LanguageModel, require_valid_split

MAP_TOKENS = 30


class LanguageRun(LanguageModel):
    """A language model that also knows its folder: how it was trained, and on what."""

    def __init__(self, folder: RunFolder, model: DecoderOnly, threads: int | None = None) -> None:
        self._folder, self._record, self.path = folder, folder.read_record(), folder.path
        super().__init__(model, folder.read_vocabulary(), threads=threads)

    def __repr__(self) -> str:
        return f"<LanguageModel of {self._record.name}, in {self.path}>"

    @property
    def log(self) -> list[Row]:
        return self._folder.read_log()

    def held_out(
        self, data: Source | None, split: str | None, options: ReadOptions
    ) -> tuple[str, list[str]]:
        """With no `data`, the text that training held out."""
        if data is not None:
            return super().held_out(data, split, options)
        require_valid_split(split)
        with self._folder.reading(VALID, self._record.max_valid_bytes) as path:
            text = json.loads(path.read_bytes())
            if not isinstance(text, str) or not text:
                raise ValueError("it is not a text")
        return text, ["Scoring the run's held-out text."]

    def final_scores(self) -> list[Result]:
        """For the report: none, since the perplexity follows from the log."""
        return []

    def example_maps(self) -> AttentionMaps | None:
        """For the report: the start of the held-out text."""
        text = self.held_out(None, None, ReadOptions())[0][: 40 * MAP_TOKENS]
        ids = self.tokenizer.encode(text)[: min(MAP_TOKENS, self.max_length)]
        try:
            return self._maps(ids)
        except NoAttentionError:
            return None
