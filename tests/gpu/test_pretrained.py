import numpy as np
import pytest

import minitransformer as mt
from tests.pretrained.helpers import FAMILIES, needs_the_extra, tiny

needs_the_extra()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_gpu_writes_and_attends_as_a_cpu_does(family, each_path):
    cpu, gpu = (mt.load(tiny(family), device) for device in ("cpu", "cuda"))
    if family == "t5":
        assert gpu.translate(["one", "ten two"], 2) == cpu.translate(["one", "ten two"], 2)
    else:
        assert gpu.generate("tea", 4, 0) == cpu.generate("tea", 4, 0)
    found, wanted = (x.attention("one").gradients["decoder"][0] for x in (gpu, cpu))
    np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(("family", "lora"), [("t5", 2), ("llama", 2), ("gpt2", None)])
def test_a_gpu_fine_tunes_as_a_cpu_does(family, lora, kernels, tmp_path, monkeypatch):
    monkeypatch.setattr("minitransformer.tasks.language.setup.SAMPLE_TOKENS", 2)
    (data := tmp_path / "data.txt").write_text("".join(f"one {x}\tten {x}\n" for x in "abcdefghij"))
    options = {"start_from": tiny(family), "lora": lora, "steps": 3, "tf32": False, "quiet": True}
    options["set"] = {"batch_tokens": 24, "max_length": 40, "lr": 0.01, "adam_eps": 1e-4}
    cpu, gpu = (mt.train(data, out=tmp_path / x, device=x, **options) for x in ("cpu", "cuda"))
    assert [x["loss"] for x in gpu.log] == pytest.approx([x["loss"] for x in cpu.log], abs=1e-3)
