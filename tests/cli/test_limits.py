"""Past a limit, the refusal comes within 2 GB of memory, and names the option that raises it."""

import gzip
import os
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9))
from minitransformer.cli.main import main
sys.exit(main(sys.argv[1:]))
"""
NARROW = "--set width=2 --set heads=1 --set feed_forward=1"
BOMBS = {"line.gz": b"a", "pairs.gz": b"a" * 499 + b"\t" + b"b" * 499 + b"\n", "blank.gz": b"\n"}
CASES = [
    ("translate RUN -i line.gz", "--max-line-chars"),
    ("data pairs.gz", "--max-corpus-mb"),
    ("train blank.gz", "--max-corpus-mb"),
    ("evaluate RUN --beam 1000000000", "--max-beam"),
    ("train PAIRS --set width=1000000", "max_parameters"),
    (f"train PAIRS {NARROW} --set encoder_layers=1000000", "max_parameters"),
    ("train PAIRS --set batch_tokens=1000000000000", "max_parameters"),
    ("train PAIRS --set accumulate=1000000000", "max_parameters"),
    ("train PAIRS --set vocab_size=1000000000", "vocab_size"),
    ("train PAIRS --set feed_forward=4000000 --set max_parameters=9999999999", "Out of memory"),
]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(("line", "named"), CASES)
def test_a_refusal_fits_in_2_gb(trained, pairs_file, tmp_path, line, named):
    for name in BOMBS.keys() & line.split():  # 3 GB when unpacked
        megabyte = BOMBS[name] * (10**6 // len(BOMBS[name]))
        (tmp_path / name).write_bytes(gzip.compress(megabyte) * 3000)
    words = [{"RUN": trained.path, "PAIRS": pairs_file}.get(word, word) for word in line.split()]
    # Each thread of BLAS reserves address space, and CUDA reserves far more.
    words += ["--device=cpu", "--threads=1"] if words[0] != "data" else []
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *words],
        cwd=tmp_path,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert result.returncode == 2 and named in result.stderr, result.stderr
    assert "Traceback" not in result.stderr and not (tmp_path / "runs").exists()


def test_each_limit_is_in_the_docs_with_its_value_and_its_option():
    from minitransformer import Config
    from minitransformer.data import ReadOptions, bpe
    from minitransformer.data.reading import lines
    from minitransformer.tasks.translation.translator import MAX_BEAM
    from minitransformer.training import limits

    rows = (DOCS / "training.md").read_text("utf-8").partition("## Limits")[2].splitlines()
    for value, option in [
        (ReadOptions().max_line_chars, "--max-line-chars"),
        (ReadOptions().max_corpus_mb, "--max-corpus-mb"),
        (ReadOptions().max_corpus_mb * lines.LINES_PER_MB, "--max-corpus-mb"),
        (Config().max_length, "--max-length"),
        (MAX_BEAM, "--max-beam"),
        (Config().max_parameters, "max_parameters"),
        (limits.MAX_LAYERS, "max_parameters"),
        (limits.MAX_UPDATE_TOKENS, "max_parameters"),
        (bpe.MAX_SIZE, "vocab_size"),
    ]:
        assert any(f" {value:,} " in row and option in row for row in rows), (value, option)
