import os

import pytest

import minitransformer as mt
from minitransformer.cli.main import main
from minitransformer.data import load_corpus

pytestmark = pytest.mark.skipif(
    not os.path.isdir(os.path.join(os.environ.get("MINITRANSFORMER_DATA", ""), "wmt14")),
    reason="needs the WMT14 sample under MINITRANSFORMER_DATA",
)


def test_both_halves_go_from_english_to_german():
    pairs = load_corpus("wmt14-sample").test
    assert len(pairs) == 1000
    for half in (pairs[:500], pairs[500:]):
        english, german = (" ".join(side).split() for side in zip(*half, strict=True))
        assert english.count("the") > 300 > 30 > german.count("the")


def test_it_is_only_for_testing(trained, tmp_path, capsys):
    with pytest.raises(mt.InputError, match="no train split. It has only test"):
        mt.train("wmt14-sample", out=tmp_path)
    with pytest.raises(mt.InputError, match="no valid split"):
        mt.train("copy", valid="wmt14-sample", out=tmp_path)
    with pytest.raises(mt.InputError, match="no valid split"):
        trained.evaluate("wmt14-sample", split="valid")
    assert main(["data", "wmt14-sample"]) == 0 and "1,000 pairs" in capsys.readouterr().out
