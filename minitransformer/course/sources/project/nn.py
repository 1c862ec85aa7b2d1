"""Modules: the layers that own parameters."""

import numpy as np

import engine as mt
import ops as F


class Parameter(mt.Tensor):
    """A tensor that training changes."""


from exercises.module import MyModule


class Module(MyModule):
    def eval(self):
        return self.train(False)

    # if used
    def zero_grad(self):
        for parameter in self.parameters():
            parameter.grad = None


from exercises.initial_values import initial_values


def new_parameter(kind, *shape):
    return Parameter(np.asarray(initial_values(kind, shape, mt.rng), np.float32))


class Linear(Module):
    def __init__(self, in_features, out_features, bias=True):
        self.weight = new_parameter("weight", out_features, in_features)
        self.bias = new_parameter("bias", out_features) if bias else None

    def forward(self, x):
        return F.linear(x, self.weight, self.bias)


class Embedding(Module):
    def __init__(self, vocab_size, width):
        self.weight = new_parameter("embedding", vocab_size, width)

    def forward(self, ids):
        return mt.apply(F.MyEmbedding, self.weight, ids=np.asarray(ids))


class LayerNorm(Module):
    def __init__(self, width):
        self.gain, self.bias = new_parameter("gain", width), new_parameter("bias", width)

    def forward(self, x):
        return mt.apply(F.MyLayerNorm, x, self.gain, self.bias, eps=1e-5)


# if used
class ReLU(Module):
    def forward(self, x):
        return F.relu(x)


# if used
class Dropout(Module):
    def __init__(self, p=0.5):
        self.p = p

    def forward(self, x):
        return F.dropout(x, self.p, self.training)


# if used
class Sequential(Module):
    def __init__(self, *layers):
        self.layers = list(layers)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


from exercises.multi_head_attention import MyMultiHeadAttention
from exercises.feed_forward import MyFeedForward
from exercises.residual import MyResidual

MultiHeadAttention, FeedForward, Residual = MyMultiHeadAttention, MyFeedForward, MyResidual
