"""Clipping, groups, schedules and saved state, as a loop of the user's own meets them."""

import math

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn, optim

pytestmark = pytest.mark.filterwarnings("error")


def with_gradient(*gradient, dtype=float):
    p = nn.Parameter(np.zeros(len(gradient), dtype))
    p.grad = np.array(gradient, dtype)
    return p


def stepped(module, kind=optim.Adam, **settings):
    optimizer = kind(module.parameters(), lr=0.1, **settings)
    for p in module.parameters():
        p.grad = np.ones_like(p.data)
    optimizer.step()
    return optimizer


def test_one_tensor_is_clipped():
    p = with_gradient(3, 4)
    assert optim.clip_grad_norm_(p, 1.0) == 5 and p.grad.tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(("gradient", "limit"), [([3, 4], math.inf), ([math.inf, 4], 1.0)])
def test_an_infinity_leaves_the_gradient_alone(gradient, limit):
    p = with_gradient(*gradient)
    assert optim.clip_grad_norm_([p], limit) == math.hypot(*gradient)
    assert p.grad.tolist() == gradient


def test_a_gradient_whose_square_overflows_is_clipped():
    p = with_gradient(3e30, 4e30, dtype=np.float32)
    with np.errstate(over="ignore"):
        optim.clip_grad_norm_(p, 1.0)
    assert p.grad.tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize("kind", [optim.Adam, type("Mine", (optim.Adam,), {})])
def test_a_weight_that_starts_late_takes_steps_of_the_rate_also_after_a_reload(kind):
    early, late = with_gradient(1), nn.Parameter([0.0])
    optimizer = kind([early, late], lr=0.1)
    for _ in range(1000):
        optimizer.step()
    late.grad = np.ones(1)
    for count in range(1, 20):
        saved, optimizer = optimizer.state_dict(), kind([early, late], lr=0.1)
        optimizer.load_state_dict(saved)
        optimizer.step()
        assert late.item() == pytest.approx(-0.1 * count) and optimizer.steps == 1000 + count


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        (stepped(nn.Linear(3, 2)), r"0.mean has shape \(2, 3\) instead of \(2, 2\)"),
        (stepped(nn.FeedForward(2, 2)), "2.mean has no place"),
        (stepped(nn.Linear(2, 2), optim.SGD, momentum=0.9), "0.velocity has no place"),
        (nn.Linear(2, 2), "steps is not"),
    ],
)
def test_another_models_state_is_refused_and_changes_nothing(other, fault):
    optimizer = stepped(nn.Linear(2, 2))
    before = optimizer.state_dict()
    with pytest.raises(mt.InputError, match=fault):
        optimizer.load_state_dict(other.state_dict())
    np.testing.assert_equal(optimizer.state_dict(), before)


def test_a_state_that_only_may_be_another_models_warns():
    state = stepped(nn.Linear(2, 2)).state_dict()
    with pytest.warns(UserWarning, match="nothing for parameter 2"):
        stepped(nn.FeedForward(2, 2)).load_state_dict(state)
    with pytest.warns(UserWarning, match="state of parameter . has another shape"):
        stepped(nn.Linear(3, 2), type("Mine", (optim.Adam,), {})).load_state_dict(state)


def test_groups_have_their_own_settings_and_else_the_optimisers():
    a, b = with_gradient(1), with_gradient(1)
    optimizer = optim.SGD([{"params": [a], "lr": 0.5, "momentum": 1.0}, {"params": b}], lr=0.1)
    optimizer.step()
    optimizer.lr = 0.2
    optimizer.step()
    assert (a.item(), b.item(), optimizer.lr) == pytest.approx((-1.5, -0.3, 0.2))
    for group in optimizer.param_groups:
        group["lr"] *= 2
    optimizer.step()
    assert (a.item(), b.item()) == pytest.approx((-4.5, -0.7))


@pytest.mark.parametrize(
    ("groups", "fault"),
    [
        (lambda p: [{"params": [p], "learning_rate": 1}], "Unknown setting of a group"),
        (lambda p: [{"params": [p]}, {"params": [p]}], "in two groups"),
        (lambda p: [{"params": [p], "lr": -1}], "lr must be"),
        (lambda p: [{"lr": 1}], "list of tensors"),
    ],
)
def test_a_wrong_group_is_named(groups, fault):
    with pytest.raises(mt.InputError, match=fault):
        optim.Adam(groups(with_gradient(1)))


def test_the_cosine_schedule():
    rates = [optim.cosine_schedule(step, 9, 2, 2.0, floor=1.0) for step in (1, 2, 4, 6, 10, 99)]
    assert rates == pytest.approx([1, 2, 1.5 + math.cos(math.pi / 4) / 2, 1.5, 1, 1])


def test_a_step_before_the_first_is_named():
    with pytest.raises(mt.InputError, match="counted from 1"):
        optim.paper_schedule(0, 64, 100)


def test_an_optimiser_can_be_started_afresh_by_hand():
    early, late = with_gradient(1), nn.Parameter([0.0])
    optimizer = optim.Adam([early, late], lr=0.1)
    optimizer.step(), optimizer.step()
    optimizer.steps, optimizer.state, late.grad = 0, [{}, {}], np.ones(1)
    optimizer.step()
    assert late.item() == pytest.approx(-0.1)


def test_adam_that_is_given_the_state_of_plain_sgd_warns_and_starts_as_new():
    p = with_gradient(1)
    optimizer = optim.Adam([p], lr=0.1)
    with pytest.warns(UserWarning, match="nothing for parameter 0"):
        optimizer.load_state_dict({"steps": np.array(1000)})
    optimizer.step()
    assert p.item() == pytest.approx(-0.1)


def test_groups_that_an_optimiser_may_ignore_are_pointed_out():
    own_step = type("Mine", (optim.Optimizer,), {"step": lambda self: None})
    with pytest.warns(UserWarning, match="must read the settings"):
        own_step([{"params": with_gradient(1), "lr": 0.0}], lr=0.1)
