"""BLEU and chrF from sacreBLEU, on whole words, so that they can be set beside published ones."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from minitransformer.data import Pair, normalise
from minitransformer.errors import InputError

HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]")
# Kana, Thai, Lao, Burmese and Khmer: other scripts that put no spaces between words
UNSPACED = re.compile("[\u3040-\u30ff\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
TOO_SHORT = "BLEU counts runs of four words, and these references are shorter. Go by chrF."


@dataclass(frozen=True)
class Scores:
    bleu: float  # 0 to 100
    chrf: float  # 0 to 100
    exact: float  # the share of sentences that equal a reference, 0 to 1
    sentences: int
    signature: str  # sacreBLEU's own record of how BLEU was computed
    note: str = ""  # if BLEU would mislead

    def __str__(self) -> str:
        return (
            f"BLEU {self.bleu:.2f}   chrF {self.chrf:.2f}   exactly right {self.exact:.1%}   "
            f"({self.sentences:,} sentences)\nsacreBLEU signature: {self.signature}\n{self.note}"
        ).rstrip()


def all_references(pairs: Sequence[Pair]) -> list[list[str]]:
    """For each pair, every distinct reference that its source has among the pairs."""
    references = defaultdict(list)
    for source, reference in dict.fromkeys(map(tuple, pairs)):
        references[source].append(reference)
    return [references[source] for source, _ in pairs]


def score(
    translations: Sequence[str], references: Sequence[str | Sequence[str]], tokenized: bool = False
) -> Scores:
    """Each has one reference, or several. Text that is `tokenized` is not tokenised again."""
    from sacrebleu.metrics import BLEU, CHRF

    if len(translations) != len(references) or not references:
        raise InputError(
            f"Cannot score {len(translations)} translations against {len(references)} references."
        )
    translations = [normalise(text) for text in translations]
    groups = [[*map(normalise, [x] if isinstance(x, str) else x)] for x in references]
    streams: list = list(zip_longest(*groups))  # sacreBLEU passes over None
    # force: sacreBLEU would warn about any corpus that has spaces before its full stops.
    bleu = BLEU(tokenize="none" if tokenized else tokenizer_for(streams[0]), force=True)
    result = bleu.corpus_score(translations, streams)
    return Scores(
        bleu=result.score,
        chrf=CHRF().corpus_score(translations, streams).score,
        exact=sum(map(operator.contains, groups, translations)) / len(groups),
        sentences=len(groups),
        signature=str(bleu.get_signature()),
        note=TOO_SHORT if result.ref_len < 4 * len(groups) else "",
    )


def tokenizer_for(references: Sequence[str]) -> str:
    """sacreBLEU's name for the way to find words. Its default takes Chinese text for one word."""
    text = "".join(references)
    han, unspaced = len(HAN.findall(text)), len(UNSPACED.findall(text))
    if han + unspaced <= 0.2 * sum(map(str.isalpha, text)):
        return "13a"
    return "char" if unspaced > 0.1 * han else "zh"
