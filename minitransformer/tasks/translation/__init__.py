"""From a trained model to sentences: search, scores and attention maps."""

from minitransformer.generation.beam import Hypothesis, beam_search
from minitransformer.tasks.translation.scores import Scores, score
from minitransformer.tasks.translation.translator import Translator

__all__ = ["Hypothesis", "Scores", "Translator", "beam_search", "score"]
