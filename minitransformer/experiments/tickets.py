"""The lottery-ticket test (Frankle and Carbin, 2019; rewinding: Frankle et al., 2020).

Pruning a trained model picks a sparse network. Could that network have been trained alone? And
does it need the weights that it started with, or would any do?
"""

from collections.abc import Mapping, Sequence
from typing import Any

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, device_of, on_device_of, seeded
from minitransformer.config_rules import FRACTION, checked
from minitransformer.errors import InputError
from minitransformer.experiments.magnitude import (
    ALL,
    Kinds,
    falling_shares,
    matrices,
    prune_weights,
    size_and_quality,
)
from minitransformer.experiments.measuring import Pairs, Translators, chosen_pairs, each_of
from minitransformer.experiments.pruned import Pruned, folder_of, is_pruned, model_of
from minitransformer.experiments.replay import replay
from minitransformer.experiments.tables import Curve, Row
from minitransformer.models import build_model
from minitransformer.nn import Module
from minitransformer.parallel import Threads
from minitransformer.parallel.serial import Sums, Work
from minitransformer.runs import RunFolder
from minitransformer.runs.weights import rebuilding
from minitransformer.tasks.translation import Translator
from minitransformer.training.planning import plan_resumed_run
from minitransformer.training.trainer import Trainer


class Masked(Threads):
    """Gives no gradient to the weights outside the masks, so they add nothing to its norm."""

    masks: Mapping[Tensor, Array] = {}

    def gradients(self, work: Work, model: Module, task: Any, shards: Sequence[Any]) -> Sums:
        loss, *gradients = super().gradients(work, model, task, shards)
        pairs = zip(model.parameters(), gradients, strict=True)
        return [loss, *(g if g is None else g * self.masks.get(p, 1) for p, g in pairs)]

    def zero_pruned(self) -> None:
        for param, mask in self.masks.items():
            param.data = param.data * mask


def retrain(pruned: Translator, rewind: float = 0.05, fresh: bool = False) -> Pruned:
    """Train again on the run's own batches and schedule, with the pruned weights held at zero.

    The other weights go back to where they were after the share `rewind` of the steps, and take
    the steps that remain. With `fresh` they are drawn anew, and take all the steps.
    """
    folder = _trained_folder(pruned)
    with pruned.own_parts(), Masked(pruned.threads) as workers:
        plan = plan_resumed_run(folder, None, None, pruned.threads)
        config, steps, seed = plan.record.config, plan.record.steps, plan.record.seed
        model, early = plan.model, int(checked("rewind", rewind, FRACTION) * steps)
        if fresh:
            with seeded(seed, 1), rebuilding(plan.record):
                model, early = build_model(config), 0
        device = device_of(pruned.model.parameters()[0].data)
        parameters, weights = dict(model.to(device).named_parameters()), pruned.model.state_dict()
        trainer = Trainer(model, plan.task, config, steps, workers, seed)
        replay(trainer, folder.read_log(), early)
        kept = {parameters[name]: weights[name] != 0 for name in matrices(model)}
        workers.masks = {param: on_device_of(param.data, mask) for param, mask in kept.items()}
        workers.zero_pruned()
        while trainer.step < steps:
            trainer.update()
            workers.zero_pruned()  # momentum from before the masks would move them
    if average := trainer.average.state_dict():
        model.load_state_dict(average)
        workers.zero_pruned()  # the average may reach back to before the masks
    how = "retrained from fresh weights" if fresh else f"retrained from step {early}"
    return Pruned(pruned, model.eval(), how)


def lottery_curve(
    translators: Translators,
    pairs: Pairs = None,
    beam: int = 5,
    keep: Sequence[float] = (0.5, 0.25, 0.1),
    kinds: Kinds = ALL,
    rewind: float = 0.05,
) -> Curve:
    """Quality against the share of weights kept: only pruned, rewound, and freshly drawn.

    Each share prunes the rewound model of the share before it, and costs two trainings.
    """
    rows: list[Row] = []
    shares, several = falling_shares(keep), each_of(translators)
    for translator in several:
        _trained_folder(translator)  # before the slow part
    for translator in several:
        measured, ticket = chosen_pairs(translator, pairs), translator
        whole = size_and_quality(translator, measured, beam)
        rows += [{"weights": name, "keep": 1.0} | whole for name in ("rewound", "fresh", "pruned")]
        for share in shares:
            pruned = prune_weights(ticket, share, kinds)
            ticket, control = retrain(pruned, rewind), retrain(pruned, fresh=True)
            untrained = prune_weights(translator, share, kinds)
            for name, model in {"rewound": ticket, "fresh": control, "pruned": untrained}.items():
                result = size_and_quality(model, measured, beam)
                rows.append({"weights": name, "keep": share} | result)
    facts = {"sentences": len(measured), "beam": beam, "rewind": rewind}
    return Curve(rows, ("weights", "keep"), facts)


def _trained_folder(translator: Translator) -> RunFolder:
    model, folder = model_of(translator), folder_of(translator, "Retraining")
    record, log = folder.read_record(), folder.read_log()
    if is_pruned(folder) or model.config != record.config:
        raise InputError(
            "Retraining replays the start of a run, which a saved pruned model, or one with heads "
            "removed, does not have. Load the original run, and use prune_weights on that."
        )
    if record.base:
        raise InputError(
            "Retraining goes back to random weights, which a fine-tuned run never had."
        )
    if log and log[-1]["step"] < record.steps:
        raise InputError(f"{folder.path} is not finished. First run train --resume {folder.path}")
    return folder
