"""1,000 of the 3,003 sentences of newstest2014, the test set of the paper's table 2."""

from minitransformer.data.datasets.published import Published
from minitransformer.data.text import Pair, normalise

NAME = "wmt14-sample"
COMMIT = "f51e67e08990ee756d5ca8c9df64a3a091b384f7"
# fmt: off
SHA256 = {  # English and German of those that were written in English, and then of the others
    "newstest2014-ende.src.en": "6f47a9dbd9cf62b300d1ad08f7ff344c4dbf4657b63c49a2abff6b53d866f94d",
    "newstest2014-ende.tgt.de": "5636c513bf90e929d28ea491f80e5bc72b992ff6000f3ca0151aa691952edbb8",
    "newstest2014-deen.tgt.en": "6858d1bdbe39a1e29ed55d99cd7c1e17c94590d86726ef72cb9647be03438c60",
    "newstest2014-deen.src.de": "1838554104057fe7b1fe5280fa825492f6c87b32bc98222d1e0b5bdaf4bc5e41",
}
# fmt: on
FILES = Published(
    "the WMT14 sample",
    "wmt14",
    f"https://raw.githubusercontent.com/facebookresearch/evaluation-of-nmt-bt/{COMMIT}/data",
    SHA256,
)
DESCRIPTION = (
    "1,000 news sentences of WMT 2014's test set, English to German, translated by people. "
    "Sampled by Edunov, Ott, Ranzato and Auli (2020); CC BY-NC."
)


def load(notes: list[str]) -> list[Pair]:
    """The test pairs. It has no others."""
    texts = [FILES.fetch(file, list(SHA256), notes).decode() for file in SHA256]
    sides = [[normalise(line) for line in text.rstrip("\n").split("\n")] for text in texts]
    return list(zip(sides[0] + sides[2], sides[1] + sides[3], strict=True))
