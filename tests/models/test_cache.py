"""Whatever a user overrides, decoding gives the same logits with and without the cache."""

import warnings
from contextlib import ExitStack

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minitransformer as mt
from minitransformer import nn, ops
from minitransformer.autograd import Watcher, watch
from minitransformer.checking.catalogue import CATALOGUE, class_of
from minitransformer.models import DecoderLayer
from minitransformer.models.decoding import Decoding, can_use_cache
from minitransformer.nn import functional as F
from tests.helpers import SOURCE, random_model
from tests.models.variants import MIXED, SINGLE, random_variant

PARTS = sorted(set(map(class_of, CATALOGUE)), key=lambda part: (part.__module__, part.__name__))
CHANGES = {
    "nothing": lambda y, rows: y,
    "a scale": lambda y, rows: y * 0.9,
    "by position": lambda y, rows: y * (1 + 0.1 * rows[:, None] / (1 + rows[:, None])),
    "a running mean": lambda y, rows: (rows[:, None] >= rows) / (1 + rows[:, None]) @ y,
    "the whole length": lambda y, rows: y * (1 + 0.1 / len(rows)),
}


def changed(part, change, declares):
    method = "decode" if hasattr(part, "decode") else "forward"

    def run(self, *inputs, **options):
        y = getattr(part, method)(self, *inputs, **options)
        return CHANGES[change](y, np.arange(y.shape[-2])) if y.ndim > 2 else y

    return type(f"My{part.__name__}", (part,), {method: run, "supports_cache": declares})


def steps(model, cache):
    """The logits of a search whose beams are reordered, and whose sentences end one by one."""
    random, tokens = np.random.default_rng(0), np.ones((3, 1), int)
    decoding = Decoding(model, SOURCE, cache and can_use_cache(model))
    for kept in ([0, 1, 2], [0, 1, 2], [1, 2], [0, 1], [0]):
        yield decoding.step(tokens)
        parents = random.integers(0, tokens.shape[1], (len(kept), 2))
        decoding.select(np.array(kept), parents)
        tokens = random.integers(3, 11, parents.shape)


def assert_same_logits(model):
    for cached, plain in zip(steps(model, True), steps(model, False), strict=True):
        np.testing.assert_allclose(cached, plain, atol=1e-10, equal_nan=False)


def assert_same_logits_with(variant, replacements):
    with warnings.catch_warnings(), ExitStack() as blocks:
        warnings.simplefilter("ignore")  # some parts are never used
        for part, change in replacements.items():
            # A change that treats each position alone may say so, and then the cache does run.
            declares = change in ("nothing", "a scale") and issubclass(part, nn.Module)
            if part is not nn.MultiHeadAttention or "rotary" not in variant:
                blocks.enter_context(mt.override(part, changed(part, change, declares)))
        assert_same_logits(random_variant(variant))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.sampled_from(["norm=post", "norm=pre", *SINGLE, *MIXED]),
    st.dictionaries(st.sampled_from(PARTS), st.sampled_from(list(CHANGES)), min_size=1, max_size=4),
)
def test_random_overrides(variant, replacements):
    assert_same_logits_with(variant, replacements)


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__qualname__)
def test_each_part_when_it_depends_on_position(part):
    assert_same_logits_with("norm=pre", {part: "by position"})


class Distant(ops.Attention):
    """Subtracts 2 |i - j| from the scores."""

    def forward(self, q, k, v, *, mask=None):
        distance = abs(np.arange(q.shape[-2])[:, None] - np.arange(k.shape[-2]))
        mask = True if mask is None else mask
        scores = np.where(mask, q @ k.mT / q.shape[-1] ** 0.5 - 2 * distance, -np.inf)
        self.q, self.k, self.v, self.scale = q, k, v, q.shape[-1] ** -0.5
        self.weights = ops.Softmax().forward(scores)
        return self.weights @ v


def test_the_cache_would_have_been_wrong_for_such_a_part():
    model = random_model()
    with mt.override(ops.Attention, Distant), mt.no_grad():
        both = [Decoding(model, SOURCE, cache) for cache in (True, False)]
        for _ in range(2):
            cached, plain = (decoding.step(np.ones((3, 1), int)) for decoding in both)
        assert abs(cached - plain).max() > 0.01 and not can_use_cache(model)


def test_a_false_declaration_is_noticed():
    warns = pytest.warns(UserWarning, match="Rash has supports_cache = True, but")
    with mt.override(ops.Attention, type("Rash", (Distant,), {"supports_cache": True})), warns:
        assert_same_logits(random_model())


def test_a_part_that_opts_in_but_takes_no_cache_is_decoded_without():
    class Forgetful(nn.MultiHeadAttention):
        supports_cache = True

        def forward(self, x, context, mask=None):
            return super().forward(x, context, mask)

    with mt.override(nn.MultiHeadAttention, Forgetful), pytest.warns(UserWarning, match="'cache'"):
        assert_same_logits(random_model())


class Lengths(Watcher):
    def __init__(self):
        self.seen = set()

    def after_forward(self, op, inputs, options, output):
        if isinstance(op, ops.ReLU):
            self.seen.add(output.shape[1])


class OwnAttention(nn.MultiHeadAttention):
    supports_cache = True

    def forward(self, x, context, mask=None, cache=None):
        return super().forward(x, context, mask, cache) * 0.5


class Smoothing(nn.FeedForward):
    """Mixes each position with all before it, and keeps those in the cache."""

    supports_cache = True

    def forward(self, x, cache=None):
        (seen,) = cache.extended(self, x) if cache else (x,)
        means = np.tri(seen.shape[1]) / np.arange(1, seen.shape[1] + 1)[:, None]
        return super().forward(means[-x.shape[1] :] @ seen)


class OwnLayer(DecoderLayer):
    supports_cache = True

    def forward(self, x, memory, mask=None, memory_mask=None, cache=None):
        x = self.around_self(x, lambda h: self.self_attention(h, h, mask, cache))
        x = self.around_cross(x, lambda h: self.cross_attention(h, memory, memory_mask, cache))
        return self.around_feed_forward(x, lambda h: self.feed_forward(h, cache))


@pytest.mark.filterwarnings("error")
def test_parts_that_opt_in_see_only_the_newest_token():
    with (
        mt.override(nn.MultiHeadAttention, OwnAttention),
        mt.override(nn.FeedForward, Smoothing),
        mt.override(DecoderLayer, OwnLayer),
    ):
        model = random_model()
    assert_same_logits(model)
    cached = steps(model, cache=True)
    next(cached)
    with watch(lengths := Lengths()):
        list(cached)
    assert lengths.seen == {1}


def test_layers_that_share_their_weights_do_not_share_their_past():
    model = random_model()
    model.decoder[1] = model.decoder[0]
    assert can_use_cache(model)
    assert_same_logits(model)


def test_a_function_that_is_put_in_by_hand_counts_too():
    model = random_model()
    model.encoder[0].feed_forward = lambda x: x  # the encoder runs only once either way
    assert can_use_cache(model)
    model.decoder[0].feed_forward = lambda x: F.softmax(x, axis=1)
    assert not can_use_cache(model)
