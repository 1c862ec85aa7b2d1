"""What one training step asks of a GPU. The stand-in for CuPy counts it, so it needs none.

`python -m benchmarks.gpu_counts` stores the counts for the table in docs/gpu.md.
"""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from benchmarks.store import RESULTS, write
from minitransformer import Config, Transformer, cuda, seeded
from minitransformer.data.batches import Batches
from minitransformer.parallel import Workers
from minitransformer.symbols import END, START
from minitransformer.tasks.translation.task import Translation
from minitransformer.training import PRESETS
from minitransformer.training.gpu import GpuTrainer
from tests.gpu.stand_in import Counts, device, installed
from tests.gpu.stand_in.kernels import COMPILER, NO_COMPILER

# The counts do not depend on the size of a batch, so long as it has some padding.
EXAMPLES = [([3, END], [START, 4, END]), ([5, 6, END], [START, 7, 8, END])]
PATHS = [
    ("plain CuPy", False, False),
    ("fused", True, False),
    ("fused, with joined batches", True, True),
]


def count_step(config: Config, fused: bool, joins: bool = True) -> Counts:
    with installed(), nullcontext() if fused else cuda.plain():
        config = replace(config, shards=1)
        with seeded(0):
            model = Transformer(config).to("cuda")
        task = Translation(Batches(EXAMPLES, config.batch_tokens), config.label_smoothing)
        trainer = GpuTrainer(model, task, config, 100, Workers())
        if not joins:
            trainer.joined_tokens = 0
        trainer.update()  # the first step also checks the kernels, and makes Adam's averages
        with device.counting() as counts:
            trainer.update()
    return counts


def report(folder: Path | None = None) -> bool:
    if COMPILER is None:
        print(f"Skipped: {NO_COMPILER}.")
        return True
    print(f"{'one step':36}{'array calls':>12}{'launches':>10}{'waits':>7}{'views':>7}")
    counts = {}
    for preset in ("tiny", "modern"):
        for path, fused, joins in PATHS:
            n = counts[preset, path] = count_step(PRESETS[preset].config, fused, joins)
            print(f"{preset:8}{path:28}{n.calls:12,}{n.launches:10,}{n.waits:7,}{n.views:7,}")
            if folder:  # the counts are the same on every machine, so none is named
                numbers = {key: getattr(n, key) for key in ("calls", "launches", "waits", "views")}
                entry = {"row": f"`{preset}`, {path}", "numbers": numbers}
                write("gpu-counts", entry | {"source": "python -m benchmarks.gpu_counts"}, folder)
    joined = counts["tiny", "fused, with joined batches"]
    print(f"A step of tiny makes {joined.calls + joined.launches} (target: at most 700).")
    return joined.calls + joined.launches <= 700 and joined.waits == 0


if __name__ == "__main__":
    report(RESULTS)
