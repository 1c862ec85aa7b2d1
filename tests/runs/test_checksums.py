"""A model that is damaged, mixed up or untrained does not translate in silence."""

import shutil

import pytest

import minitransformer as mt
from minitransformer import files
from minitransformer.data import ReadOptions
from minitransformer.training.trainer import Trainer
from tests.helpers import same_weights
from tests.runs.damage import TINY, resume
from tests.runs.test_format1 import FILES

pytestmark = pytest.mark.usefixtures("no_report")


def zero_second_half(content):
    return content[: len(content) // 2].ljust(len(content), b"\0")


def flip_a_last_bit(content):
    return content[:-4] + bytes([content[-4] ^ 1]) + content[-3:]


def change_the_step(content):
    return content.replace(b'"step":"4"', b'"step":"5"')


@pytest.mark.parametrize("damage", [zero_second_half, flip_a_last_bit, change_the_step])
@pytest.mark.parametrize("name, use", [("model", mt.load), ("checkpoint", resume)])
def test_a_changed_file_is_refused(paused, name, use, damage):
    path = paused / f"{name}.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(mt.InputError, match=f"{name}.safetensors is damaged: its checksum"):
        use(paused)


def test_another_vocabulary_of_the_same_size_is_refused(paused):
    path = paused / "vocabulary.json"
    path.write_text(path.read_text().replace("00fc", "00e4"))
    with pytest.raises(mt.InputError, match="not trained with this vocabulary"):
        mt.load(paused)


def test_equal_runs_have_equal_model_files(paused, finished):
    assert same_weights(resume(paused).path, finished)
    assert len({(run / "model.safetensors").read_bytes() for run in (paused, finished)}) == 1


def test_an_unfinished_run_says_so(paused, finished, capsys):
    (paused / "checkpoint.safetensors").unlink()
    for run, said in [(paused, "step 4 of 6"), (FILES / "run", "step 114 of 120")]:
        mt.load(run, "cpu")
        assert f"is unfinished: its model is from {said}" in capsys.readouterr().err
    mt.load(finished, "cpu")
    assert not capsys.readouterr().err


def test_a_run_that_died_before_its_first_step_warns(pairs_file, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "update", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        mt.train(pairs_file, out=tmp_path, **TINY)
    with pytest.warns(UserWarning, match="unfinished.*step 0 of 6.*untrained"):
        mt.load(tmp_path, "cpu")


def test_a_file_of_notes_alone_is_read_back(tmp_path):
    files.write_arrays(tmp_path / "notes", {}, pruned="½")
    assert files.read_arrays(tmp_path / "notes") == ({}, {"pruned": "½"})


def test_a_frozen_run_with_checksums_and_a_layout(tmp_path):
    """Trained with --columns 2,1 --header no, and stopped after step 4 of 6."""
    run = shutil.copytree(FILES / "with-checksums", tmp_path / "run")
    pairs, _ = mt.load(run, "cpu").held_out(FILES / "pairs.tsv", None, ReadOptions())
    assert ("fünf 茶", "five tea") in pairs
    log = resume(run, data=FILES / "pairs.tsv").log
    assert [row["loss"] for row in log[4:]] == pytest.approx([5.10145, 4.96663], abs=5e-5)
