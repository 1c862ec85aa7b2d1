"""A run's last losses and accuracy, from its log, and what a reader must know to compare them."""

import math

import numpy as np

from minitransformer.config import Config
from minitransformer.plots.pages import Result
from minitransformer.runs.log import Row
from minitransformer.runs.record import RunRecord

RECENT = 0.02  # of the steps so far. One batch's loss is noisy, so the losses of these are averaged
FULL_SCORES = {
    "translation": "For scores with beam search, on all of the validation or test pairs, run",
    "language": "For the bits per byte, and for scores on all of the held-out text, run",
}


def final_results(record: RunRecord, rows: list[Row]) -> list[Result]:
    """Only what the log holds. A run that was paused early has not been validated yet."""
    if not rows:
        return []
    steps = len(_recent(rows))
    where = f"averaged over the last {steps:,} steps" if steps > 1 else "at the last step"
    results = [("Training loss", f"{_training_loss(rows):.3f}", f"Per token, {where}")]
    if row := _last_validation(rows):
        loss, where = row["valid_loss"], f"on {_validation_data(record)}, at step {row['step']:,}"
        results.append(("Validation loss", f"{loss:.3f}", f"Per token, {where}"))
        if "valid_accuracy" in row:
            meaning = "Next tokens predicted correctly, given the true tokens before them"
            results.append(("Validation accuracy", f"{row['valid_accuracy']:.1%}", meaning))
        with np.errstate(over="ignore"):
            perplexity = np.exp(loss)
        shown = f"{perplexity:,.2f}" if perplexity < 1e6 else f"{perplexity:.2e}"
        results.append(("Validation perplexity", shown, "exp(validation loss), so 1 is the best"))
    return results


def notes_on_results(record: RunRecord, rows: list[Row]) -> list[str]:
    config, notes = record.config, []
    if not rows:
        return []
    if not (row := _last_validation(rows)):
        notes.append("The model has not been validated yet.")
    elif round(_training_loss(rows), 3) > round(row["valid_loss"], 3):
        notes += _why_training_loss_is_higher(config)
    if rows[-1]["step"] == record.steps and round(config.average * record.steps) > 1:
        notes.append(
            f"The saved model averages the weights of the last {100 * config.average:g}% of the "
            "steps. The losses, accuracy and perplexity are from before that averaging."
        )
    return [*notes, f"{FULL_SCORES[config.task]} “minitransformer evaluate” on this run's folder."]


def lowest_smoothed_loss(smoothing: float, vocab_size: int) -> float:
    """A cross-entropy is never below the entropy of its target, which here is the smoothed one."""
    other = smoothing / vocab_size
    right = 1 - smoothing + other
    return -right * math.log(right) - (vocab_size - 1) * other * math.log(other)


def _why_training_loss_is_higher(config: Config) -> list[str]:
    reasons = []
    if smoothing := config.label_smoothing:
        lowest = lowest_smoothed_loss(smoothing, config.vocab_size)
        reasons.append(
            f"Label smoothing ({smoothing:g}) spreads {100 * smoothing:g}% of each training target "
            f"over all {config.vocab_size:,} tokens, so even a perfect model would have a training "
            f"loss of {lowest:.3f}. The validation loss is measured without smoothing."
        )
    if config.dropout:
        reasons.append(
            f"Dropout ({config.dropout:g}) sets some activations to zero at random in training, "
            "which makes predicting harder. It is switched off for validation."
        )
    if config.dropout and config.consistency:  # without dropout, the two passes are the same
        reasons.append(
            f"The consistency term ({config.consistency:g}) adds a penalty to the training loss "
            "when two passes with different dropout disagree. The validation loss has no such term."
        )
    if reasons:
        opening = "The training loss is above the validation loss, but they are not measured alike."
        return [f"{opening} {reasons[0]}", *reasons[1:]]
    return [
        "The training loss is above the validation loss. This run has no label smoothing and no "
        "dropout. But the training loss comes from only the last batches, each measured before "
        "the model learned from it, and their text may be harder than the validation text."
    ]


def _validation_data(record: RunRecord) -> str:
    if record.config.task == "language":
        return "the held-out text (a sample, if it is long)"
    return "the validation pairs" + " (a sample, if they are many)" * record.is_pretrained


def _last_validation(rows: list[Row]) -> Row | None:
    return next((row for row in reversed(rows) if "valid_loss" in row), None)


def _recent(rows: list[Row]) -> list[Row]:
    return rows[-math.ceil(RECENT * len(rows)) :]


def _training_loss(rows: list[Row]) -> float:
    return float(np.mean([row["loss"] for row in _recent(rows)]))
