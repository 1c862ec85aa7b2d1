"""What people write in a loop of their own: updates in place, comparisons, NumPy's functions."""

import copy
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import minitransformer as mt
from minitransformer import nn, ops
from minitransformer.nn import functional as F
from tests.ops.cases import assert_differentiates

pytestmark = pytest.mark.filterwarnings("error")


def leaf(*values):
    return mt.Tensor(np.array(values, np.float32), requires_grad=True)


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda a, b: np.dot(a, b), "a @ b"),
        (lambda a, b: np.where([True, False], a, b), "F.where"),
        (lambda a, b: np.concatenate([a, b]), "F.concatenate"),
        (lambda a, b: np.stack(arrays=(a, b)), "F.stack"),
        (lambda a, b: np.reshape(a, (2, 1)), r"own \.reshape"),
        (lambda a, b: np.linalg.norm(a), "own ops"),
        (lambda a, b: mt.Tensor([a, b]).data, "F.stack"),
        (lambda a, b: (mt.Tensor([1.0, 1.0]) * [a[0], b[1]]).data, "F.stack"),
    ],
)
def test_cutting_the_graph_gives_the_value_and_a_warning_at_the_line(call, advice):
    a, b = leaf(1, 2), leaf(3, 4)
    with pytest.warns(UserWarning, match=f"cuts the graph.*{advice}") as caught:
        found = call(a, b)
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, call.__code__.co_firstlineno)]
    np.testing.assert_array_equal(found, call(a.data, b.data))
    np.testing.assert_array_equal(found, call(a.detach(), b.detach()))
    with mt.no_grad():
        np.testing.assert_array_equal(found, call(a, b))


def test_looking_at_values_is_quiet():
    x = leaf(1, 2) * 2
    assert np.allclose(x, [2, 4]) and np.argmax(x) == 1 and np.shape(x) == (2,)
    assert np.asarray(x).tolist() == [2, 4] and not np.zeros_like(x).any()
    np.testing.assert_allclose(x, [2, 4])
    axes = Figure().subplots()
    axes.plot(x), axes.hist(x), axes.scatter(x, x), axes.imshow(x[None])
    assert np.swapaxes(x[None], 0, 1).requires_grad  # NumPy calls our method


def test_an_update_under_no_grad_moves_the_weight_and_spares_an_old_graph():
    p, frozen = leaf(1, 2), nn.Parameter([4.0], requires_grad=False)
    y = (p * p).sum()
    y.backward(retain_graph=True)
    with mt.no_grad():
        for each in [p]:
            each -= 0.25 * each.grad
            each *= 4
            each += mt.Tensor([1.0, 1.0])
        for each in [frozen]:
            each /= 2
    assert p.data.tolist() == [3, 5] and p.dtype == np.float32 and frozen.item() == 2
    assert mt.grad(y, [p])[0].tolist() == [2, 4]


def test_an_update_outside_no_grad_makes_a_new_tensor_and_warns():
    p = q = leaf(1)
    p.grad = np.ones(1)
    with pytest.warns(UserWarning, match="inside `with mt.no_grad"):
        q -= p.grad
    assert (p.item(), q.item()) == (1, 0)


@pytest.mark.parametrize("mode", [mt.no_grad, lambda: pytest.warns(UserWarning, match="no_grad")])
def test_a_weight_that_is_updated_through_its_module_stays_a_parameter(mode):
    layer = nn.LayerNorm(2)
    gain = layer.gain
    with mode():
        layer.gain -= 0.5
    assert layer.gain is gain and layer.state_dict()["gain"].tolist() == [0.5, 0.5]


def test_a_plain_tensor_in_the_place_of_a_parameter_warns():
    layer = nn.LayerNorm(2)
    with pytest.warns(UserWarning, match="LayerNorm.gain is no longer a parameter"):
        layer.gain = layer.gain - 0.5


def test_a_tensor_that_is_assigned_to_data_gives_its_array():
    p = leaf(1, 2)
    p.data = p - 1
    assert type(p.data) is np.ndarray and p.data.tolist() == [0, 1]


def test_adding_to_another_name_of_a_weight_in_a_forward_pass_never_moves_it():
    class Shift(nn.LayerNorm):
        def forward(self, x):
            h = self.gain
            h += x
            return h

    def residual(x):
        h = x
        h += x.tanh()
        return h * x

    layer = Shift(2)
    with mt.no_grad():
        assert layer(np.ones(2)).data.tolist() == [2, 2]
        assert mt.gradcheck(residual, np.array([0.5, 2.0]))
    assert layer.gain.data.tolist() == [1, 1]


def test_comparisons_go_entry_by_entry():
    x, y = leaf(0, 2, -1), leaf(0, 2, 5)
    assert x[x != 0].data.tolist() == [2, -1] and (x > 0).tolist() == [False, True, False]
    assert (np.zeros(3) >= x).tolist() == (x <= 0).tolist() == [True, False, True]
    assert np.mean(x == y) == np.mean(x == y.data) == np.mean(x == [0, 2, 5]) == 2 / 3
    assert (x < y).tolist() == (x != y).tolist() == (~(x == y)).tolist() == [False, False, True]
    assert (x == y).any() and not (x == y).all() and (x == y)[0]
    assert f"{x.mean():.2f}" == "0.33" and f"{x}" == str(x)


