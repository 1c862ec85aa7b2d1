import json
import shutil

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import experiments, nn, ops
from minitransformer.cli.main import main
from minitransformer.data.batches import Batch
from minitransformer.nn.lora import add_adapters, merged_weights
from minitransformer.parallel import Threads
from tests.helpers import SOURCE, TARGET, random_model, same_weights
from tests.pretrained.helpers import CHECKPOINTS, COMMIT, FAMILIES, QUICK, copy_of, tiny

pytestmark = pytest.mark.usefixtures("no_report")
SETTINGS = {"lr": 0.02, "batch_tokens": 96, "max_length": 40, "dropout": 0.1}


@pytest.fixture
def tune(pairs_file, text_file, tmp_path):
    def train(start, out="run", settings=None, **options):
        is_text = str(start).endswith(("gpt2", "llama"))
        data = options.pop("data", text_file if is_text else pairs_file)
        options = QUICK | {"steps": 3, "set": SETTINGS | (settings or {})} | options
        return mt.train(data, start_from=start, out=tmp_path / out, **options)

    return train


def logits(model):
    ids = np.array([[0, 5, 9, 7]])
    return model(*[ids + 1] * (2 if model.config.task == "translation" else 1)).data


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("lora", [None, 2])
def test_it_learns_loads_and_resumes_exactly(family, lora, tune, tmp_path):
    whole = tune(tiny(family), lora=lora, steps=12)
    losses = [row["loss"] for row in whole.log]
    assert np.mean(losses[-3:]) < np.mean(losses[:3]) - 0.1
    assert np.array_equal(logits(mt.load(whole.path, "cpu").model), logits(whole.model))
    tune(tiny(family), "paused", lora=lora, steps=12, stop_after=5)
    assert same_weights(mt.train(resume=tmp_path / "paused", **QUICK).path, whole.path)


def test_a_lora_run_holds_the_adapters_and_names_its_base(tune, hub):
    run = tune("hf:tiny/t5", lora=2)
    stored = json.loads((run.path / "config.json").read_bytes())
    assert stored["format_version"] == 3
    assert [stored["base"][key] for key in ("name", "revision", "lora")] == [
        "hf:tiny/t5",
        COMMIT,
        2,
    ]
    saved, _ = mt.runs.RunFolder(run.path).read_header("model.safetensors")
    assert {name.rpartition(".")[2] for name in saved} == {"down", "up"}
    base, frozen = mt.load("hf:tiny/t5", "cpu").model, dict(run.model.named_weights())
    assert all(np.array_equal(x.data, frozen[name].data) for name, x in base.named_parameters())
    hub[1].clear()
    mt.load(run.path, "cpu")
    assert {revision for _, revision in hub[1]} == {COMMIT}


def test_only_a_lora_run_needs_its_base_as_it_was(tune, tmp_path):
    name = copy_of("t5", tmp_path / "t5")
    whole, adapted = tune(name, "whole", stop_after=1), tune(name, "adapted", lora=2)
    weights = tmp_path / "t5" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(mt.InputError, match="has changed since"):
        mt.load(adapted.path, "cpu")
    shutil.rmtree(tmp_path / "t5")
    with pytest.raises(mt.InputError, match="needs its base.*If that has moved"):
        mt.load(adapted.path, "cpu")
    assert len(mt.train(resume=whole.path, **QUICK).log) == 3


@pytest.mark.parametrize("lora", [None, 2])
def test_from_one_of_our_runs(lora, tune, run_copy, trained):
    run = tune(run_copy, settings={"lr": 1e-12}, lora=lora)
    np.testing.assert_allclose(logits(run.model), logits(trained.model), atol=1e-5)
    assert mt.load(run.path, "cpu").translate(["two ten"]) == trained.translate(["two ten"])
    for out in (run_copy, *[run.path] * bool(lora)):  # the second run needs both of these
        with pytest.raises(mt.InputError, match="what this run starts from"):
            tune(run.path if lora else run_copy, out, overwrite=True)
    assert same_weights(run_copy, trained.path)


@pytest.mark.parametrize("architecture", ["recurrent", "convolutional"])
def test_from_a_run_of_another_architecture(architecture, tune, pairs_file, tmp_path):
    settings = {"architecture": architecture, "width": 8}
    base = mt.train(pairs_file, out=tmp_path / "a", preset="toy", set=settings, steps=1, **QUICK)
    run = mt.load(tune(base.path, settings={"lr": 1e-12}, lora=2).path, "cpu")
    np.testing.assert_allclose(logits(run.model), logits(base.model), atol=1e-5)


def test_adapters_need_a_finished_run_and_its_path(tune):
    paused = tune(tiny("t5"), "paused", stop_after=1)
    with pytest.raises(mt.InputError, match="unfinished.*Finish it first"):
        tune(paused.path, lora=2)
    with pytest.raises(mt.InputError, match="a run's .path"):
        tune(paused)


def test_from_our_language_model(tune, lm, text_file):
    run = tune(lm.path, settings={"lr": 1e-12}, lora=2, data=text_file)
    assert mt.load(run.path, "cpu").generate("AN", 9, 0) == lm.generate("AN", 9, 0)


