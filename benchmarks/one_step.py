"""The files that one training step on the CPU enters: python -m benchmarks.one_step [PRESET]"""

import sys
import threading
from dataclasses import replace
from pathlib import Path

import minitransformer as mt
from minitransformer.data.batches import Batches
from minitransformer.parallel import Threads
from minitransformer.symbols import END, START
from minitransformer.tasks.translation.task import Translation
from minitransformer.training import PRESETS
from minitransformer.training.trainer import Trainer

PACKAGE = Path(mt.__file__).parent
EXAMPLES = [([3] * n + [END], [START] + [4] * n + [END]) for n in (1, 2, 3, 4)]  # with padding


def files_entered(preset: str) -> dict[str, int]:
    """Each file in which a function was called, on two threads, and all the lines that it has."""
    config, entered = replace(PRESETS[preset].config, vocab_size=10), set()
    task = Translation(Batches(EXAMPLES, config.batch_tokens), config.label_smoothing)

    def note(frame, event, _) -> None:
        entered.add(frame.f_code.co_filename)

    with Threads(2) as workers:
        trainer = Trainer(mt.Transformer(config), task, config, 100, workers)
        threading.setprofile(note)
        sys.setprofile(note)
        try:
            trainer.update()
        finally:
            sys.setprofile(None)
            threading.setprofile(None)
    paths = sorted(path for path in map(Path, entered) if path.is_relative_to(PACKAGE))
    return {x.relative_to(PACKAGE).as_posix(): x.read_bytes().count(b"\n") for x in paths}


if __name__ == "__main__":
    lines = files_entered(sys.argv[1] if sys.argv[1:] else "quick")
    for name, count in lines.items():
        print(f"{count:6}  {name}")
    print(f"{sum(lines.values()):6,}  lines in {len(lines)} files")
