"""Two fine-tuned runs, paused after step 8 of 12. They must load and resume for ever.

If a test here fails, mend the code. Never write the files in format3/ again.
"""

import json
import shutil
from pathlib import Path

import pytest

import minitransformer as mt
from tests.pretrained.helpers import edit, needs_the_extra, pretend_hub
from tests.runs.damage import resume

needs_the_extra()
pytestmark = pytest.mark.usefixtures("no_report")
FILES = Path(__file__).parent / "format3"
EXPECTED = json.loads((FILES / "expected.json").read_bytes())


def test_adapters_on_t5(tmp_path, monkeypatch):
    pretend_hub(monkeypatch, tmp_path / "hub")
    run, wanted = shutil.copytree(FILES / "lora", tmp_path / "run"), EXPECTED["lora"]
    assert mt.load(run, "cpu").translate(["one two"], beam=1) == [wanted["text"]]
    log = resume(run, data=FILES / "pairs.tsv").log
    assert [row["loss"] for row in log[8:]] == pytest.approx(wanted["losses"], abs=2e-4)


def test_a_whole_gpt2_needs_no_base(tmp_path, monkeypatch):
    _, asked = pretend_hub(monkeypatch, tmp_path / "hub")
    run, wanted = shutil.copytree(FILES / "whole", tmp_path / "run"), EXPECTED["whole"]
    assert mt.load(run, "cpu").generate("ANN:", 10, temperature=0) == wanted["text"]
    log = resume(run, data=FILES.parent / "format2" / "verse.txt").log
    assert [row["loss"] for row in log[8:]] == pytest.approx(wanted["losses"], abs=2e-4)
    assert not asked


@pytest.mark.parametrize("run", EXPECTED)
@pytest.mark.parametrize(
    "change",
    [{"name": 3}, {"lora": 0}, {"lora": 3}, {"settings": []}, {"settings": {}}, {"settings": None}],
)
def test_a_damaged_base_is_refused(run, change, tmp_path, monkeypatch):
    pretend_hub(monkeypatch, tmp_path / "hub")
    path = shutil.copytree(FILES / run, tmp_path / "run") / "config.json"
    edit(path, base=json.loads(path.read_bytes())["base"] | change)
    with pytest.raises(mt.InputError):
        mt.load(path.parent, "cpu")
