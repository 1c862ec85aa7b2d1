"""Clipping and Adam on a GPU, in three launches for the whole model instead of 16 a parameter.

The weights are laid end to end in one array, and each parameter becomes a view of its stretch.
So do Adam's two averages, which keeps `state_dict` as it is: a run can move between devices.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, array_module
from minitransformer.cuda.choice import usable
from minitransformer.cuda.fused import empty, floats
from minitransformer.cuda.launcher import THREADS, launch
from minitransformer.cuda.self_checks import require_close
from minitransformer.optim.base import Optimizer
from minitransformer.optim.clipping import clip_grad_norm_
from minitransformer.optim.optimizers import Adam

MOST_BLOCKS = 1024  # that share the gradient's length between them; enough to fill any GPU


class FlatAdam:
    """Takes the steps of `adam`. Unlike `adam.step`, it changes the weights in place."""

    def __init__(self, adam: Any) -> None:
        self.adam, self.xp = adam, array_module(adam.params[0].data)
        # Matrices go first, so that weight decay applies up to one place in the array.
        self.order = sorted(range(len(adam.params)), key=lambda i: adam.params[i].ndim < 2)
        self.decayed = sum(param.data.size for param in adam.params if param.ndim >= 2)
        self.stopped = self.xp.zeros(1, bool)  # set, on the GPU, by a step that is not finite
        self._views: list[Array] = []

    @staticmethod
    def takes(optimizer: Optimizer) -> bool:
        """The kernels retrace our own Adam, so they cannot stand in for one that a user wrote."""
        weights = [param.data for param in optimizer.params]
        fits = type(optimizer) is Adam and floats(*weights)
        return fits and usable("Adam", check_flat_adam, weights[0])

    def flattened(self, gradients: Sequence[Array]) -> Array:
        """The gradients of all the parameters as one new array, in the order of the weights."""
        return self.xp.concatenate([gradients[i].ravel() for i in self.order])

    def step(self, grad: Array, loss: Array, tokens: int, clip: float = 0.0) -> Array:
        """Update, given a loss and a flat gradient that are sums over `tokens` tokens.

        Returns [loss, gradient norm] for each token, without waiting for them. From the first step
        at which they are not finite, no step changes anything.
        """
        if list(map(id, self._arrays())) != list(map(id, self._views)):
            self._lay_end_to_end()  # the first step, or weights were loaded since the last
        adam, size, share = self.adam, self.weight.size, 1 / tokens
        if grad.size != size:
            raise ValueError(f"A gradient of {grad.size} entries does not fit {size} weights.")
        adam.steps += 1
        blocks = min(math.ceil(size / THREADS), MOST_BLOCKS)
        parts, measures = empty(grad, blocks), empty(grad, 2)
        launch("adam_squares", blocks * THREADS, grad, parts, size, share)
        launch("adam_measure", THREADS, parts, loss, measures, self.stopped, blocks, share)

        beta1, beta2 = map(float, adam.betas)  # from here on, as in Adam.update
        mean_share, root_share = 1 - beta1**adam.steps, math.sqrt(1 - beta2**adam.steps)
        eps, step_size = adam.eps * root_share, adam.lr * root_share / mean_share
        numbers = (share, clip, 1 - beta1, 1 - beta2, eps, step_size, adam.lr * adam.weight_decay)
        arrays = (self.weight, self.mean, self.square, grad, measures, self.stopped)
        launch("adam_update", size, *arrays, size, self.decayed, *map(float, numbers))
        return measures

    def _arrays(self) -> list[Array | None]:
        """Each parameter's weight, mean and square, as the model and the optimiser hold them."""
        pairs = zip(self.adam.params, self.adam.state, strict=True)
        return [x for p, state in pairs for x in (p.data, state.get("mean"), state.get("square"))]

    def _lay_end_to_end(self) -> None:
        adam, start = self.adam, 0
        size = sum(param.data.size for param in adam.params)
        buffers = [self.xp.zeros(size, np.float32) for _ in range(3)]
        for index in self.order:
            param, state = adam.params[index], adam.state[index]
            stretch = slice(start, start + param.data.size)
            weight, mean, square = (buffer[stretch].reshape(param.shape) for buffer in buffers)
            weight[...] = param.data
            if state:
                mean[...], square[...] = state["mean"], state["square"]
            param.data, state["mean"], state["square"] = weight, mean, square
            start = stretch.stop
        self.weight, self.mean, self.square = buffers
        self._views = self._arrays()


def check_flat_adam(xp: Any) -> None:
    """Against the plain Adam: a step that is clipped, one that is not, and two that are skipped."""
    random, tokens, clip = np.random.default_rng(0), 4, 1.0
    weights = [random.standard_normal(shape) for shape in ((45,), (33, 35))]

    def adam(arrays: list[Array]) -> Adam:
        return Adam(map(Tensor, arrays), lr=0.1, betas=(0.8, 0.9), eps=1e-3, weight_decay=0.5)

    def upload(x: Any) -> Array:
        return xp.asarray(x, np.float32)

    plain, flat = adam(weights), FlatAdam(adam([upload(weight) for weight in weights]))
    for size in (1.0, 0.01):
        sums = [size * random.standard_normal(weight.shape) for weight in weights]
        grad = flat.flattened([upload(total) for total in sums])
        measures = flat.step(grad, upload(2.0), tokens, clip)
        for param, total in zip(plain.params, sums, strict=True):
            param.grad = total / tokens
        norm = clip_grad_norm_(plain.params, clip)
        plain.step()
        require_close("the loss or the norm", measures, np.array([2.0 / tokens, norm]))
    flat.step(grad, upload(math.nan), tokens, clip)
    flat.step(grad, upload(2.0), tokens, clip)
    for index, param in enumerate(plain.params):
        require_close("a weight", flat.adam.params[index].data, param.data)
        for name, average in plain.state[index].items():
            require_close(f"a {name}", flat.adam.state[index][name], average)
