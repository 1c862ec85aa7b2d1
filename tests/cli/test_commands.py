import json
import os
import subprocess
from pathlib import Path

import pytest

from minitransformer.cli.main import COMMANDS
from tests.helpers import SMALL_FLAGS, command, run_program


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_and_is_documented(cli, name):
    status, out, _ = cli(name, "--help")
    assert status == 0 and f"minitransformer {name}" in out
    page = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    flags = {
        word.strip("[],") for word in out.partition("\n\n")[0].split() if word.startswith("[--")
    }
    assert f"minitransformer {name}" in page and {f for f in flags if f not in page} == set()


def test_train_pauses_resumes_and_says_where_it_runs(cli, pairs_file, tmp_path):
    run = tmp_path / "run"
    status, out, err = cli(
        "train", pairs_file, "--out", run, "--steps", 4, "--stop-after", 2, *SMALL_FLAGS
    )
    assert (status, out.strip()) == (0, str(run))
    assert "Device: cpu" in err and "--resume" in err and "left" in err
    status, _, err = cli("train", "--resume", run)
    assert status == 0 and "Resuming after step 2" in err and "validation loss" in err


def test_two_aligned_files_train_and_evaluate(cli, pairs_file, tmp_path):
    rows = [line.split("\t") for line in pairs_file.read_text(encoding="utf-8").splitlines()]
    files = tmp_path / "a.en", tmp_path / "a.de"
    for side, path in enumerate(files):
        path.write_text("\n".join(row[side] for row in rows), encoding="utf-8")
    assert cli("train", *files, "--out", tmp_path / "run", "--steps", 1, *SMALL_FLAGS)[0] == 0
    status, out, _ = cli("evaluate", tmp_path / "run", "--json", *files, "--beam", 1)
    assert status == 0 and json.loads(out)["sentences"] == len(rows)


def test_evaluate_prints_json(cli, trained):
    status, out, err = cli("evaluate", trained.path, "--json")
    scores = json.loads(out)
    assert status == 0 and set(scores) == {"bleu", "chrf", "exact", "sentences", "signature"}
    assert scores["sentences"] == 15 and scores["exact"] > 0.8 and "validation pairs" in err
    assert "Go by chrF" in err  # its sentences have two or three words


def test_a_named_corpus_is_scored_on_its_test_split(cli, tmp_path):
    cli("train", "copy", "--out", tmp_path, "--steps", 1, *SMALL_FLAGS)
    status, out, err = cli("evaluate", tmp_path, "--beam", 1)
    assert status == 0 and "test split" in err and "ynthetic" in err and "nrefs:1" in out


def test_translate_gives_a_line_for_each_line(cli, trained, tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes(b"five\r\n\r\none two")
    assert cli("translate", trained.path, "-i", source, "-o", target)[0] == 0
    assert target.read_text(encoding="utf-8") == "fünf\n\neins zwei\n"


def test_translate_spares_its_files_when_it_cannot_start(cli, trained, tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_bytes("été".encode("cp1252"))
    target.write_text("earlier work")
    for words in (["-i", target], ["-i", source], ["-i", tmp_path / "none"], ["--beam", 0]):
        assert cli("translate", trained.path, "-o", target, *words)[0] == 2
    assert target.read_text() == "earlier work"


def test_translate_does_not_write_over_its_standard_input(cli, trained, tmp_path, monkeypatch):
    path = tmp_path / "in.txt"
    path.write_text("one\n")
    with open(path) as file:
        monkeypatch.setattr("sys.stdin", file)
        assert cli("translate", trained.path, "-o", path)[0] == 2
    assert path.read_text() == "one\n"


def test_translate_keeps_odd_and_overlong_lines_in_their_places(cli, trained, tmp_path):
    lines = ["one\u2028two", "five\x85ten", "ten\rone", "\x0c", "two " * 20, "\ufefftwelve"]
    (tmp_path / "in.txt").write_bytes("\n".join(lines).encode())
    status, out, err = cli("translate", trained.path, "-i", tmp_path / "in.txt", "--max-length", 2)
    assert status == 0 and "first 2 of the 20 tokens" in err
    assert out == "eins zwei\nfünf zehn\nzehn eins\n\nzwei zwei\nzwölf\n"


def test_translate_answers_each_line_at_once_in_any_locale_and_ends_on_a_closed_pipe(trained):
    env = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii", "PYTHONUTF8": "0"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    words = command("translate", trained.path, "--device", "cpu")
    with subprocess.Popen(words, env=env, bufsize=0, **pipes) as process:
        process.stdin.write(b"twelve\n")
        assert process.stdout.readline().decode("utf-8").strip() == "zwölf"
        process.stdout.close()
        process.stdin.write(b"one\n")
        assert process.wait(timeout=60) == 0
        assert process.stderr.read().strip() == b"Device: cpu"


def test_data_shows_and_dumps(cli, pairs_file):
    assert cli("data", pairs_file, "--dump")[1] == pairs_file.read_text(encoding="utf-8")
    status, out, _ = cli("data", pairs_file, "--columns", "2,1")
    assert status == 0 and "155 pairs" in out and "eins\n -> one" in out and "1 to 3" in out
    assert "ynthetic" in cli("data", "phrasebook")[1]


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"PNG"), ("svg", b"<svg"), ("html", b"<html")]
)
def test_attention_writes_each_format(cli, trained, tmp_path, suffix, start):
    path = tmp_path / f"map.{suffix}"
    assert cli("attention", trained.path, "one two", "--out", path)[:2] == (0, "eins zwei\n")
    assert start in path.read_bytes()[:400]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train"], "Say what to train on"),
        (["train", "revers"], "Did you mean 'reverse'"),
        (["train", "a", "b", "c"], "not 3"),
        (["train", "copy", "--ste", "1"], "--ste"),
        (["train", "copy", "--set", "hedas=2"], "Did you mean 'heads'"),
        (["translate", "nowhere"], "no run folder nowhere"),
        (["evaluate", "RUN", "--split", "test"], "no test split"),
        (["attention", "RUN", "one", "--out", "map.gif"], "map.gif"),
        (["attention", "RUN", " ", "--out", "map.png"], "blank"),
        (["attention", "RUN", "one", "--out", "nowhere/map.html"], "nowhere"),
    ],
)
def test_a_mistake_ends_in_a_message_and_status_2(cli, trained, words, message):
    status, out, err = cli(*(trained.path if word == "RUN" else word for word in words))
    assert (status, out) == (2, "") and message in err


def test_the_module_is_the_same_program():
    assert run_program("--version").stdout.startswith(b"minitransformer ")
