"""What the questions share: the short runs, and where the figures go."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from minitransformer import experiments
from minitransformer.data import Pair
from minitransformer.experiments.ablation import Ablation
from minitransformer.experiments.tables import Curve
from minitransformer.tasks.translation import Run, Translator

RUNS = Path("runs/questions")
FIGURES = Path(__file__).parents[2] / "docs" / "experiments"
# A short run shows which variant learns sooner. After a full one, most are at the ceiling.
STEPS, BATCH_TOKENS = 300, 256


def grid(
    name: str, vary: Mapping[str, Sequence], task: str = "reverse", steps: int = STEPS, **fixed: Any
) -> Ablation:
    """Three seeds of each value, with their table printed. Finished runs are not trained again."""
    options = {"steps": steps, "beam": 1, "device": "cpu", "threads": 1, "quiet": True}
    fixed.setdefault("batch_tokens", BATCH_TOKENS)
    table = experiments.ablate(task, vary, out=RUNS / name, set=fixed, **options)
    print(table)
    return table


def default_runs() -> list[Run]:
    """The Transformers that are pruned."""
    return grid("positions", {"positions": ["sinusoidal"]}).load("cpu", 1)


def exactly_right(translator: Translator, pairs: Sequence[Pair]) -> float:
    found = translator.translate([source for source, _ in pairs], beam=1)
    return float(np.mean([text == wanted for text, (_, wanted) in zip(found, pairs, strict=True)]))


def series(curve: Curve, measure: str) -> dict[Any, dict[str, list[float]]]:
    """For each point on the curve's axis, and each of its lines, the values of all the runs."""
    line, x = curve.by
    points: dict[Any, dict[str, list[float]]] = {}
    for row in curve.rows:
        points.setdefault(row[x], {}).setdefault(row[line], []).append(row[measure])
    return points


def mean_and_spread(shares: Sequence[float]) -> str:
    return f"{np.mean(shares):.1%} ± {np.std(shares, ddof=1):.1%}"


def publish(figure: Figure, name: str) -> None:
    """Save it with a palette, which keeps it small: the docs go into the wheel."""
    figure.savefig(picture := BytesIO(), format="png", dpi=110)
    image = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
    image.save(FIGURES / f"{name}.png", optimize=True)
