"""The docs' tables of results are those of benchmarks/results, and new measurements reach them."""

import re
import subprocess
import sys

import numpy as np
import pytest

import minitransformer as mt
from benchmarks import clock, folders, store, tables
from benchmarks.cells import Cells
from benchmarks.layouts import LABELS, LAYOUTS
from minitransformer import experiments


@pytest.mark.parametrize("page", tables.pages(), ids=lambda page: page.name)
def test_a_page_shows_the_stored_results(page):
    text = page.read_text("utf-8")
    assert tables.rewritten(text) == text, "Run python -m benchmarks.tables"
    assert not re.findall(r"^\s*<!-- *(?:results|end)\b.*", tables.MARKED.sub("", text), re.M)


@pytest.mark.parametrize("name", ["results.md", "experiments.md"])
def test_no_table_of_numbers_is_typed(name):
    typed = tables.MARKED.sub("", (tables.ROOT / "docs" / name).read_text("utf-8"))
    assert re.findall(r"^.*\|.*\b\d.*$", re.sub("`.*?`", "", typed), re.M) == []


def test_every_stored_table_is_shown_once_and_says_where_it_came_from():
    shown = [x for page in tables.pages() for x in tables.MARKED.findall(page.read_text("utf-8"))]
    assert {path.stem for path in store.RESULTS.iterdir()} == set(LAYOUTS)
    for name in LAYOUTS:
        entries = store.read(name)
        assert shown.count(name) == 1, name
        assert all(x.get("source") or (x["command"] and x["machine"]) for x in entries), name
        assert set(LABELS.get(name, ())) <= {entry["row"] for entry in entries}


def test_the_headline_has_a_figure_in_every_row():
    rows = tables.table("headline").splitlines()[2:]
    assert rows and all(re.search(r"\d\.\d", row.split("|")[2]) for row in rows)


@pytest.mark.parametrize(
    ("template", "value", "cell"),
    [
        ("{x:.2f}", [1.0, 2.0], "1.50"),
        ("{x:each .1f}", [1.0, 2.0], "1.0, 2.0"),
        ("{x:spread .0%}", [0.4, 0.5, 0.6], "50 ± 10%"),
        ("{x:spread .0%}", {"mean": 0.5, "sd": 0.1}, "50 ± 10%"),
        ("{x:spread .0%}", [0.5], "50%"),
        ("{x:range .1f}", {"median": 2.0, "low": 1.0, "high": 4.0}, "2.0 (1.0–4.0)"),
        ("{x:under}", 300, "under 6 minutes"),
        ("{x:.2f}", 37, "37"),
        ("{x} of {unmeasured}", 1, ""),
    ],
)
def test_cells(template, value, cell):
    assert Cells().fill(template, {"x": value}) == cell


def test_a_new_measurement_replaces_only_its_own_numbers(tmp_path):
    first, second = (store.Recorder("command", name, tmp_path) for name in ("one", "two"))
    first("bpe", "a", seconds=1.0, peak_mb=10)
    first("bpe", "b", seconds=2.0)
    assert tables.table("bpe", tmp_path).endswith("Measured on machine A.")
    second("bpe", "a", seconds=np.float32(3))
    second("bpe", "b", seconds=4.0)
    lines = tables.table("bpe", tmp_path).splitlines()[2:]
    assert lines == ["| a | 3.0 | 10 MB | A, B |", "| b | 4.0 |  | B |"]


def test_a_lost_end_marker_costs_no_prose():
    text = "<!-- results: bpe -->\nProse.\n<!-- results: norm -->\n<!-- end -->\n"
    assert "Prose." in tables.rewritten(text)


def test_runs_an_ablation_and_a_command_fill_their_tables(tmp_path, monkeypatch):
    def call(script, *words):
        monkeypatch.setattr(sys, "argv", ["script", *map(str, words), f"--store={tmp_path}"])
        script.main()

    data, grid = tmp_path / "pairs.tsv", tmp_path / "grid"
    data.write_text("".join(f"a b c {n}\t{n} c b a\n" for n in range(40)), "utf-8")
    options = {"preset": "toy", "steps": 2, "device": "cpu", "threads": 1, "quiet": True}
    rows = experiments.ablate(data, {"norm": ["pre"]}, out=grid, seeds=2, **options).rows
    call(folders, "norm", grid, "--command=ablate")
    (entry,) = store.read("norm", tmp_path)
    assert (entry["row"], entry["command"]) == ("pre", "ablate")
    losses = [row["loss"] for row in rows]
    expected = {"mean": np.mean(losses), "sd": np.std(losses, ddof=1)}
    assert entry["numbers"]["pairs.tsv_loss"] == pytest.approx(expected, rel=1e-5)

    call(folders, "multi30k", *(row["path"] for row in rows), "--row=toy", "--command=train")
    scores = [mt.load(row["path"]).evaluate().chrf for row in rows]
    assert tables.rows_of("multi30k", tmp_path)["toy"]["valid_chrf"] == pytest.approx(scores)

    call(clock, "demo", "exit 0")
    assert "`minitransformer demo` | 0." in tables.table("times", tmp_path)


def test_the_tables_need_only_the_standard_library():
    command = [sys.executable, "-S", "-c", "import benchmarks.tables"]
    subprocess.run(command, cwd=tables.ROOT, check=True)
