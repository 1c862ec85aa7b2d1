"""Check and time the GPU path: python -m benchmarks.gpu [PART]...

It installs nothing and downloads nothing. It exits with 1 if a check fails; a speed that misses its
target is only reported. `counts` needs no GPU.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import minitransformer as mt
from benchmarks import gpu_counts, gpu_speed
from minitransformer import cuda
from minitransformer.backend import choose_device, to_host
from minitransformer.backend.devices import has_tf32, matmul_precision
from minitransformer.cli.main import main as command
from minitransformer.data import Corpus, Vocabulary, load_corpus
from minitransformer.data.batches import Batches, Example, encode_pairs
from minitransformer.data.datasets import multi30k
from minitransformer.training import PRESETS
from tests.gpu.stand_in import installed

PARTS = ("doctor", "tests", "agreement", "counts", "speed", "quick")
STEPS_IN_A_ROUND = {"tiny": 20, "base": 2}
# Of the gradient's length. It leaves room for a ReLU whose input rounds to the other side of 0.
TOLERANCE = 1e-3
REHEARSAL = {
    "width": 16,
    "heads": 2,
    "feed_forward": 16,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "batch_tokens": 24,
    "accumulate": 2,
}


@dataclass
class Benchmark:
    """Each part prints what it finds, and returns whether its checks held."""

    rehearsal: bool
    tf32: bool

    def doctor(self) -> bool:
        return command(["doctor", "--device", "cuda"]) == 0

    def tests(self) -> bool:
        if not find_spec("pytest"):
            print("pytest is not installed.")
            return False
        names = ["stand_in"] + ["kernels", "ops", "step", "runs", "variants"] * (not self.rehearsal)
        words = [sys.executable, "-m", "pytest", "-q", *(f"tests/gpu/test_{n}.py" for n in names)]
        return subprocess.run(words, cwd=Path(__file__).parents[1]).returncode == 0

    def agreement(self) -> bool:
        """The loss and gradient of `tiny`, with TF32 off, against NumPy in float64."""
        config = replace(self.config("tiny"), dropout=0.0)
        batch = Batches(self.examples, config.batch_tokens // 2)[0]

        def loss_and_gradient(model: mt.Transformer) -> tuple[float, np.ndarray]:
            loss = model.loss(*batch, config.label_smoothing)
            gradients = mt.grad(loss, model.parameters())
            return loss.item(), np.concatenate([to_host(x) for x in gradients], axis=None)

        exact_loss, exact = loss_and_gradient(gpu_speed.initial_model(config).double())
        errors = []
        for name, path in (("plain CuPy", cuda.plain()), ("fused", nullcontext())):
            with path, matmul_precision("cuda", tf32=False):
                loss, gradient = loss_and_gradient(gpu_speed.initial_model(config).to("cuda"))
            errors.append(abs(loss / exact_loss - 1))
            errors.append(np.linalg.norm(gradient - exact) / np.linalg.norm(exact))
            print(f"{name:12}relative error: loss {errors[-2]:.1e}, gradient {errors[-1]:.1e}")
        return all(error < TOLERANCE for error in errors)

    def counts(self) -> bool:
        return gpu_counts.report()

    def speed(self) -> bool:
        tf32, torch_device = self.tf32 and has_tf32(), self.torch_device()
        for preset, steps in STEPS_IN_A_ROUND.items():
            config = self.config(preset)
            size = f"{config.accumulate} batches of {config.batch_tokens:,} tokens a step"
            print(f"{preset}: {size}, TF32 {'on' if tf32 else 'off'}")
            batches = Batches(self.examples, config.batch_tokens)
            with matmul_precision("cuda", tf32):
                gpu_speed.report(
                    config, batches, 1 if self.rehearsal else steps, torch_device, tf32
                )
        return True

    def quick(self) -> bool:
        """The whole train command, from the text to the report, and then the test split."""
        name, test = self.corpus.name, self.corpus.test
        with tempfile.TemporaryDirectory() as folder:
            options = {"preset": "quick", "device": "cuda", "tf32": self.tf32, "quiet": True}
            if self.rehearsal:
                few = Path(folder, "few.tsv")
                few.write_text("".join(f"{s}\t{t}\n" for s, t in test[:3]), encoding="utf-8")
                options, test = options | {"set": REHEARSAL, "steps": 2, "valid": few}, test[:2]
            started = time.perf_counter()
            run = mt.train(name, out=Path(folder, "run"), **options)
            seconds, last = time.perf_counter() - started, run.log[-1]
            scores = run.score(test)
        print(f"{last['step']:,} steps in {last['seconds']:.1f} s (target on an H100: under 30 s)")
        print(f"{seconds:.1f} s with the vocabulary and the report\n{scores}")
        return self.rehearsal or scores.bleu >= 33

    def config(self, preset: str) -> mt.Config:
        changes = {"vocab_size": len(self.vocabulary), "shards": 1}
        return PRESETS[preset].config.with_settings(changes | (REHEARSAL if self.rehearsal else {}))

    def torch_device(self) -> str:
        if find_spec("torch"):
            import torch

            if self.rehearsal or torch.cuda.is_available():
                print(f"PyTorch {torch.__version__}")
                return "cpu" if self.rehearsal else "cuda"
        print("PyTorch is left out: none that can use the GPU is installed.")
        return ""

    @cached_property
    def corpus(self) -> Corpus:
        return load_corpus("phrasebook" if self.rehearsal else "multi30k")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        texts = (text for pair in self.corpus.train for text in pair)
        return Vocabulary.learn(texts, PRESETS["tiny"].config.vocab_size)

    @cached_property
    def examples(self) -> list[Example]:
        return encode_pairs(self.corpus.train, self.vocabulary, mt.Config().max_length)


def require_multi30k() -> None:
    places = (Path(os.environ.get("MINITRANSFORMER_DATA", ""), "multi30k"), multi30k.cache_folder())
    if not any((place.expanduser() / "raw").is_dir() for place in places):
        raise mt.InputError(
            "Multi30k is not on this machine. Run `minitransformer data multi30k` once, or set "
            "MINITRANSFORMER_DATA."
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parser.add_argument("--rehearse", action="store_true", help="in miniature, on the stand-in")
    parser.add_argument("--no-tf32", dest="tf32", action="store_false")
    args = parser.parse_args()
    parts, failed = args.parts or PARTS, []
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    benchmark = Benchmark(args.rehearse, args.tf32)
    with installed() if args.rehearse else nullcontext():
        try:
            if set(parts) != {"counts"}:
                choose_device("cuda")
            if {"agreement", "speed", "quick"} & set(parts) and not args.rehearse:
                require_multi30k()
        except mt.InputError as error:
            parser.exit(2, f"{error}\n")
        if args.rehearse:
            print("A rehearsal on the CPU. Its times and scores say nothing about a GPU.")
        for part in parts:
            print(f"\n== {part}", flush=True)
            try:
                held = getattr(benchmark, part)()
            except Exception:  # time on a GPU is scarce, so the other parts still run
                traceback.print_exc()
                held = False
            failed += [] if held else [part]
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nEvery check held.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
