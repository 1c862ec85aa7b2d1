"""Whole training steps in plain CuPy, on our kernels, and in PyTorch's eager mode.

All three start from the same weights and see the same batches, in float32 with the same TF32
setting. The clock stops only when the GPU has finished.
"""

import gc
import time
from collections.abc import Callable
from statistics import median

import numpy as np

from minitransformer import Config, Transformer, cuda, seeded
from minitransformer.backend.devices import import_cupy
from minitransformer.data.batches import Batches
from minitransformer.parallel import Workers
from minitransformer.symbols import PAD
from minitransformer.tasks.translation.task import Translation
from minitransformer.training.gpu import GpuTrainer
from minitransformer.training.trainer import learning_rate

Steps = Callable[[int], int]  # takes that many steps, waits for them, and returns their tokens

SCHEDULE_STEPS = 1000
ROUNDS = 3  # after one that warms up


def initial_model(config: Config) -> Transformer:
    with seeded(0):
        return Transformer(config)


def our_steps(config: Config, batches: Batches) -> Steps:
    task = Translation(batches, config.label_smoothing)
    trainer = GpuTrainer(initial_model(config).to("cuda"), task, config, SCHEDULE_STEPS, Workers())

    def take(count: int) -> int:
        before, last_step = trainer.tokens, trainer.step + count
        while trainer.step < last_step:
            list(trainer.updates(last_step))  # as in training, with the download of the losses
        import_cupy().cuda.runtime.deviceSynchronize()
        return trainer.tokens - before

    return take


def pytorch_steps(config: Config, batches: Batches, device: str, tf32: bool) -> Steps:
    import torch

    from benchmarks.pytorch_model import TorchTransformer

    torch.set_float32_matmul_precision("high" if tf32 else "highest")
    model, done = TorchTransformer(config), 0
    model.load_ours(initial_model(config).state_dict())
    model.to(device, torch.float32)
    settings = ((config.beta1, config.beta2), config.adam_eps, config.weight_decay)
    adam = torch.optim.AdamW(model.parameters(), 0, *settings, fused=True)

    def upload(array: np.ndarray) -> "torch.Tensor":
        tensor = torch.from_numpy(np.ascontiguousarray(array))
        return tensor.pin_memory().to(device, non_blocking=True) if device == "cuda" else tensor

    def loss_of(source: np.ndarray, target: np.ndarray) -> "torch.Tensor":
        """As model.loss, but the host finds the real tokens, so that PyTorch need not wait."""
        ids, wanted = upload(source), target[:, 1:].reshape(-1)
        (real,) = np.nonzero(wanted != PAD)
        states = model.decode(upload(target[:, :-1]), model.encode(ids), ids == PAD)
        logits = states.flatten(0, 1).index_select(0, upload(real)) @ model.embedding.weight.T
        return torch.nn.functional.cross_entropy(
            logits, upload(wanted[real]), reduction="sum", label_smoothing=config.label_smoothing
        )

    def take(count: int) -> int:
        nonlocal done
        total = 0
        for _ in range(count):
            group = [batches[done * config.accumulate + i] for i in range(config.accumulate)]
            tokens = sum(batch.tokens for batch in group)
            for batch in group:
                (loss_of(*batch) / tokens).backward()
            if config.clip:
                torch.nn.utils.clip_grad_norm_(model.parameters(), config.clip, foreach=True)
            done, total = done + 1, total + tokens
            adam.param_groups[0]["lr"] = learning_rate(config, done, SCHEDULE_STEPS)
            adam.step()
            adam.zero_grad()
        if device == "cuda":
            torch.cuda.synchronize()
        return total

    return take


def tokens_per_second(take: Steps, steps: int) -> list[float]:
    rates = []
    for _ in range(1 + ROUNDS):
        started = time.perf_counter()
        rates.append(take(steps) / (time.perf_counter() - started))
    return rates[1:]


def report(config: Config, batches: Batches, steps: int, torch_device: str, tf32: bool) -> None:
    """One contestant at a time, since a small GPU cannot hold three. "" leaves PyTorch out."""
    with cuda.plain():
        rates = {"plain CuPy": tokens_per_second(our_steps(config, batches), steps)}
    rates["fused"] = tokens_per_second(our_steps(config, batches), steps)
    gc.collect()
    import_cupy().get_default_memory_pool().free_all_blocks()
    if torch_device:
        import torch

        rates["PyTorch"] = tokens_per_second(
            pytorch_steps(config, batches, torch_device, tf32), steps
        )
        torch.cuda.empty_cache()
    for name, rounds in rates.items():
        spread = f"({min(rounds):,.0f} to {max(rounds):,.0f})"
        print(f"  {name:12}{median(rounds):12,.0f} tokens/s {spread}")
    for name, target in (("plain CuPy", 2), ("PyTorch", 1)):
        if name in rates:
            ratio = median(rates["fused"]) / median(rates[name])
            print(f"  fused has {ratio:.2f} times the speed of {name} (target: {target})")
