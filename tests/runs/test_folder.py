"""Damaged, foreign and newer run folders."""

import json
import os
import tracemalloc

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.data import Vocabulary
from minitransformer.runs import RunFolder
from tests.runs.damage import edit_arrays, resume

pytestmark = pytest.mark.usefixtures("no_report")


def edit_config(run, **changes):
    stored = json.loads((run / "config.json").read_text())
    for key, value in changes.items():
        (stored["config"] if key in stored["config"] else stored)[key] = value
    (run / "config.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("name", ["config.json", "vocabulary.json", "model.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "empty", "half", "noise"])
def test_a_damaged_file_is_named(run_copy, name, damage):
    content = (run_copy / name).read_bytes()
    (run_copy / name).unlink()
    if damage != "missing":
        damaged = {"empty": b"", "half": content[: len(content) // 2], "noise": b"\xff\x80" * 99}
        (run_copy / name).write_bytes(damaged[damage])
    with pytest.raises(mt.InputError, match=name):
        mt.load(run_copy, "cpu")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "format 99.*newer"),
        ({"format_version": None}, "not from minitransformer"),
        ({"width": 10**7}, "the config describes"),
        ({"encoder_layers": 10**9}, "the config describes"),
        ({"feed_forward": 48}, r"has shape \(32, 32\) instead of \(48, 32\)"),
        ({"heads": "many"}, "config.json is damaged: heads must be"),
        ({"data": []}, "config.json is damaged"),
        ({"data": ["a", "b", "c"]}, "config.json is damaged"),
        ({"valid": ["a\0b"]}, "config.json is damaged"),
    ],
)
def test_a_config_that_does_not_fit_is_refused_before_allocating(run_copy, changes, message):
    edit_config(run_copy, **changes)
    with pytest.raises(mt.InputError, match=message):
        mt.load(run_copy, "cpu")


def test_another_runs_vocabulary_is_noticed(run_copy):
    RunFolder(run_copy).write("vocabulary.json", Vocabulary().to_json())
    with pytest.raises(mt.InputError, match="belongs to another run"):
        mt.load(run_copy, "cpu")


def test_weights_that_are_not_finite_are_refused(run_copy):
    folder = RunFolder(run_copy)
    weights, _ = folder.read_arrays("model.safetensors")
    weights["embedding.weight"][3, 3] = np.nan
    folder.write_arrays("model.safetensors", weights)
    with pytest.raises(mt.InputError, match="embedding.weight is not"):
        mt.load(run_copy, "cpu")


def test_a_transposed_array_is_saved_as_it_reads(tmp_path):
    array = np.arange(6.0).reshape(2, 3).T
    RunFolder(tmp_path).write_arrays("a", {"a": array})
    assert np.array_equal(RunFolder(tmp_path).read_arrays("a")[0]["a"], array)


def test_a_foreign_folder_is_named(tmp_path):
    with pytest.raises(mt.InputError, match="not a run folder"):
        mt.load(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "marian"}')
    with pytest.raises(mt.InputError, match="not from minitransformer"):
        resume(tmp_path)


def test_a_pickle_is_never_run(run_copy):
    made = run_copy / "made"
    (run_copy / "model.safetensors").write_text(f"cos\nmkdir\n(V{made.as_posix()}\ntR.")
    with pytest.raises(mt.InputError, match="model.safetensors is damaged"):
        mt.load(run_copy, "cpu")
    assert not made.exists()


def write_header(path, dtype, count, size, notes):
    """A safetensors file of one array of zeros. Most file systems store only its header."""
    entry = {"dtype": dtype, "shape": [count], "data_offsets": [0, count * size]}
    header = json.dumps({"x": entry, "__metadata__": notes}).encode()
    path.write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(path, 8 + len(header) + count * size)


def use_all_of(run):
    translator = mt.load(run, "cpu")
    return translator.log, translator.evaluate(), resume(run)


