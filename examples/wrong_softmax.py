"""One line is wrong on purpose. The README shows `minitransformer gradcheck` finding it."""

import numpy as np

import minitransformer as mt


class MySoftmax(mt.Op):
    def forward(self, x):
        e = np.exp(x - x.max(axis=-1, keepdims=True))
        self.y = e / e.sum(axis=-1, keepdims=True)
        return self.y

    def backward(self, dy):
        return self.y * (dy - (dy * self.y).sum(axis=0, keepdims=True))
