"""The Transformer's ops, each with a backward pass derived by hand, and its function of tensors."""

import numpy as np

import engine as mt
from exercises.linear import MyLinear


def linear(x, weight, bias=None):
    return mt.apply(MyLinear, x, weight, bias)


from exercises.relu import MyReLU


def relu(x):
    return mt.apply(MyReLU, x)


from exercises.embedding import MyEmbedding


# if used
def embedding(table, ids):
    return mt.apply(MyEmbedding, table, ids=np.asarray(ids))


from exercises.positional_encoding import MyPositionalEncoding


def positional_encoding(x, start=0):
    return mt.apply(MyPositionalEncoding, x, start=start)


from exercises.attention import MyAttention


def attention(q, k, v, mask=None):
    return mt.apply(MyAttention, q, k, v, mask=mask)


from exercises.layer_norm import MyLayerNorm


# if used
def layer_norm(x, gain, bias, eps=1e-5):
    return mt.apply(MyLayerNorm, x, gain, bias, eps=eps)


from exercises.dropout import MyDropout


def dropout(x, p=0.5, training=True):
    if not training or p == 0:
        return x
    keep = (mt.rng.random(x.shape, np.float32) >= p) * x.data.dtype.type(1 / (1 - p))
    return mt.apply(MyDropout, x, keep=keep)


# if used
def residual_dropout(x, branch, p=0.5, training=True):
    return x + dropout(branch, p, training)


from exercises.softmax import MySoftmax


# if used
def softmax(x, axis=-1):
    return mt.apply(MySoftmax, x.swapaxes(axis, -1)).swapaxes(axis, -1)


from exercises.cross_entropy import MyCrossEntropy


def cross_entropy(logits, targets, ignore_index=None, label_smoothing=0.0, reduction="mean"):
    rows, targets = logits.reshape(-1, logits.shape[-1]), np.ravel(targets)
    options = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    total = mt.apply(MyCrossEntropy, rows, targets=targets, **options)
    return total * {"sum": 1, "mean": 1 / np.sum(targets != ignore_index)}[reduction]


# if used
class SplitHeads(mt.Op):
    def forward(self, x, *, heads):
        self.x_shape = x.shape
        return x.reshape(*x.shape[:-1], heads, -1).swapaxes(-2, -3)

    def backward(self, dy):
        return dy.swapaxes(-2, -3).reshape(self.x_shape)


# if used
class MergeHeads(mt.Op):
    def forward(self, x):
        self.heads = x.shape[-3]
        return x.swapaxes(-2, -3).reshape(*x.shape[:-3], x.shape[-2], -1)

    def backward(self, dy):
        return dy.reshape(*dy.shape[:-1], self.heads, -1).swapaxes(-2, -3)


# if used
class Concatenate(mt.Op):
    def forward(self, *parts, axis):
        self.axis, self.ends = axis, np.cumsum([part.shape[axis] for part in parts])
        return np.concatenate(parts, axis)

    def backward(self, dy):
        return np.split(dy, self.ends[:-1], self.axis)


# if used
def concatenate(parts, axis=0):
    return mt.apply(Concatenate, *parts, axis=axis)


# if used
def stack(tensors, axis=0):
    return concatenate([x.reshape(np.expand_dims(x.data, axis).shape) for x in tensors], axis)


# if used
class Where(mt.Op):
    def forward(self, a, b, *, condition):
        self.shapes, self.condition = (a.shape, b.shape), condition
        return np.where(condition, a, b)

    def backward(self, dy):
        shares = np.where(self.condition, dy, 0), np.where(self.condition, 0, dy)
        return list(map(mt.unbroadcast, shares, self.shapes))


# if used
def where(condition, a, b):
    return mt.apply(Where, a, b, condition=condition)


# if used
Linear = MyLinear
# if used
ReLU = MyReLU
# if used
Softmax = MySoftmax
# if used
Attention = MyAttention
# if used
Embedding = MyEmbedding
# if used
PositionalEncoding = MyPositionalEncoding
# if used
LayerNorm = MyLayerNorm
# if used
Dropout = MyDropout
# if used
CrossEntropy = MyCrossEntropy
