"""Each worked example's inputs are read from its page, and all its other numbers recomputed."""

import re
from pathlib import Path

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn, ops
from minitransformer.nn import composed
from minitransformer.nn import functional as F
from minitransformer.nn.variants.attention import SignedAttention
from minitransformer.pretrained.settings import Settings
from minitransformer.pretrained.t5 import RelativeBias
from tests.derivations.pages import PAGES, Example, sections, worked_example


def leaves(*arrays):
    return [mt.Tensor(array, requires_grad=True) for array in arrays]


def check_gradients(page, y, dy, tensors):
    gradients = mt.grad(y, list(tensors.values()), dy, retain_graph=True)
    for name, gradient in zip(tensors, gradients, strict=True):
        page.check(name, gradient)


def test_linear_layer():
    with worked_example("linear.md", "a linear layer") as page:
        x, weight, bias = leaves(page["x"], page["W"], page["b"][0])
        y = F.linear(x, weight, bias)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dx": x, "dW": weight, "db": bias})


def test_broadcasting():
    with worked_example("linear.md", "broadcasting") as page:
        a, b = leaves(page["a"], page["b"])
        page.check("y", a * b)
        check_gradients(page, a * b, page["dy"], {"da": a, "db": b})


def test_relu_in_a_residual_connection():
    with worked_example("relu-dropout.md") as page:
        (x,) = leaves(page["x"])
        f = F.relu(x)
        y = mt.apply(ops.ResidualDropout, x, f, keep=page["m"])
        page.check("f", f)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"df": f, "dx": x})


def test_softmax():
    with worked_example("softmax.md") as page:
        op = ops.Softmax()
        y = op.forward(page["x"])
        page.check("e", y / y.max())
        page.check("y", y)
        page.check("c", (page["dy"] * y).sum())
        page.check("dx", op.backward(page["dy"]))
        page.check("J", np.vstack([op.backward(row[None]) for row in np.eye(3)]))


def test_attention():
    with worked_example("attention.md") as page:
        q, k, v = leaves(page["q"], page["k"], page["v"])
        mask = page["M"] == 1
        y = F.attention(q, k, v, mask)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dq": q, "dk": k, "dv": v})

        r = q @ k.T
        s = r / np.sqrt(q.shape[-1])
        w = F.softmax(s + np.where(mask, 0, -np.inf))
        page.check("s", s)
        page.check("w", w)
        check_gradients(page, w @ v, page["dy"], {"dw": w, "ds": s, "dr": r})


def test_multi_head_attention():
    with worked_example("multi-head.md") as page:
        layer = nn.MultiHeadAttention(2, 2).double()
        parts = {"q": layer.query, "k": layer.key, "v": layer.value, "o": layer.output}
        for name, part in parts.items():
            part.weight.data = page[f"W_{name}"]
        (x,) = leaves(page["x"])
        y = layer(x, x)
        page.check("y", y)
        weights = {f"dW_{name}": part.weight for name, part in parts.items()}
        check_gradients(page, y, page["dy"], {"dx": x, **weights})

        # The same again, one head at a time, for the numbers in between.
        q, k, v = layer.query(x), layer.key(x), layer.value(x)
        s = [q[:, [h]] @ k[:, [h]].T for h in range(2)]
        w = [F.softmax(scores) for scores in s]
        m = F.concatenate([w[h] @ v[:, [h]] for h in range(2)], axis=1)
        between = {"dw^0": w[0], "dw^1": w[1], "ds^0": s[0], "ds^1": s[1]}
        for name, value in {"q": q, "k": k, "v": v, "m": m}.items():
            page.check(name, value)
            between[f"d{name}"] = value
        check_gradients(page, layer.output(m), page["dy"], between)


