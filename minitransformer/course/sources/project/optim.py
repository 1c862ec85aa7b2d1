"""Adam, its learning rate, gradient clipping, and the training loop."""

import numpy as np


class Optimizer:
    """Gives each parameter to the subclass's `update`, with a dictionary for its state."""

    def __init__(self, params, lr):
        self.params, self.lr, self.steps = list(params), lr, 0
        self.state = [{} for _ in self.params]

    def step(self):
        self.steps += 1
        for param, state in zip(self.params, self.state, strict=True):
            param.data = np.asarray(self.update(param.data, param.grad, state), param.data.dtype)

    def zero_grad(self):
        for param in self.params:
            param.grad = None


from exercises.adam import MyAdam
from exercises.warmup_rate import warmup_rate
from exercises.clip_gradients import clip_gradients


def clip_grad_norm_(params, max_norm):
    gradients = {param: param.grad for param in params}
    for param, grad in zip(gradients, clip_gradients([*gradients.values()], max_norm), strict=True):
        param.grad = grad


from exercises.training_loop import training_loop
