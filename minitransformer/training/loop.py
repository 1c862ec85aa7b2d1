"""The loop around the update: log, validate, save, and stop when asked to."""

import math
import time
from dataclasses import dataclass

from minitransformer.runs import RunFolder
from minitransformer.runs.log import Row
from minitransformer.training import checkpoints
from minitransformer.training.progress import Progress
from minitransformer.training.trainer import Trainer, Update

VALIDATIONS = 8  # in a run; fewer in a very short one, and more in a very long one


@dataclass
class Loop:
    trainer: Trainer
    folder: RunFolder
    progress: Progress
    save_every: float  # seconds
    seconds: float = 0.0  # of training so far, in this process and before it

    def run(self, last_step: int, signals: list[int]) -> None:
        """Train up to `last_step`, or until a signal is put in the list. Then save."""
        trainer = self.trainer
        started, seconds_before, tokens_before = time.monotonic(), self.seconds, trainer.tokens
        saved = started
        with self.progress.bar(trainer.step, trainer.steps):
            while trainer.step < last_step and not signals:
                pause = min(last_step, self._validation_from(trainer.step + 1))
                for update in trainer.updates(pause):
                    elapsed = max(time.monotonic() - started, 1e-3)
                    self.seconds = seconds_before + elapsed
                    row = self._row(update)
                    self.folder.append_to_log([row])
                    self.progress.show(row, (trainer.tokens - tokens_before) / elapsed)
                if time.monotonic() - saved >= self.save_every:
                    checkpoints.save(self.folder, trainer, self.seconds)
                    saved = time.monotonic()
        checkpoints.save(self.folder, trainer, self.seconds)

    def _validation_from(self, step: int) -> int:
        """The first step from `step` on after which the model is validated."""
        interval = min(max(math.ceil(self.trainer.steps / VALIDATIONS), 25), 1000)
        return min(math.ceil(step / interval) * interval, self.trainer.steps)

    def _row(self, update: Update) -> Row:
        row = {
            "step": update.step,
            "loss": float(update.loss),
            "tokens": update.tokens,
            "lr": update.lr,
            "grad_norm": float(update.grad_norm),
            "seconds": round(self.seconds, 3),
        }
        if update.step == self._validation_from(update.step):
            row |= self.trainer.task.validate(self.trainer.model)
        return row