@pytest.mark.parametrize(
    "name",
    ["config.json", "vocabulary.json", "valid.json", "log.jsonl"]
    + ["model.safetensors", "checkpoint.safetensors", "width"],
)
def test_sizes_are_checked_before_anything_is_allocated(paused, name):
    if name == "width":
        edit_config(paused, width=10**6, max_parameters=10**15)
    elif name.endswith(".safetensors"):
        write_header(paused / name, "F32", 60_000_000, 4, RunFolder(paused).read_header(name)[1])
    else:
        os.truncate(paused / name, 240_000_000)
    tracemalloc.start()
    try:
        with pytest.raises(mt.InputError, match=f"{name}(=| is damaged)"):
            resume(paused) if name in ("width", "checkpoint.safetensors") else use_all_of(paused)
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("dtype", "size"), [("BF16", 2), ("F8_E4M3", 1)])
def test_a_type_that_numpy_lacks_is_named(paused, dtype, size):
    write_header(paused / "model.safetensors", dtype, 4, size, {})
    with pytest.raises(mt.InputError, match=f"x is {dtype}"):
        mt.load(paused, "cpu")


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("optimizer/0.mean", lambda x: x * np.nan, "optimizer/0.mean is not an array of finite"),
        ("optimizer/0.mean", lambda x: x.astype(int), "optimizer/0.mean is not an array of"),
        ("optimizer/0.mean", lambda x: x[:1], r"optimizer/0.mean has shape \(1, 16\)"),
        ("optimizer/0.square", lambda x: -1 - x, "optimizer/0.square is negative"),
        ("optimizer/0.square", None, "optimizer/0.square is missing"),
        ("optimizer/.*[.].*", None, "the optimiser's state is missing"),
        ("optimizer/steps", None, "optimizer/steps is not 4"),
        ("optimizer/steps", lambda x: x - 9, "optimizer/steps is not 4"),
        ("optimizer/0.mean", "optimizer/999.mean", "optimizer/999.mean has no place"),
        ("weights/embedding.weight", "optimizer/0.more", "embedding.weight is missing"),
        ("weights/embedding.weight", "other/x", "other/x is not part of a checkpoint"),
        ("weights/embedding.weight", lambda x: x + np.inf, "embedding.weight is not an array"),
        ("weights/embedding.weight", lambda x: x.astype(float) * 1e300, "is not an array"),
        ("average/embedding.weight", lambda x: x * np.nan, "embedding.weight is not an array"),
        ("average/embedding.weight", lambda x: x.T, "embedding.weight has shape"),
        ("average/embedding.weight", None, "embedding.weight is missing"),
        ("average/.*", None, "average does not belong to step 4"),
        ("step", lambda _: "7", "at step 7 of 6"),
        ("tokens", lambda _: "-1", "tokens must be"),
        ("seconds", lambda _: "nan", "seconds must be"),
        ("settings", None, "'settings' is missing"),
    ],
)
def test_a_damaged_checkpoint_is_named_and_spoils_nothing(paused, key, change, message):
    edit_arrays(paused / "checkpoint.safetensors", key, change)
    before = {path.name: path.read_bytes() for path in paused.iterdir()}
    with pytest.raises(mt.InputError, match=f"checkpoint.safetensors is damaged: .*{message}"):
        resume(paused)
    assert {path.name: path.read_bytes() for path in paused.iterdir()} == before


def test_a_run_without_its_checkpoint_does_not_start_again(paused):
    (paused / "checkpoint.safetensors").unlink()
    with pytest.raises(mt.InputError, match="is missing. Resuming needs it"):
        resume(paused)
    assert len(mt.load(paused, "cpu").log) == 4


@pytest.mark.parametrize("name", ["model.safetensors", "valid.json"])
def test_resuming_mends_what_it_says_it_will(paused, name):
    (paused / name).write_text('["ab"]')
    with pytest.raises(mt.InputError, match=f"{name} is damaged.*--resume"):
        use_all_of(paused)
    resume(paused)
    assert mt.load(paused, "cpu").evaluate().sentences == 15


@pytest.mark.parametrize("tail", ['{"step": 5, "loss": 1.0}\n{"step": 6', "\0" * 99 + "\n"])
def test_whatever_a_crash_left_in_the_log_after_the_save_is_dropped(paused, tail):
    with open(paused / "log.jsonl", "a") as log:
        log.write(tail)
    assert [row["step"] for row in resume(paused).log] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    "change", [{"step": 1}, {"loss": "low"}, {"seconds": None}, {"samples": [{"source": 1}]}]
)
def test_a_damaged_log_is_named_and_the_run_can_do_without_it(paused, change):
    rows = RunFolder(paused).read_log()
    rows[1] |= change
    (paused / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    with pytest.raises(mt.InputError, match="log.jsonl is damaged: line 2.*delete it"):
        resume(paused)
    (paused / "log.jsonl").unlink()
    with pytest.warns(UserWarning, match="lost 4 of its 4 rows"):
        assert [row["step"] for row in resume(paused).log] == [5, 6]