@pytest.mark.parametrize("lora", [None, 3])
def test_from_a_lora_run_which_passes_on_its_prefix(lora, tune):
    first = tune(tiny("t5"), "first", lora=2, prefix="French:")
    second = mt.load(tune(first.path, settings={"lr": 1e-12}, lora=lora).path, "cpu")
    assert second.prefix == "French:"
    np.testing.assert_allclose(logits(second.model), logits(first.model), atol=1e-4)
    assert np.abs(logits(second.model) - logits(mt.load(tiny("t5"), "cpu").model)).max() > 0.01


def test_training_reads_the_prefix_also_after_a_pause(tune, tmp_path):
    french, german = (tune(tiny("t5"), x, prefix=f"{x}:") for x in ("French", "German"))
    assert french.log[0]["loss"] != german.log[0]["loss"]
    tune(tiny("t5"), prefix="French:", stop_after=1)
    assert same_weights(mt.train(resume=tmp_path / "run", **QUICK).path, french.path)


def test_a_shard_keeps_the_start_of_t5():
    batch = Batch.of([([5, 1], [0, 7, 1]), ([5, 6, 1], [0, 7, 8, 1])])
    assert [shard.target.tolist() for shard in batch.split(2)] == [[[0, 7, 1]], [[0, 7, 8, 1]]]


def test_a_run_names_only_the_ops_that_its_model_applies(tune):
    mine = {op: type(f"My{op.__name__}", (op,), {}) for op in (ops.LoRA, ops.LayerNorm)}
    with pytest.warns(UserWarning, match="MyLayerNorm was never used"):  # noqa: SIM117
        with mt.override(ops.LoRA, mine[ops.LoRA]), mt.override(ops.LayerNorm, mine[ops.LayerNorm]):
            run = tune(tiny("t5"), lora=2)
    stored = json.loads((run.path / "config.json").read_bytes())
    assert stored["custom_parts"] == {"op LoRA": "MyLoRA"}


@pytest.mark.parametrize(
    ("family", "options", "words"),
    [
        ("t5", {"settings": {"width": 32}}, "has width=16"),
        ("gpt2", {"settings": {"max_length": 49}}, "has max_length=48"),
        ("t5", {"task": "language"}, "is for --task translation"),
        ("gpt2", {"prefix": "a"}, "--prefix is for translators"),
        ("t5", {"lora": 0}, "--lora must be a whole number"),
        ("t5", {"lora": 17}, "rank over 16"),
        ("t5", {"workers": type("Ranks", (Threads,), {"processes": 2})(1)}, "one process"),
        (None, {"lora": 2}, "Name the model with --from"),
        (None, {"preset": "lora"}, "Name the model with --from"),
        (None, {"prefix": "a"}, "Name the model with --from"),
    ],
)
def test_refusals(family, options, words, tune, tmp_path):
    with pytest.raises(mt.InputError, match=words):
        tune(family and tiny(family), **options)
    assert not (tmp_path / "run").exists()


def test_the_command_and_its_report(pairs_file, tmp_path, monkeypatch, capsys):
    monkeypatch.undo()
    words = ["train", str(pairs_file), "--from", f"hf:{CHECKPOINTS / 't5'}", "--lora", "2"]
    assert main([*words, "--minutes=0.005", "--device=cpu", f"--out={tmp_path}"]) == 0
    assert "with LoRA of rank 2" in (tmp_path / "report.html").read_text("utf-8")
    assert main(["train", "--resume", str(tmp_path), "--lora", "4"]) == 2
    assert "--lora cannot be given" in capsys.readouterr().err
    with pytest.raises(mt.InputError, match="not for T5"):
        experiments.prune_weights(mt.load(tmp_path, "cpu"), 0.5)


def test_adapters_start_at_zero_and_merge_into_the_weights():
    model, plain = add_adapters(random_model(), 2), random_model()
    np.testing.assert_allclose(model(SOURCE, TARGET).data, plain(SOURCE, TARGET).data, atol=1e-12)
    for parameter in model.parameters():
        parameter.data = np.random.default_rng(0).normal(0, 0.1, parameter.shape)
    plain.load_state_dict(merged_weights(model))
    np.testing.assert_allclose(model(SOURCE, TARGET).data, plain(SOURCE, TARGET).data, atol=1e-9)
    with pytest.raises(mt.InputError, match="no nn.Linear"):
        add_adapters(nn.LayerNorm(4), 2)


@pytest.mark.parametrize("family", FAMILIES)
def test_no_gradient_of_a_frozen_weight_is_computed(family):
    model, wasted = add_adapters(mt.load(tiny(family), "cpu").model, 2), []

    class Watcher(mt.autograd.Watcher):
        def after_backward(self, op, dy, gradients):
            pairs = zip(gradients, op.needs_input_grad, strict=False)
            if not isinstance(op, ops.LayerNorm):  # whose two vectors cost next to nothing
                wasted.extend(x.shape for x, needed in pairs if x is not None and not needed)

    with mt.autograd.watch(Watcher()):
        model.loss(*[TARGET] * (2 if family == "t5" else 1)).backward()
    frozen = {x.shape for _, x in model.named_weights() if not x.requires_grad}
    assert not frozen & set(wasted)
    assert all(x.grad is not None for x in model.parameters())
