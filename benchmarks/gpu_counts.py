"""What one training step asks of a GPU. The stand-in for CuPy counts it, so it needs none."""

from contextlib import nullcontext
from dataclasses import replace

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
PATHS = [("plain CuPy", False, False), ("fused", True, False), ("fused and joined", True, True)]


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


def report() -> bool:
    if COMPILER is None:
        print(f"Skipped: {NO_COMPILER}.")
        return True
    print(f"{'one step':28}{'array calls':>12}{'launches':>10}{'waits':>7}{'views':>7}")
    counts = {}
    for preset in ("tiny", "modern"):
        for path, fused, joins in PATHS:
            n = counts[preset, path] = count_step(PRESETS[preset].config, fused, joins)
            print(f"{preset:8}{path:20}{n.calls:12,}{n.launches:10,}{n.waits:7,}{n.views:7,}")
    joined = counts["tiny", "fused and joined"]
    print(f"A step of tiny makes {joined.calls + joined.launches} (target: at most 700).")
    return joined.calls + joined.launches <= 700 and joined.waits == 0
