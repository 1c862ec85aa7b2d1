"""Each fused op against its composed form, and the attention weights that are recorded."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from minitransformer.autograd import Watcher, watch
from minitransformer.nn import composed
from minitransformer.nn import functional as F
from tests.ops.cases import FUSED, MASK, assert_close, case_name, upstream

PRIMITIVE_FILES = ("arithmetic", "movement", "reductions", "op")


def results(y, tensors):
    return [y.data, *mt.grad(y, tensors, upstream(y))]


def test_every_fused_op_has_a_composed_form_and_a_case():
    every_op = [getattr(ops, name) for name in ops.__all__]
    fused = {op for op in every_op if op.__module__.split(".")[-1] not in PRIMITIVE_FILES}
    fused -= {ops.GELU}  # Φ is no smaller op
    assert fused == set(composed.COMPOSED) == {case.op for case in FUSED}


@pytest.mark.parametrize("dtype, tolerance", [(np.float64, 1e-10), (np.float32, 1e-5)])
@pytest.mark.parametrize("case", FUSED, ids=case_name)
def test_composed_form_has_the_same_value_and_gradients(case, dtype, tolerance):
    tensors, options = case.tensors(dtype), case.keywords(dtype)
    fused = results(mt.apply(case.op, *tensors, **options), tensors)
    slower = results(composed.COMPOSED[case.op].function(*tensors, **options), tensors)
    for actual, wanted in zip(slower, fused, strict=True):
        assert actual.dtype == dtype
        assert_close(actual, wanted, tolerance)


class OpsSeen(Watcher):
    def __init__(self):
        self.seen = set()

    def after_forward(self, op, inputs, options, output):
        self.seen.add(type(op))


@pytest.mark.parametrize("op", composed.COMPOSED, ids=lambda op: op.__name__)
def test_declared_parts_are_exactly_the_ops_that_the_composed_form_runs(op):
    watcher = OpsSeen()
    with watch(watcher):
        for case in (case for case in FUSED if case.op is op):
            composed.COMPOSED[op].function(*case.tensors(), **case.options)
    assert watcher.seen == set(composed.COMPOSED[op].parts)


def test_composed_loss_is_exact_where_a_probability_rounds_to_zero():
    logits = mt.Tensor(np.array([[1000, 0]], np.float32), requires_grad=True)
    y = composed.cross_entropy(logits, targets=np.array([1]))
    assert y.item() == 1000
    assert mt.grad(y, [logits])[0].tolist() == [[1, -1]]


def test_composed_learned_table_names_the_limit_too():
    with pytest.raises(mt.InputError, match="has 5 positions"):
        composed.learned_positions(mt.Tensor(np.ones((2, 3))), mt.Tensor(np.ones((5, 3))), start=4)


def attention_inputs():
    rng = np.random.default_rng(0)
    return [mt.Tensor(rng.normal(size=(length, 2)), requires_grad=True) for length in (3, 4, 4)]


def test_recorded_weights_come_in_order_and_are_in_the_graph():
    q, k, v = attention_inputs()
    with F.record_attention() as recorded:
        y = F.attention(q, k, v, MASK)
        F.attention(k, q, q)
    F.attention(q, k, v)
    assert [weights.shape for weights in recorded] == [(3, 4), (4, 3)]
    assert not recorded[0].data[~MASK].any()
    assert_close(recorded[0].data @ v.data, F.attention(q, k, v, MASK))
    assert_close(mt.grad(y, recorded[:1], upstream(y))[0], upstream(y) @ v.data.T)


def test_attention_is_one_node_unless_it_is_recorded():
    assert F.attention(*attention_inputs()).node.name == "Attention"


def test_weights_are_recorded_beside_a_users_attention():
    class Mine(ops.Attention):
        pass

    q, k, v = attention_inputs()
    with mt.override(ops.Attention, Mine), F.record_attention() as recorded:
        y = F.attention(q, k, v, MASK)
    assert y.node.name == "Mine" and len(recorded) == 1
    assert_close(recorded[0] @ v, y)
