"""How much attention is wasted? In the `retrieval` task we know which words cannot matter."""

import re

import numpy as np

from minitransformer.data import Vocabulary
from minitransformer.errors import InputError
from minitransformer.experiments.measuring import Pairs, chosen_pairs
from minitransformer.tasks.translation import Translator

SOURCE = re.compile(r"[a-z] \?( [a-z][A-Z])+")


def distraction(translator: Translator, pairs: Pairs = None, beam: int = 5) -> dict[str, float]:
    """The share of the pairs that come out `exact`, and where the cross-attention goes.

    For each token of the right answer, add up `|weight|` over all cross-attention heads. Of that
    total, `distractors` is the share on pairs with other keys, `answers` the share on pairs with
    the queried key, and `negative` the share that has a minus sign. `even` is what `distractors`
    would be if all tokens weighed the same. Each is a mean over the tokens.
    """
    pairs, shares = chosen_pairs(translator, pairs), []
    for source, target in pairs:
        answers, distractors = _roles(source, target, translator.vocabulary)
        if len(answers) > translator.max_length + 1:
            raise InputError(f"{source[:40]!r}... is too long. Raise the translator's max_length.")
        heads = np.concatenate(translator.attention(source, target).weights["cross"])  # (H, T, S)
        for weights in heads.swapaxes(0, 1)[:-1]:  # (H, S); the last row predicts END
            sizes = np.abs(weights)
            parts = sizes[:, distractors].sum(), sizes[:, answers].sum(), sizes[weights < 0].sum()
            shares.append([*np.divide(parts, sizes.sum() or 1), distractors.mean()])
    names, means = ("distractors", "answers", "negative", "even"), np.mean(shares, axis=0).tolist()
    return {"exact": translator.score(pairs, beam).exact, **dict(zip(names, means, strict=True))}


def _roles(source: str, target: str, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Two masks (S,) over the source's tokens. The query, "?" and END are in neither."""
    if not SOURCE.fullmatch(source) or not target.strip():
        raise InputError(
            f"{(source[:40], target[:40])} is not a pair of the retrieval task, such as "
            "('c ? aF cH jB', 'H'), so its distractors are not known. Train on retrieval."
        )
    words = source.split()
    keys = ["", "", *(word[0] for word in words[2:]), ""]
    key_of_token = np.repeat(keys, [*(len(vocabulary.encode(word)) for word in words), 1])
    return key_of_token == words[0], (key_of_token != words[0]) & (key_of_token != "")