def test_layer_norm():
    with worked_example("layer-norm.md") as page:
        x, gain, bias = leaves(page["x"], page["g"][0], page["b"][0])
        y = F.layer_norm(x, gain, bias, eps=0)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dx": x, "dg": gain, "db": bias})

        x_hat = F.layer_norm(x, np.ones(4), np.zeros(4), eps=0)
        (dx_hat,) = mt.grad(gain * x_hat + bias, [x_hat], page["dy"])
        page.check(r"\mu", x.data.mean())
        page.check(r"\mathrm{var}", x.data.var())
        page.check("r", 1 / x.data.std())
        page.check(r"\hat x", x_hat)
        page.check(r"d\hat x", dx_hat)
        page.check(r"\alpha", dx_hat.mean())
        page.check(r"\beta", (dx_hat * x_hat.data).mean())


def test_embedding_of_a_repeated_token():
    with worked_example("embedding.md", "a repeated token") as page:
        (table,) = leaves(page["E"])
        y = F.embedding(table, page["w"][0].astype(int))
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dE": table})


def test_tied_weights():
    with worked_example("embedding.md", "tied weights") as page:
        table, copy = leaves(page["E"], page["E"])
        h = F.embedding(table, page["w"][0].astype(int))
        page.check("h", h)
        page.check("z", F.linear(h, table))
        check_gradients(page, F.linear(h, table), page["dz"], {"dh": h, "dE": table})
        untied = {r"dE^{\text{out}}": copy, r"dE^{\text{target}}": table}
        check_gradients(page, F.linear(h, copy), page["dz"], untied)


def test_sinusoids_and_their_frequencies():
    with worked_example("positions.md", "sinusoids and their frequencies") as page:
        x, frequencies = leaves(page["x"], page[r"\omega"][0])
        page.check("P", F.sinusoidal_positions(*x.shape))
        for y in (F.positional_encoding(x), F.learned_frequencies(x, frequencies)):
            page.check("y", y)
            check_gradients(page, y, page["dy"], {"dx": x})
        check_gradients(page, y, page["dy"], {r"d\omega": frequencies})
        # At position 1 the angles are the frequencies, so their gradients are equal too.
        dangles = []
        for position, dy in enumerate(page["dy"]):
            (angles,) = leaves(position * frequencies.data)
            dangles += mt.grad(F.learned_frequencies(x[:1], angles, start=1), [angles], dy[None])
        page.check(r"d\theta", dangles)


def test_learned_table():
    with worked_example("positions.md", "a learned table") as page:
        dy = np.stack([page["dy_0"], page["dy_1"]])
        x, table = leaves(np.zeros_like(dy), np.zeros((3, 2)))
        check_gradients(page, F.learned_positions(x, table), dy, {"dP": table})


def rotation(angle):
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def test_shift():
    with worked_example("positions.md", "a shift") as page:
        table = F.sinusoidal_positions(4, 2)[:, :, None]
        page.check("R_2", rotation(2))
        page.check("P_1", table[1])
        page.check("P_3", table[3])
        page.check("P_3", page["R_2"] @ page["P_1"])


@pytest.mark.parametrize("k", [1, 7])
def test_one_rotation_shifts_every_position_and_dot_products_depend_on_distance(k):
    table, frequencies = F.sinusoidal_positions(50, 6), 10000.0 ** (-np.arange(3) / 3)
    for i, frequency in enumerate(frequencies):
        pair = table[:, 2 * i : 2 * i + 2]
        np.testing.assert_allclose(pair[:-k] @ rotation(k * frequency).T, pair[k:], atol=1e-12)
    np.testing.assert_allclose((table[:-k] * table[k:]).sum(1), np.cos(k * frequencies).sum())


def test_cross_entropy():
    with worked_example("cross-entropy.md", "smoothing and padding") as page:
        (z,) = leaves(page["z"])
        y = F.cross_entropy(z, page["t"][0].astype(int), -100, page[r"\epsilon"].item(), "sum")
        p = F.softmax(z[0]).data
        page.check("y", y)
        page.check("p", p)
        page.check(r"\ln p", np.log(p))
        check_gradients(page, y, None, {"dz": z})
        page.check("a", p - page["dz"][0])


