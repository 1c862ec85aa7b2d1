"""A user's own parts, task and tokenizer, from training to translating."""

import threading

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import experiments, models, nn, ops
from minitransformer.generation.beam import beam_search
from minitransformer.nn import functional as F
from minitransformer.parallel import Threads
from minitransformer.symbols import Specials
from minitransformer.training.trainer import Trainer
from tests.helpers import SMALL, SOURCE, TARGET, random_model, same_weights, small
from tests.models.test_cache import Distant

SENTENCES = ["one two", "ten five twelve", "five"]


class Abs(mt.Op):
    def forward(self, x):
        self.sign = np.sign(x)
        return abs(x)

    def backward(self, dy):
        return dy * self.sign


def test_attention_that_depends_on_position_translates_what_it_learned(pairs_file, tmp_path):
    with mt.override(ops.Attention, Distant):
        run = mt.train(pairs_file, out=tmp_path, steps=150, **SMALL)
    assert run.translate(SENTENCES) == ["eins zwei", "zehn fünf zwölf", "fünf"]


def test_a_translator_keeps_the_parts_that_it_was_trained_with(pairs_file, trained, tmp_path):
    def measures(run):
        whole = experiments.prune_weights(run, 1.0)
        maps = run.attention("one two", "eins zwei").weights["cross"][0].tolist()
        return experiments.quality(run), experiments.quality(whole), maps

    usual = measures(trained)
    with mt.override(ops.ReLU, Abs):
        run = mt.train(pairs_file, out=tmp_path, steps=30, **SMALL)
        loaded, other = mt.load(tmp_path, "cpu"), mt.load(trained.path, "cpu")
        inside, logits = measures(run), run.model(SOURCE, TARGET).data
    assert measures(run) == measures(loaded) == inside and measures(other) == usual
    with run.own_parts():
        assert np.array_equal(run.model(SOURCE, TARGET).data, logits)
    assert not np.allclose(run.model(SOURCE, TARGET).data, logits)


def test_an_attention_that_would_be_replaced_only_in_part_is_refused():
    refusal = pytest.raises(mt.InputError, match="would replace only the cross-attention")
    with refusal, mt.override(nn.MultiHeadAttention, type("Mine", (nn.MultiHeadAttention,), {})):
        random_model(positions="rotary")


def test_a_layer_that_ignores_a_setting_is_pointed_out(pairs_file, tmp_path):
    class Mine(models.EncoderLayer):
        def __init__(self, config, index=0):
            super().__init__(config.with_settings({"positions": "none"}), index)

    warns = pytest.warns(UserWarning, match="rotary ask for a DotAttention, but your own layer")
    with warns, mt.override(models.EncoderLayer, Mine):
        mt.train(pairs_file, out=tmp_path, steps=1, **small(positions="rotary"))


class InAttributes(nn.FeedForward):
    def forward(self, x):
        self.shape = x.shape
        return super().forward(x.reshape(-1, x.shape[-1])).reshape(self.shape)


class InADict(nn.FeedForward):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.notes = {}

    def forward(self, x):
        self.notes["shape"] = x.shape
        return super().forward(x.reshape(-1, x.shape[-1])).reshape(self.notes["shape"])


class RunningMean(nn.FeedForward):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.mean = np.zeros(1, np.float32)

    def forward(self, x):
        if self.training:
            self.mean += 0.5 * (x.data.std() - self.mean)
        return super().forward(x - self.mean)


@pytest.mark.parametrize("part", [InAttributes, InADict, RunningMean])
def test_a_module_that_keeps_notes_trains_as_on_one_thread(part, pairs_file, tmp_path, capsys):
    with mt.override(nn.FeedForward, part):
        for threads in (1, 2):
            options = small(shards=2, dropout=0.1) | {"threads": threads, "quiet": False}
            run = mt.train(pairs_file, out=tmp_path / str(threads), steps=25, **options)
        assert same_weights(tmp_path / "1", tmp_path / "2")
    assert capsys.readouterr().err.count("so threads cannot share the model") == 1
    assert run.translate(SENTENCES * 200, beam=20) == run.translate(SENTENCES, beam=20) * 200


def test_a_module_that_keeps_nothing_still_runs_on_several_threads():
    both = threading.Barrier(2, timeout=30)

    class Waiting(nn.Linear):
        def forward(self, x):
            both.wait()
            return x

    with Threads(2) as threads:
        assert threads.map(model := Waiting(1, 1), model, [1, 2]) == [1, 2]


def test_translating_leaves_each_module_in_its_own_mode(trained):
    model = random_model(vocab_size=len(trained.vocabulary))
    model.encoder[0].eval()
    before = [module.training for module in model.modules()]
    mt.Translator(model, trained.vocabulary).translate(["one"], beam=1)
    assert [module.training for module in model.modules()] == before and len(set(before)) == 2


class Points:
    """A batch with no source and no target."""

    def __init__(self, x):
        self.x, self.tokens, self.size = x, len(x), len(x)

    def split(self, count):
        return [Points(part) for part in np.array_split(self.x, count)]


class Signs:
    def batch(self, index):
        return Points(np.random.default_rng(index).normal(size=(16, 1)))

    def loss(self, model, batch):
        return F.cross_entropy(model(batch.x), (batch.x[:, 0] > 0) * 1, reduction="sum")


def test_the_trainer_takes_a_task_that_is_not_translation():
    config = mt.Config(batch_tokens=16, shards=2, accumulate=1, lr=0.3, warmup=1, schedule="cosine")
    with mt.seeded(0), Threads(2) as workers:
        trainer = Trainer(nn.Linear(1, 2), Signs(), config, 40, workers)
        while trainer.step < 40:
            trainer.update()
    assert trainer.model([[-0.3], [0.3]]).argmax(axis=1).tolist() == [0, 1]


def test_search_takes_any_ids_for_the_specials():
    class Counting:
        """After the token 3, which both starts and ends, it counts 0, 1, 2, 3."""

        def step(self, tokens):
            return 9.0 * np.eye(4)[(tokens + 1) % 4]

        def select(self, sentences, parents):
            pass

    (found,) = beam_search(Counting(), Specials(None, 3, 3), np.array([9]), beam=2)
    assert found.tokens == [0, 1, 2]


def test_a_translator_takes_any_tokenizer():
    class Digits:
        specials = Specials(0, 10, 9)

        def encode(self, text):
            return [int(digit) for digit in text]

        def decode(self, ids):
            return "".join(map(str, ids))

    model = random_model()
    (found,) = mt.Translator(model, Digits(), extra_length=1).translate(["12"], beam=1)
    target = [10]
    while len(target) < 6 and target[-1] != 9:
        target.append(1 + model([[1, 2, 9]], [target])[0, -1, 1:10].argmax())
    assert found == "".join(map(str, target[1:])).rstrip("9") != ""
