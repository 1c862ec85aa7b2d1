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


def count_step(config: Config, fused: bool) -> Counts:
    with installed(), nullcontext() if fused else cuda.plain():
        config = replace(config, shards=1)
        with seeded(0):
            model = Transformer(config).to("cuda")
        task = Translation(Batches(EXAMPLES, config.batch_tokens), config.label_smoothing)
        trainer = GpuTrainer(model, task, config, 100, Workers())
        trainer.joined_tokens = 0  # these batches are small enough to join, but full ones are not
        trainer.update()  # the first step also checks the kernels, and makes Adam's averages
        with device.counting() as counts:
            trainer.update()
    return counts


def report() -> bool:
    if COMPILER is None:
        print(f"Skipped: {NO_COMPILER}.")
        return True
    plain, fused = (count_step(PRESETS["tiny"].config, fused) for fused in (False, True))
    print(f"{'one step of tiny':18}{'array calls':>12}{'launches':>10}{'waits':>7}{'views':>7}")
    for name, n in (("plain CuPy", plain), ("fused", fused)):
        print(f"{name:18}{n.calls:12,}{n.launches:10,}{n.waits:7,}{n.views:7,}")
    share = (fused.calls + fused.launches) / plain.calls
    print(f"Fused makes {share:.0%} of the plain path's calls and launches (target: at most 50%).")
    return share <= 0.5 and fused.waits == 0