def test_cross_entropy_with_the_output_layer():
    with worked_example("cross-entropy.md", "with the output layer") as page:
        x, weight = leaves(page["x"], page["W"])
        targets, smoothing = page["t"][0].astype(int), page[r"\epsilon"].item()
        y = F.linear_cross_entropy(x, weight, targets, smoothing)
        page.check("y", y)
        check_gradients(page, y, None, {"dx": x, "dW": weight})

        z = F.linear(x, weight)
        (dz,) = mt.grad(F.cross_entropy(z, targets, label_smoothing=smoothing), [z])
        page.check("z", z)
        page.check("U", weight.sum(axis=0))
        page.check("u", (dz + smoothing / len(weight)) * np.exp(z.data - z.data.max()).sum())


def test_additive_scores():
    with worked_example("additive-attention.md", "the scores") as page:
        q, k, w = leaves(page["q"], page["k"], page["w"][0])
        s = mt.apply(ops.AdditiveScores, q, k, w)
        page.check("g", s.node.op.g[0])
        page.check("s", s)
        page.check("e", page["ds"].T * (1 - s.node.op.g[0] ** 2))
        check_gradients(page, s, page["ds"], {"dq": q, "dk": k, "dw": w})


def test_sigmoid_weights():
    with worked_example("additive-attention.md", "sigmoid weights") as page:
        s, b = leaves(page["s"], page["b"])
        p = mt.apply(ops.Sigmoid, s + b)
        page.check("p", p)
        check_gradients(page, p, page["dp"], {"ds": s, "db": b})


def test_signed_attention():
    with worked_example("signed-attention.md") as page:
        layer = SignedAttention(2, 1, 2).double()
        layer.query.weight.data = layer.output.weight.data = np.eye(2)
        layer.factor.data = page[r"\lambda"][0]
        q, k, v = leaves(page["q"], page["k"], page["v"])
        with F.record_attention() as recorded:
            y = layer.attend(q, k[None], v[None])
        page.check("p", F.softmax(page["q"][:, 0] * page["k"][:, 0]))
        page.check("r", F.softmax(page["q"][:, 1] * page["k"][:, 1]))
        page.check("w", recorded[0][0])
        page.check("y", y)
        page.check("dw", mt.grad(y, recorded, page["dy"], retain_graph=True)[0][0])
        wanted = {"dq": q, "dk": k, "dv": v, r"d\lambda": layer.factor}
        check_gradients(page, y, page["dy"], wanted)


def test_rotary():
    with worked_example("rotary.md") as page:
        op = ops.Rotary()
        page.check("y", op.forward(page["x"]))
        page.check("dx", op.backward(page["dy"]))


def test_gru():
    with worked_example("gru.md") as page:
        x, h0, weight = leaves(page["x"], page["h_0"], page["W"])
        y = mt.apply(ops.GRU, x[None], h0, weight)[0]
        u = np.vstack([h0.data, y.data[:-1]]) @ weight.data.T
        page.check("u", u)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dx": x, "dh_0": h0, "dW": weight})
        r = 1 / (1 + np.exp(-x.data[:, :1] - u[:, :1]))
        page.check("du", page["dx"] * np.hstack([np.ones((2, 2)), r]))


def test_gated_convolution():
    with worked_example("convolution.md") as page:
        op = ops.GatedConvolution()
        page.check("y", op.forward(page["x"], page["W"], page["b"][0], padding=(1, 0)))
        for name, gradient in zip(("dx", "dW", "db"), op.backward(page["dy"]), strict=True):
            page.check(name, gradient)
        (c,) = leaves(op.c)
        u = F.linear(c, page["W"], page["b"][0])
        page.check("c", c)
        page.check("u", u)
        y = u[:, :1] * mt.apply(ops.Sigmoid, u[:, 1:])
        check_gradients(page, y, page["dy"], {"du": u, "dc": c})


def test_activations():
    with worked_example("activations.md", "SiLU") as page:
        op = ops.SiLU()
        page.check("y", op.forward(page["x"]))
        page.check("g", op.gate)
        page.check("dx", op.backward(page["dy"]))
    with worked_example("activations.md", "GELU") as page:
        op = ops.GELU()
        page.check("y", op.forward(page["x"]))
        page.check("g", op.gate)
        page.check("dx", op.backward(page["dy"]))


