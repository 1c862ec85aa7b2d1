"""Training speed and memory against PyTorch: python -m benchmarks.training [PRESET]...

Both sides take whole steps with Adam, from the same weights, on the same batches, in float32.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from benchmarks.contest import Contestant, compete
from benchmarks.store import Recorder, parse
from minitransformer import Config, seeded
from minitransformer.backend.cores import thread_count
from minitransformer.data import Vocabulary, load_corpus, load_text
from minitransformer.data.batches import Batches, encode_pairs
from minitransformer.data.verbatim import Characters, encoded
from minitransformer.data.windows import Windows
from minitransformer.models import build_model
from minitransformer.parallel import Processes, Threads
from minitransformer.tasks.language.task import Language
from minitransformer.tasks.translation.task import Translation
from minitransformer.training import PRESETS
from minitransformer.training.shards import default_shards
from minitransformer.training.trainer import Trainer, learning_rate

# For each preset: the corpus, changes to the preset, and steps in a round
SETUPS = {
    "toy": ("phrasebook", {}, 15),
    "quick": ("multi30k", {}, 4),
    "tiny": ("multi30k-tok", {"accumulate": 1}, 1),
    "base": ("multi30k-tok", {"accumulate": 1, "batch_tokens": 2048, "vocab_size": 9700}, 1),
    "gpt": ("shakespeare", {"optimizer": "adam", "lr": 0.003}, 10),
}
SCHEDULE_STEPS = 1000


def initial_model(config: Config) -> Any:
    with seeded(0):
        return build_model(config)


def our_rounds(
    config: Config, batches: Any, steps: int, cores: int, kind: type[Threads] = Processes
) -> Iterator[float]:
    config = replace(config, shards=default_shards(config, cores))
    task = (Language if config.task == "language" else Translation)(batches, config.label_smoothing)
    with kind(cores, print) as workers:
        trainer = Trainer(initial_model(config), task, config, SCHEDULE_STEPS, workers)
        while not workers.settled:  # in the round that warms up
            trainer.update()
        trainer.step = 0  # so that every side gets the same batches in each round
        while True:
            before = trainer.tokens
            for _ in range(steps):
                trainer.update()
            yield trainer.tokens - before


def pytorch_rounds(config: Config, batches: Any, steps: int, threads: int) -> Iterator[float]:
    import torch

    from benchmarks.pytorch_gpt import TorchGPT
    from benchmarks.pytorch_model import TorchTransformer

    torch.set_num_threads(threads)
    model = (TorchGPT if config.task == "language" else TorchTransformer)(config)
    model.load_ours(initial_model(config).state_dict())
    betas = (config.beta1, config.beta2)
    adam = torch.optim.AdamW(
        model.parameters(), 0, betas, config.adam_eps, config.weight_decay, fused=True
    )
    done = 0
    for step in count(1):
        group = [batches[(step - 1) * config.accumulate + i] for i in range(config.accumulate)]
        tokens = sum(batch.tokens for batch in group)
        for batch in group:
            ids = [torch.from_numpy(array).long() for array in batch]
            (model.loss(*ids, config.label_smoothing) / tokens).backward()
        if config.clip:
            torch.nn.utils.clip_grad_norm_(model.parameters(), config.clip, foreach=True)
        adam.param_groups[0]["lr"] = learning_rate(config, step, SCHEDULE_STEPS)
        adam.step()
        adam.zero_grad()
        done += tokens
        if step % steps == 0:
            yield done
            done = 0


def prepare(preset: str) -> tuple[Config, Any]:
    name, changes, _ = SETUPS[preset]
    config = PRESETS[preset].config.with_settings(changes)
    if config.task == "language":
        characters = Characters(text := load_text(name).train)
        windows = Windows(encoded(text, characters), config.max_length, config.batch_tokens)
        return replace(config, vocab_size=len(characters)), windows
    pairs = load_corpus(name).train
    vocabulary = Vocabulary.learn((text for pair in pairs for text in pair), config.vocab_size)
    examples = encode_pairs(pairs, vocabulary, config.max_length)
    return replace(config, vocab_size=len(vocabulary)), Batches(examples, config.batch_tokens)


def report(preset: str, threads: int, rounds: int, record: Recorder) -> None:
    config, batches = prepare(preset)
    ours = partial(our_rounds, config, batches, SETUPS[preset][2])
    theirs = partial(pytorch_rounds, config, batches, SETUPS[preset][2], threads)
    contestants = {
        "ours, default allocator": Contestant(partial(ours, threads)),
        "PyTorch, default allocator": Contestant(theirs),
        "ours, tuned allocator": Contestant(partial(ours, threads), tuned=True),
        "PyTorch, tuned allocator": Contestant(theirs, tuned=True),
    }
    results = compete(contestants, rounds)
    for allocator in ("default", "tuned"):
        us, them = (results[f"{side}, {allocator} allocator"] for side in ("ours", "PyTorch"))
        record(
            f"training-{allocator}",
            preset,
            batch_tokens=config.accumulate * config.batch_tokens,
            rounds=rounds,
            ours=us.rate,
            pytorch=them.rate,
            ratio=us.ratio_to(them),
            our_mb=us.peak_mb,
            pytorch_mb=them.peak_mb,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", metavar="PRESET", help=f"of {', '.join(SETUPS)}")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--threads", type=int)
    args, record = parse(parser)
    for preset in args.presets or SETUPS:
        report(preset, thread_count(args.threads), args.rounds, record)


if __name__ == "__main__":
    main()
