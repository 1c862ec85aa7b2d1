"""Optimisers, clipping and schedules."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn, optim
from tests.ops.cases import assert_close

SHAPES = [(3, 4), (4,), ()]
WITH_STATE = [(optim.SGD, {"momentum": 0.9}), (optim.Adam, {}), (optim.Muon, {})]


def arrays(seed):
    rng = np.random.default_rng(seed)
    return [np.asarray(rng.normal(size=shape)) for shape in SHAPES]


def parameters(dtype=np.float64):
    return [nn.Parameter(array.astype(dtype)) for array in arrays(0)]


def take_steps(optimizer, steps):
    for step in steps:
        for param, gradient in zip(optimizer.params, arrays(step), strict=True):
            param.grad = gradient.astype(param.dtype)
        optimizer.step()
    return [param.data for param in optimizer.params]


def import_torch():
    return pytest.importorskip("torch", reason="PyTorch, the reference here, is not installed")


@pytest.mark.parametrize(
    "ours, theirs, options",
    [
        (optim.SGD, "SGD", {}),
        (optim.SGD, "SGD", {"momentum": 0.9}),
        (optim.SGD, "SGD", {"weight_decay": 0.1}),
        (optim.Adam, "Adam", {}),
        (optim.Adam, "Adam", {"betas": (0.8, 0.98), "eps": 0.1}),
        (optim.Adam, "AdamW", {"weight_decay": 0.1}),
    ],
)
def test_steps_match_pytorch(ours, theirs, options):
    torch = import_torch()
    weights = [torch.tensor(array, requires_grad=True) for array in arrays(0)]
    groups = [{"params": weights[:1]}, {"params": weights[1:], "weight_decay": 0}]
    reference = getattr(torch.optim, theirs)(groups, lr=0.1, **options)
    optimizer = ours(parameters(), lr=0.1, **options)
    for step in range(1, 21):
        optimizer.lr = groups[0]["lr"] = groups[1]["lr"] = 0.1 / step
        for weight, gradient in zip(weights, arrays(step), strict=True):
            weight.grad = torch.tensor(gradient)
        reference.step()
        for actual, wanted in zip(take_steps(optimizer, [step]), weights, strict=True):
            assert_close(actual, wanted.detach().numpy(), 1e-12)


@pytest.mark.parametrize("size", [1e-3, 1e3])
def test_adam_moves_by_lr_under_a_steady_gradient_of_any_size(size):
    x = nn.Parameter([0.0, 0.0])
    optimizer, x.grad = optim.Adam([x], lr=0.1, eps=1e-15), np.array([size, -size])
    for step in (1, 2, 3):
        optimizer.step()
        assert_close(x.data, [-0.1 * step, 0.1 * step])


def test_tied_parameter_is_stepped_once():
    weight = nn.Parameter(1.0)
    optimizer = optim.SGD([weight, weight], lr=0.1)
    (weight + weight).backward()
    optimizer.step()
    assert weight.item() == 0.8


def test_parameter_without_a_gradient_is_left_alone():
    optimizer = optim.Adam(parameters(), weight_decay=0.1)
    before = take_steps(optimizer, [1])
    optimizer.zero_grad()
    optimizer.step()
    np.testing.assert_equal([param.data for param in optimizer.params], before)


def test_step_does_not_spoil_a_graph_that_saved_the_old_weights():
    x = nn.Parameter([4.0])
    y = x * x
    y.backward(retain_graph=True)
    optim.Adam([x], lr=1).step()
    assert mt.grad(y, [x])[0].tolist() == x.grad.tolist() == [8]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind, options", WITH_STATE)
def test_saved_state_resumes_bit_for_bit(kind, options, dtype):
    first = kind(parameters(dtype), lr=0.1, **options)
    copies = [nn.Parameter(weight) for weight in take_steps(first, [1, 2, 3])]
    state = first.state_dict()
    wanted = take_steps(first, [4, 5])
    for _ in range(2):  # neither saving nor loading shares an array
        resumed = kind(map(nn.Parameter, copies), lr=0.1, **options)
        resumed.load_state_dict(state)
        np.testing.assert_equal(take_steps(resumed, [4, 5]), wanted)
    del state["steps"]
    assert {array.dtype for array in [*wanted, *state.values()]} == {np.dtype(dtype)}


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: optim.SGD([], lr=0.1), "model.parameters"),
        (lambda: optim.Adam(nn.Linear(1, 1).named_parameters()), "model.parameters"),
        (lambda: optim.Adam(nn.Linear(1, 1)), "model.parameters"),
        (lambda: optim.Adam(nn.Parameter([1.0, 2.0])), "model.parameters"),
        (lambda: optim.Adam([np.ones(2)]), "model.parameters"),
        (lambda: optim.SGD(parameters(), lr=-1), "lr .*-1"),
        (lambda: optim.SGD(parameters(), lr=float("nan")), "lr .*nan"),
        (lambda: optim.SGD(parameters(), lr=1, momentum=-1), "momentum .*-1"),
        (lambda: optim.SGD(parameters(), lr=1, weight_decay=-1), "weight_decay .*-1"),
        (lambda: optim.Adam(parameters(), betas=(0.9, 1)), "betas"),
        (lambda: optim.Adam(parameters(), eps=-1), "eps .*-1"),
        (lambda: optim.clip_grad_norm_(parameters(), 0), "max_norm .*0"),
    ],
)
def test_error_names_the_fault(mistake, message):
    with pytest.raises(mt.InputError, match=message):
        mistake()


@pytest.mark.parametrize("max_norm, factor", [(1, 0.2), (5, 1), (100, 1)])
def test_clipping_shrinks_all_gradients_by_one_factor(max_norm, factor):
    a, b, unused = nn.Parameter([[1.0, 1.0]]), nn.Parameter(1.0), nn.Parameter(1.0)
    for _ in range(2):  # an accumulated gradient of a scalar must be reached too
        ((a * [1.5, 0]).sum() + 2 * b).backward()
    assert optim.clip_grad_norm_([a, b, a, unused], max_norm) == 5
    assert_close(a.grad, [[3 * factor, 0]])
    assert_close(b.grad, 4 * factor)


def test_clipping_zero_or_no_gradients_is_harmless():
    x = nn.Parameter(np.ones(2, np.float32))
    assert optim.clip_grad_norm_([x], 1) == 0
    x.grad = np.zeros(2, np.float32)
    assert optim.clip_grad_norm_([x], 1) == 0
    assert x.grad.tolist() == [0, 0] and x.grad.dtype == np.float32


def test_paper_schedule_is_the_papers_formula():
    rates = [optim.paper_schedule(step, 64, 100) for step in range(1, 500)]
    assert_close([rates[0], rates[99], max(rates)], [1.25e-4, 0.0125, 0.0125], 1e-14)
    assert_close(rates, [64**-0.5 * min(n**-0.5, n * 100**-1.5) for n in range(1, 500)], 1e-14)
    assert optim.paper_schedule(400, 64, 100, peak=2) == 1


def test_schedules_without_warm_up_start_at_the_peak():
    assert [optim.paper_schedule(step, 64, 0) for step in (1, 4)] == [0.125, 0.0625]
    assert [optim.linear_schedule(step, 4, 0, 4) for step in (1, 2, 3, 4)] == [4, 3, 2, 1]


def test_linear_schedule_wastes_no_step_and_never_goes_below_zero():
    rates = [optim.linear_schedule(step, 5, 2, 4) for step in range(1, 8)]
    assert rates == [2, 4, 3, 2, 1, 0, 0]
    assert optim.linear_schedule(1, 1, 1, 4) == 4
