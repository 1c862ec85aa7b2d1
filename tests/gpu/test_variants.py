"""Each variant on the GPU: the CPU's numbers, in training and in search."""

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.autograd import watch
from minitransformer.data import Vocabulary
from minitransformer.generation.beam import beam_search
from minitransformer.models import build_model
from minitransformer.models.decoding import Decoding
from minitransformer.nn import functional as F
from minitransformer.parallel import Workers
from minitransformer.tasks.translation.task import Translation
from minitransformer.training.gpu import GpuTrainer
from minitransformer.training.trainer import Trainer
from tests.gpu.helpers import SMALL, random_batches
from tests.gpu.stand_in import device
from tests.gpu.test_step import Names, assert_same, history
from tests.helpers import SOURCE, TARGET
from tests.models.variants import SINGLE, settings_of

MIXED = ["attention=signed positions=rotary", "consistency=2 positions=rotary"]
every_variant = pytest.mark.parametrize("variant", [*SINGLE, *MIXED])


def new_trainer(variant, where):
    config = mt.Config().with_settings(settings_of(variant, **SMALL))
    with mt.seeded(0):
        model = build_model(config).to(where)
    task = Translation(random_batches(config), config.label_smoothing, None, config.consistency)
    return (GpuTrainer if where == "cuda" else Trainer)(model, task, config, 10, Workers())


@every_variant
def test_steps_search_and_maps_match_the_cpu(each_path, variant):
    def outcome(where):
        trainer = new_trainer(variant, where)
        numbers, model = history(trainer, steps=1), trainer.model
        with mt.no_grad(), F.record_attention() as maps:
            model.loss(SOURCE, TARGET)
        with mt.no_grad():
            found = beam_search(
                Decoding(model, SOURCE, cache=True),
                Vocabulary.specials,
                np.array([2, 4, 3]),
                beam=2,
            )
        numbers |= {"map": maps[-1].data, "scores": np.array([best.score for best in found])}
        return numbers, [best.tokens for best in found]

    (numbers, tokens), (wanted_numbers, wanted_tokens) = outcome("cuda"), outcome("cpu")
    assert_same(numbers, wanted_numbers)
    assert tokens == wanted_tokens


@every_variant
def test_a_step_never_waits_and_dot_products_use_the_kernel(compiler, stand_in, variant):
    trainer = new_trainer(variant, "cuda")
    trainer.update()  # the self-checks wait
    with device.counting() as counts, watch(names := Names()):
        trainer.update()
    assert counts.waits == 0 and trainer.flat and "Attention" not in names.seen
    assert ("FusedAttention" in names.seen) == (trainer.config.attention != "additive")
