"""Clipping and Adam on a GPU, in three launches for the whole model instead of 16 a parameter.

The weights are laid end to end in one array, and each parameter becomes a view of its stretch.
So do Adam's two averages, which keeps `state_dict` as it is: a run can move between devices.
Muon's matrices come last, sorted by shape, so that all those of one shape take their step at once.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.backend import Array, Shape, array_module
from minitransformer.cuda.choice import usable
from minitransformer.cuda.fused import empty, floats
from minitransformer.cuda.launcher import THREADS, launch
from minitransformer.cuda.self_checks import require_close
from minitransformer.optim.base import Optimizer
from minitransformer.optim.clipping import clip_grad_norm_
from minitransformer.optim.muon import Muon
from minitransformer.optim.optimizers import Adam
from minitransformer.optim.state import state_names

MOST_BLOCKS = 1024  # that share the gradient's length between them; enough to fill any GPU


class FlatAdam:
    """Takes the steps of `adam`. Unlike `adam.step`, it changes the weights in place."""

    def __init__(self, adam: Any) -> None:
        self.adam, self.xp = adam, array_module(adam.params[0].data)
        self.names = [state_names(adam, param) or () for param in adam.params]
        # Adam's matrices go first, so that weight decay applies up to one place in the array.
        kinds = [
            (2, *param.shape) if "velocity" in names else (int(param.ndim < 2),)
            for param, names in zip(adam.params, self.names, strict=True)
        ]
        self.order, sizes = sorted(range(len(kinds)), key=kinds.__getitem__), Counter[Shape]()
        for index in self.order:
            sizes[kinds[index]] += adam.params[index].data.size
        self.decayed = sizes.pop((0,), 0)
        self.adams_end = self.decayed + sizes.pop((1,), 0)
        self.stacks = {kind[1:]: size for kind, size in sizes.items()}  # Muon's, by their shape
        self.stopped = self.xp.zeros(1, bool)  # set, on the GPU, by a step that is not finite
        self._views: list[Array] = []

    @staticmethod
    def takes(optimizer: Optimizer) -> bool:
        """The kernels retrace our own Adam, so they cannot stand in for one that a user wrote."""
        weights = [param.data for param in optimizer.params]
        fits = type(optimizer) in (Adam, Muon) and floats(*weights)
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
        end = self.adams_end
        launch("adam_update", end, *arrays, end, self.decayed, *map(float, numbers))
        if self.stacks:
            factor = share * clip / self.xp.maximum(measures[1], clip) if clip else share
            self._step_muon(grad, factor)
        return measures

    def _step_muon(self, grad: Array, factor: Array) -> None:
        start = self.adams_end
        for shape, size in self.stacks.items():
            rows = (self.weight, grad, self.mean)
            weight, gradient, velocity = (x[start : start + size].reshape(-1, *shape) for x in rows)
            state = {"velocity": velocity}
            moved = self.adam._matrix_update(weight, factor * gradient, state)
            weight[...] = self.xp.where(self.stopped, weight, moved)
            velocity[...] = self.xp.where(self.stopped, velocity, state["velocity"])
            start += size

    def _arrays(self) -> list[Array]:
        """Each parameter's weight and state, as the model and the optimiser hold them."""
        pairs = zip(self.adam.params, self.adam.state, strict=True)
        return [x for param, state in pairs for x in (param.data, *state.values())]

    def _lay_end_to_end(self) -> None:
        adam, start = self.adam, 0
        size = sum(param.data.size for param in adam.params)
        buffers = [self.xp.zeros(size, np.float32) for _ in range(3)]
        for index in self.order:
            param, state = adam.params[index], adam.state[index]
            stretch = slice(start, start + param.data.size)
            weight, *views = (buffer[stretch].reshape(param.shape) for buffer in buffers)
            weight[...] = param.data
            param.data = weight
            for name, view in zip(self.names[index], views, strict=False):
                if name in state:
                    view[...] = state[name]
                state[name] = view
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