def test_tensors_are_still_found_in_lists_and_dicts_by_identity():
    a, same, longer, one = leaf(1, 2), leaf(1, 2), leaf(1, 2, 3), leaf(1)
    assert a in [longer, same, None, a] and a not in [longer, same, "a"] and one not in [leaf(2)]
    assert [longer, same, a].index(a) == 2 and {a: 1, same: 2}[same] == 2
    for twin in (copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
        assert (twin == a).all() and twin not in [a]


@pytest.mark.parametrize("mask", [[0, 1, 0], np.array([0, 1, 0]), np.array([0.0, 1.0, 0.0])])
def test_a_mask_of_ones_and_zeros_fills_as_a_boolean_one_does(mask):
    x = leaf(1, 2, 3)
    for y in (mt.apply(ops.MaskedFill, x, mask=mask, value=9), x.masked_fill(mask, 9)):
        assert y.data.tolist() == [1, 9, 3] and mt.grad(y.sum(), [x])[0].tolist() == [1, 0, 1]


CHOICE = np.array([True, False, True])


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (lambda a, b: (a * a).sqrt() + abs(b) * a.abs(), lambda a, b: abs(a) + abs(b * a)),
        (lambda a, b: F.where(CHOICE, a, b), lambda a, b: np.where(CHOICE, a, b)),
        (lambda a, b: a.masked_fill(CHOICE, b[0]), lambda a, b: np.where(CHOICE, b[0], a)),
        (lambda a, b: F.where(a > 0, 2.0, b), lambda a, b: np.where(a > 0, 2.0, b)),
        (lambda a, b: F.stack([a[0], b, b], -1), lambda a, b: np.stack([a[0], b, b], -1)),
        (lambda a, b: F.stack([a, a * b], axis=1), lambda a, b: np.stack([a, a * b], 1)),
        (lambda a, b: F.stack([a.sum(), b.sum()]), lambda a, b: np.stack([a.sum(), b.sum()])),
        (lambda a, b: F.concatenate(tensors=[a[0], b]), lambda a, b: np.concatenate([a[0], b])),
    ],
)
def test_familiar_functions_match_numpy_and_finite_differences(ours, numpys):
    random = np.random.default_rng(0)
    assert_differentiates(ours, numpys, [random.normal(size=(2, 3)), random.normal(size=3)])


def test_where_ignores_what_it_does_not_choose():
    assert F.where([True, False], leaf(1, np.nan), -np.inf).data.tolist() == [1, -np.inf]


def test_numpy_and_argmax_give_arrays():
    x = mt.Tensor([[1.0, 3.0], [4.0, 2.0]], requires_grad=True)
    x.numpy()[:] = 0
    assert x.argmax(axis=-1).tolist() == [1, 0] and x.argmax() == 2


@pytest.mark.parametrize(
    ("call", "ours"),
    [
        (lambda x: x.view(2, 1), "x.reshape"),
        (lambda x: x.sum(dim=0, keepdim=True), "axis= for dim= and keepdims= for keepdim="),
        *((lambda x, f=f: getattr(x, f)(dim=0), "axis=") for f in ("mean", "max", "argmax")),
        *((lambda x, f=f: f(x, dim=0), "axis=") for f in (F.softmax, F.log_softmax)),
        *((lambda x, f=f: f([x], dim=0), "axis=") for f in (F.concatenate, F.stack)),
    ],
)
def test_pytorchs_spelling_gets_ours(call, ours):
    with pytest.raises(mt.InputError, match=ours):
        call(leaf(1, 2))
    assert not hasattr(leaf(1), "view")


def test_a_loop_that_marks_its_weight_again_needs_no_zeroing():
    w = leaf(0)
    for _ in range(60):
        ((w - 3) ** 2).sum().backward()
        with mt.no_grad():
            w -= 0.1 * w.grad
        w.requires_grad = True
    assert w.item() == pytest.approx(3, abs=1e-4)


def test_a_models_own_methods_move_no_weight_and_do_not_warn():
    class Model(nn.LayerNorm):
        def embed(self, x):
            h = self.gain
            h += x
            return h

    model = Model(2)
    model.embed(1).sum().backward()
    with mt.no_grad():
        model.embed(1)
    assert model.embed(1).data.tolist() == [2, 2]


def test_a_parameter_that_is_scaled_outside_no_grad_or_replaced_by_an_array_warns():
    layer = nn.LayerNorm(2)
    with pytest.warns(UserWarning, match="inside `with mt.no_grad"):
        for p in layer.parameters():
            p *= p
    with pytest.warns(UserWarning, match="no longer a parameter"):
        layer.gain = layer.gain.data - 1


def test_a_number_is_compared_in_the_tensors_type_and_two_scalars_warn():
    x = leaf(0.1)
    assert all((x == other).all() for other in (0.1, [0.1], np.float64(0.1)))
    with pytest.warns(UserWarning, match="Compare their .item"):
        assert not (x == leaf(0.1))  # noqa: SIM201
