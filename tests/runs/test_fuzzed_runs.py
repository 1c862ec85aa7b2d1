"""Whatever has happened to a run folder, it works or gives a message."""

import json
import shutil

import numpy as np
import pytest

import minitransformer as mt
from minitransformer.runs import RunFolder
from minitransformer.tasks.translation.run import read_valid_pairs
from tests.fuzzing import cases, mutated, require_some_accepted
from tests.runs.damage import resume

FILES = ["config.json"] * 3 + ["checkpoint.safetensors"] * 2
FILES += ["model.safetensors", "vocabulary.json", "valid.json", "log.jsonl"]
VALUES = [None, True, -1, 0, 1, 2, 3, 0.5, 10**6, 10**30, 1e300, float("nan"), float("inf")]
VALUES += ["", "x", "1", "-1", "copy", "\ud800", "\0", [], [1], ["x"], [[]], {}, {"op x": "y"}]
CHANGES = [np.ravel, np.transpose, np.sum, np.negative, lambda x: x[None], lambda x: x.ravel()[:0]]
CHANGES += [lambda x, kind=kind: x.astype(kind) for kind in ("f2", "f8", "i8", "u1", "?")]
CHANGES += [lambda x, factor=factor: x * factor for factor in (np.nan, 1e30, 0)]


def with_one_value_changed(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(VALUES)
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = "config" if "config" in keys and rng.random() < 0.5 else rng.choice(keys)
    if rng.random() < 0.15:
        del value[key]
    else:
        value[key] = with_one_value_changed(value[key], rng)
    return value


def damage(path, rng):
    content, way = path.read_bytes(), rng.random()
    if way < 0.05:
        path.unlink()
        if rng.random() < 0.5:
            path.mkdir()
    elif way < 0.25:
        path.write_bytes(mutated(content, rng))
    elif path.suffix == ".json":
        path.write_text(json.dumps(with_one_value_changed(json.loads(content), rng)))
    elif path.suffix == ".jsonl":
        rows = [json.loads(line) for line in content.splitlines()]
        rows[-1] |= {"valid_loss": 1.0, "valid_accuracy": 0.5}
        rows[-1]["samples"] = [{"source": "a", "reference": "b", "translation": "c"}]
        place = rng.choice([0, -1, -1])
        rows[place] = with_one_value_changed(rows[place], rng)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif way < 0.4:
        end = 8 + int.from_bytes(content[:8], "little")
        header = json.dumps(with_one_value_changed(json.loads(content[8:end]), rng)).encode()
        path.write_bytes(len(header).to_bytes(8, "little") + header + content[end:])
    else:
        folder = RunFolder(path.parent)
        arrays, notes = folder.read_arrays(path.name)
        key = rng.choice([*arrays, *(["optimizer/steps"] * 10 if notes else [])])
        if notes and way < 0.6:
            notes[rng.choice(sorted(notes))] = ascii(rng.choice(VALUES))
        else:
            with np.errstate(all="ignore"):
                arrays[key] = rng.choice(CHANGES)(arrays[key])
        folder.write_arrays(path.name, arrays, **notes)


def translate(run):
    assert len(mt.load(run, "cpu", threads=1).translate(["one two"], beam=2)) == 1


def read_the_rest(run):
    translator = mt.load(run, "cpu", threads=1)
    return translator.log, translator.score(read_valid_pairs(RunFolder(run))[:1], beam=1)


def works(use, run):
    try:
        use(run)
    except mt.InputError:
        return False
    return True


@pytest.mark.filterwarnings("ignore")
def test_mutated_runs(paused_original, tmp_path, monkeypatch):
    # The page is still made from the log, but without its picture, which is slow.
    monkeypatch.setattr("minitransformer.plots.pages._curves", lambda rows: "")
    outcomes = []
    for label, rng in cases(default=25):
        run = shutil.copytree(paused_original, tmp_path / "run")
        for name in dict.fromkeys(rng.choices(FILES, k=rng.choice([1, 1, 2]))):
            damage(run / name, rng)
        try:
            uses = (translate, read_the_rest, lambda run: resume(run, stop_after=1))
            outcomes.append([works(use, run) for use in uses])
            if outcomes[-1][-1]:
                translate(run)  # what resuming saved must load
        except Exception as error:
            raise AssertionError(label) from error
        shutil.rmtree(run)
    for accepted in zip(*outcomes, strict=True):
        require_some_accepted(accepted)
