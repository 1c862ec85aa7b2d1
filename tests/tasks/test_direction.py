"""`evaluate` and `--valid` read their files the way round that the run was trained."""

import json

import pytest

import minitransformer as mt
from minitransformer.data import ReadOptions, load_corpus, read_pairs
from tests.helpers import SMALL

pytestmark = pytest.mark.usefixtures("no_report")
NEW = [("house", "Haus"), ("door", "Tür")]  # so that the words say nothing of the direction
KNOWN = [("one two five", "eins zwei fünf")]
FILES = {  # the header, whether German comes first, and the pairs
    "the same header": ("en\tde", False, NEW),
    "a swapped header": ("de\ten", True, NEW),
    "other names for the languages": ("German text\tEnglish text", True, NEW),
    "one name that is known": ("Deutsch\tsentence", True, NEW),
    "source and target": ("source\ttarget", True, NEW),
    "no header, and the same order": ("", False, NEW),
    "no header, and the other order": ("", True, KNOWN),
}


def write(path, header, swapped, pairs, encoding="utf-8"):
    lines = [header, *("\t".join(pair[:: -1 if swapped else 1]) for pair in pairs)]
    path.write_text("\n".join(lines).strip(), encoding)
    return path


def backwards(pairs):
    return [pair[::-1] for pair in pairs]


@pytest.fixture(scope="module")
def data(pairs_file, tmp_path_factory):
    path = tmp_path_factory.mktemp("direction") / "train.tsv"
    return write(path, "en\tde", False, read_pairs(pairs_file).pairs)


@pytest.fixture(scope="module", params=["de,en", "2,1"])
def german_to_english(request, data, tmp_path_factory):
    return mt.train(
        data, out=tmp_path_factory.mktemp("run"), columns=request.param, steps=1, **SMALL
    )


def scored(run, data, **options):
    return run.held_out(data, None, ReadOptions(**options))[0]


def as_the_release_stored_it(run, *options):
    stored = json.loads((run / "config.json").read_bytes())
    del stored["layout"]
    for option in options:
        stored["read_options"].pop(option)
    stored["read_options"].setdefault("columns", None)
    (run / "config.json").write_text(json.dumps(stored))


@pytest.mark.parametrize("kind", FILES)
def test_both_follow_the_run(german_to_english, data, tmp_path, kind):
    path, expected = write(tmp_path / "more.tsv", *FILES[kind]), backwards(FILES[kind][2])
    assert scored(mt.load(german_to_english.path, "cpu"), path) == expected
    for columns in ("de,en", "2,1"):
        assert load_corpus(data, path, options=ReadOptions(columns=columns)).valid == expected


def test_a_swapped_header_is_followed_without_columns_too(data, tmp_path):
    assert load_corpus(data, write(tmp_path / "a.tsv", "de\ten", True, NEW)).valid == NEW
    assert load_corpus("phrasebook", tmp_path / "a.tsv").valid == NEW


def test_columns_win_over_the_run(german_to_english, tmp_path):
    path = write(tmp_path / "more.tsv", "en\tde", False, KNOWN)
    assert scored(german_to_english, path, columns="en,de") == KNOWN


def test_two_files_are_known_by_their_languages(german_to_english, tmp_path):
    files = [
        write(tmp_path / f"a.{x}", "", False, [NEW[0][i : i + 1]])
        for i, x in enumerate(["en", "de"])
    ]
    assert (
        scored(german_to_english, files)
        == scored(german_to_english, files[::-1])
        == [("Haus", "house")]
    )


@pytest.mark.parametrize("columns", ["de,en", "2,1"])
def test_a_released_run_is_followed_by_its_columns(data, tmp_path, columns):
    run = mt.train(data, out=tmp_path / "run", columns=columns, steps=1, **SMALL).path
    as_the_release_stored_it(run)
    path = write(tmp_path / "more.tsv", "en\tde", False, NEW)
    assert scored(mt.load(run, "cpu"), path) == backwards(NEW)


def test_the_runs_encoding_serves_a_file_that_is_not_utf8(pairs_file, tmp_path):
    data = write(tmp_path / "a.tsv", "", False, read_pairs(pairs_file).pairs, "cp1252")
    run = mt.train(data, out=tmp_path / "run", encoding="cp1252", steps=1, **SMALL)
    for encoding in ("cp1252", "utf-8"):
        assert scored(run, write(tmp_path / "b.tsv", "", False, NEW, encoding)) == NEW


@pytest.mark.parametrize(
    "row, header, guess",
    [
        ("{}\t{}\t{} x", "", {"columns": "1,2"}),
        ("{}\t{}", "en\tswa\n", {"header": "no"}),
        ("{}\t{}\t{} x", "darija\tdarija_ar\teng\n", {"columns": "1,2", "header": "no"}),
        ('"{} ""x"""\t{}', "en\tswa\n", {"quotes": "text", "header": "no"}),
    ],
)
def test_a_released_run_resumes_on_the_pairs_that_it_began_with(tmp_path, row, header, guess):
    data, run = tmp_path / "a.tsv", tmp_path / "run"
    words = [a + b for a in "bcdfg" for b in ("ir", "ur", "or")]
    data.write_text(header + "\n".join(row.format(w, w.upper(), w) for w in words))
    whole = mt.train(data, out=tmp_path / "whole", steps=3, **guess, **SMALL)
    mt.train(data, out=run, steps=3, stop_after=1, **guess, **SMALL)
    as_the_release_stored_it(run, *guess)
    resumed = mt.train(resume=run, device="cpu", quiet=True)
    assert [row["loss"] for row in resumed.log] == [row["loss"] for row in whole.log]
