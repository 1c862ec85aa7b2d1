"""The settings of every variant, for the tests that hold of them all."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.config_rules import ARCHITECTURES
from minitransformer.models import build_model

SINGLE = [
    "architecture=recurrent",
    "architecture=convolutional",
    "attention=dot",
    "attention=additive",
    "attention=additive attention_weights=sigmoid",
    "attention=signed",
    "positions=learned",
    "positions=rotary",
]
MIXED = [
    "positions=none",
    "architecture=recurrent attention_weights=sigmoid encoder_layers=1 decoder_layers=3",
    "architecture=convolutional norm=pre positions=learned attention=signed block_heads=1,3",
    "attention=signed positions=rotary head_width=8 block_heads=1,2,3,1,2,3",
    "attention=dot positions=rotary norm=pre",
    "attention=additive attention_weights=sigmoid head_width=5 block_heads=3,2,1,3,2,1",
]
every_variant = pytest.mark.parametrize("variant", SINGLE + MIXED)


def settings_of(variant, **defaults):
    """The variant's settings, on top of those `defaults` that its architecture uses."""
    settings = dict(pair.split("=") for pair in variant.split())
    unused = ARCHITECTURES[settings.get("architecture", "transformer")].unused
    return {key: value for key, value in defaults.items() if key not in unused} | settings


def random_variant(variant):
    """In float64, with no parameter left at a special value such as 0 or 1."""
    sizes = dict(vocab_size=11, width=12, heads=3, feed_forward=20, dropout=0.0)
    settings = settings_of(variant, encoder_layers=2, decoder_layers=2, **sizes)
    with mt.seeded(0):
        model = build_model(mt.Config().with_settings(settings)).double()
    random = np.random.default_rng(0)
    for parameter in model.parameters():
        parameter.data += 0.2 * random.standard_normal(parameter.shape)
    return model