def test_log_softmax():
    with worked_example("log-softmax.md") as page:
        op = ops.LogSoftmax()
        y = op.forward(page["x"])
        page.check("y", y)
        page.check("p", np.exp(y))
        page.check("dx", op.backward(page["dy"]))


def test_rms_norm():
    with worked_example("rms-norm.md") as page:
        x, gain = leaves(page["x"], page["g"][0])
        y = F.rms_norm(x, gain, eps=0)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dx": x, "dg": gain})

        op, dx_hat = y.node.op, page["dy"] * gain.data
        page.check("m", op.inverse_rms**-2)
        page.check("r", op.inverse_rms)
        page.check(r"\hat x", op.x_hat)
        page.check(r"d\hat x", dx_hat)
        page.check(r"\beta", (dx_hat * op.x_hat).mean())


def test_swiglu():
    with worked_example("swiglu.md") as page:
        a, b = leaves(page["a"], page["b"])
        y = mt.apply(ops.SwiGLU, a, b)
        page.check("s", y.node.op.s)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"da": a, "db": b})


def test_repeated_heads():
    with worked_example("grouped-attention.md") as page:
        op = ops.RepeatHeads()
        page.check("y", op.forward(page["x"][:, None], times=2)[:, 0])
        page.check("dx", op.backward(page["dy"][:, None])[:, 0])


def buckets_of(count, length, both_ways):
    """The bucket (T, S) of each pair, read from a table that holds each bucket's own number."""
    settings = Settings({"num_heads": 1, "relative_attention_num_buckets": count})
    layer = RelativeBias(settings, both_ways)
    layer.table.weight.data = np.arange(float(count))[:, None]
    return layer(length, length).data[0].astype(int)


@pytest.mark.parametrize("widened", [False, True])
def test_relative_bias(widened):
    with worked_example("relative-bias.md") as page:
        q, k, v, table = leaves(page["q"], page["k"], page["v"], page["E"][0])
        u = buckets_of(4, 2, both_ways=True)
        b = table[u]
        y = (composed.biased_attention if widened else F.biased_attention)(q, k, v, b)
        page.check("u", u)
        page.check("b", b)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dq": q, "dk": k, "dv": v, "db": b, "dE": table})

        s = q @ k.T / np.sqrt(q.shape[-1]) + b
        w = F.softmax(s)
        page.check("s", s)
        page.check("w", w)
        check_gradients(page, w @ v, page["dy"], {"dw": w, "db": s})


def test_a_decoder_has_one_bucket_for_each_distance_to_15_and_one_for_all_from_113():
    by_distance = buckets_of(32, 200, both_ways=False)[:, 0]
    assert by_distance[:17].tolist() == list(range(17))
    assert np.flatnonzero(by_distance == 31).tolist() == list(range(113, 200))


def test_lora():
    with worked_example("lora.md") as page:
        x, down, up = leaves(page["x"], page["A"], page["B"])
        weight, scale = page["W"], page["s"].item()
        y = mt.apply(ops.LoRA, x, down, up, weight=weight, scale=scale)
        page.check("h", y.node.op.h)
        page.check("y", y)
        check_gradients(page, y, page["dy"], {"dx": x, "dA": down, "dB": up})
        page.check("dh", page["dy"] @ up.data)
        page.check("W'", weight + scale * up.data @ down.data)
        page.check("y", F.linear(x, page["W'"]))


def test_every_worked_example_is_recomputed_here():
    source = Path(__file__).read_text(encoding="utf-8")
    tested = set(re.findall(r'worked_example\("(.+?)"(?:, "(.+?)")?\)', source))
    headings = [(page, title) for page in PAGES for title in sections(page) if "Worked" in title]
    assert {(page, title.partition(": ")[2]) for page, title in headings} == tested


@pytest.mark.parametrize("item", ["y = 0.3333", r"y \approx 0.3334"])
def test_a_wrong_number_on_a_page_is_noticed(item):
    with pytest.raises(AssertionError):
        Example(f"$$\n{item}\n$$").check("y", 1 / 3)
