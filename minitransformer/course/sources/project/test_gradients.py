"""Check the gradient of the whole model by finite differences: python test_gradients.py"""

import numpy as np

import engine as mt
from data import PAD, epoch
from models import Config, MyTransformer
from ops import cross_entropy
from exercises.finite_differences import finite_differences


def test_gradients():
    sizes = dict(vocab_size=7, width=4, heads=2, feed_forward=6, encoder_layers=1, decoder_layers=1)
    model, rng = MyTransformer(Config(**sizes, dropout=0.1)), np.random.default_rng(0)
    for parameter in model.parameters():  # float64, and no gain of 1 to hide a mistake
        parameter.data = rng.normal(0, 0.5, parameter.shape)
    ((source, read, wanted),) = epoch([[[3, 4, 5, 2], [6, 2]], [[6, 2], [4, 4, 3, 2]]], 100, rng)

    def loss(parameter, values):
        parameter.data, mt.rng = values, np.random.default_rng(0)  # the same dropout each time
        return cross_entropy(model(source, read), wanted, PAD, label_smoothing=0.1)

    loss(model.embedding.weight, model.embedding.weight.data).backward()
    for name, parameter in model.named_parameters():
        values = parameter.data
        slopes = finite_differences(lambda x, p=parameter: loss(p, x).item(), values.copy(), 1e-6)
        parameter.data = values
        np.testing.assert_allclose(parameter.grad, slopes, rtol=1e-4, atol=1e-7, err_msg=name)
    print("The gradient of every parameter agrees with finite differences.")


if __name__ == "__main__":
    test_gradients()
