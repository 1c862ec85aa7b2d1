"""A run and a student's work folder as release 0.1.0 wrote them. They must load for ever.

If a test here fails, mend the code. Never write the files in format1/ again.
"""

import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import course, nn
from minitransformer.course.student import keeping
from minitransformer.runs import RunFolder
from tests.runs.damage import resume

FILES = Path(__file__).parent / "format1"
TRANSLATIONS = {
    "five": "fünf",
    "five tea": "fünf 茶",
    "one five": "eins fünf",
    "tea one": "茶 eins",
}
PAUSED = json.loads((FILES / "paused" / "expected.json").read_bytes())
SOURCE, TARGET = np.array([[277, 265, 2]]), np.array([[1, 274, 263, 2]])  # five tea, fünf 茶


def loss_of(translator):
    return pytest.approx(translator.model.loss(SOURCE, TARGET).item(), abs=2e-4)


@pytest.fixture
def run(tmp_path):
    """It stopped after step 114 of 120, when its average had begun."""
    return shutil.copytree(FILES / "run", tmp_path / "run")


def test_it_loads_and_translates():
    translator = mt.load(FILES / "run", "cpu")
    assert translator.translate(TRANSLATIONS) == list(TRANSLATIONS.values())
    assert translator.vocabulary.encode("five tea") == [277, 265] and loss_of(translator) == 0.35769
    assert len(translator.log) == 114 and translator.evaluate().sentences == 1


def test_it_resumes_as_it_would_have_gone_on(run):
    resumed = resume(run, data=FILES / "pairs.tsv")
    assert [row["step"] for row in resumed.log] == list(range(1, 121))
    losses = [0.03893, 0.03827, 0.03774, 0.03733, 0.03700, 0.03677]
    assert [row["loss"] for row in resumed.log[114:]] == pytest.approx(losses, abs=3e-5)
    assert loss_of(mt.load(run, "cpu")) == 0.33767 and (run / "report.html").exists()


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("name", PAUSED)
def test_a_paused_run_of_each_architecture_translates_and_resumes(name, tmp_path):
    """Each stopped after step 36 of 40, with dropout, two shards, and an average under way."""
    run, wanted = shutil.copytree(FILES / "paused" / name, tmp_path / name), PAUSED[name]
    own = type("MyAttention", (nn.MultiHeadAttention,), {})
    with mt.override(nn.MultiHeadAttention, own) if "own" in name else nullcontext():
        assert mt.load(run, "cpu").translate(["five tea", "one"], 2) == wanted["translations"]
        log = resume(run, data=FILES / "pairs.tsv").log
    assert [row["loss"] for row in log[36:]] == pytest.approx(wanted["losses"], abs=5e-5)
    assert log[-1]["valid_loss"] == pytest.approx(wanted["valid_loss"], abs=5e-5)


class WithSpare(nn.FeedForward):
    def __init__(self, width, hidden):
        super().__init__(width, hidden)
        self.spare = nn.Parameter(np.ones(2, np.float32))


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("name", ["without-skipped", "with-skipped"])
def test_a_run_with_a_parameter_that_never_had_a_gradient_resumes(name, tmp_path):
    """Release 0.1.0 wrote the first. The second is the same run, with optimizer/skipped."""
    run = shutil.copytree(FILES / "spare" / name, tmp_path / name)
    unsure = pytest.warns(UserWarning, match="nothing for parameter")
    with mt.override(nn.FeedForward, WithSpare), unsure if "without" in name else nullcontext():
        log = resume(run, data=FILES / "pairs.tsv").log
    assert [row["loss"] for row in log[4:]] == pytest.approx([3.83427, 3.71157], abs=5e-5)
    skipped = RunFolder(run).read_arrays("checkpoint.safetensors")[0]["optimizer/skipped"]
    assert skipped[skipped > 0].tolist() == [6, 6]


@pytest.mark.usefixtures("no_report")
def test_a_setting_that_the_config_lacks_takes_its_default(run):
    stored = json.loads((run / "config.json").read_bytes())
    for key in ("architecture", "attention", "attention_weights", "positions"):
        del stored["config"][key]
    (run / "config.json").write_text(json.dumps(stored))
    assert loss_of(resume(run, data=FILES / "pairs.tsv")) == 0.33767


@pytest.mark.slow
def test_kept_work_passes_its_checks_and_runs_the_model(tmp_path, monkeypatch, capsys):
    for path in FILES.glob("my-work/*.py.txt"):  # .txt keeps formatters away from them
        shutil.copy(path, tmp_path / path.stem)
    monkeypatch.setattr(keeping, "_folder", None)
    monkeypatch.setattr(keeping, "_passed", {})
    course.keep_work_in(tmp_path)
    course.yours_or_ours("blend")
    parts = course.your_parts()
    said = capsys.readouterr().out
    assert "Using your blend" in said and "Yours: 15 of" in said, said
    with parts:
        assert loss_of(mt.load(FILES / "run", "cpu")) == 0.35769
    assert {"Attention", "DecoderLayer", "LayerNorm"} <= {part.__name__ for part in parts.used}
