"""The exported project computes what the library does, and reads files as people save them."""

import io
import sys
from importlib import import_module
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import nn, ops
from minitransformer.course.exporting.joining import joined
from minitransformer.course.exporting.template import FILES, spares_in
from minitransformer.nn import functional as F
from tests.course.projects import PAIRS, TINY, answers_with, python


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Our project, with every spare."""
    folder, answers = tmp_path_factory.mktemp("project"), answers_with()
    answers["relu"].spares |= {key for file in FILES for key, _ in spares_in(file)}
    for name, text in joined(answers).items():
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.fixture
def project(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    yield SimpleNamespace(**{file: import_module(file) for file in FILES})
    for file in FILES:
        del sys.modules[file]


SIZES = dict(vocab_size=9, width=6, heads=2, feed_forward=7, encoder_layers=2, decoder_layers=3)


def test_the_model_has_the_librarys_logits_and_gradients(project):
    ours = mt.Transformer(mt.Config(**SIZES, dropout=0.0)).double()
    theirs = project.models.MyTransformer(project.models.Config(**SIZES, dropout=0.0))
    assert [name for name, _ in theirs.named_parameters()] == list(ours.state_dict())
    for name, parameter in theirs.named_parameters():
        parameter.data = ours.state_dict()[name]
    source, read, wanted = np.array(
        [[[3, 4, 2], [5, 2, 0]], [[1, 6, 7], [1, 8, 0]], [[6, 7, 2], [8, 2, 0]]]
    )
    np.testing.assert_allclose(theirs(source, read).data, ours(source, read).data, atol=1e-12)
    for model, functions in [(ours, F), (theirs, project.ops)]:
        functions.cross_entropy(model(source, read), wanted, 0, 0.1).backward()
    for mine, right in zip(theirs.parameters(), ours.parameters(), strict=True):
        np.testing.assert_allclose(mine.grad, right.grad, atol=1e-12)


EXPRESSIONS = """
    -x - x[0] * 2; x / x[:, :1] ** 2 + 3 * x; mask * x; x @ x.mT; x.T; x.transpose(1, -1, 0)
    x.transpose((2, 0, 1)); x.reshape((6, -1)); x[[0, 0, 1]]; x.sum((0, 2)); x[x.argmax(0)]
    x.masked_fill(mask, -5.0); x.detach() * x; x * len(x) * x.ndim * float(x.mean())
    F.softmax(x, 1); F.where(mask, x, x[0] * 2); F.concatenate([x, 2 * x], -1)
    F.stack([x, x * x], -1); F.residual_dropout(x, x, 0.5, False); x.mean(1, keepdims=True)
    F.layer_norm(x, x[0, 0], x[1, 1]); F.embedding(x[0], [1, 1])
    F.positional_encoding(x, 3); F.cross_entropy(x[0], np.array([1, 0, 2]), reduction="sum")
    nn.Sequential(nn.ReLU(), nn.Dropout(0.5)).eval()(x - 1.5); mt.apply(ops.Softmax, x)
    mt.apply(ops.SplitHeads, x, heads=2); mt.apply(ops.MergeHeads, x.reshape(1, 2, 3, 4))
"""


def test_the_spares_mean_what_they_mean_in_the_library(project):
    values, mask = np.random.default_rng(0).uniform(1, 2, (2, 3, 4)), np.array([1, 0, 0, 1], bool)
    ours = {"mt": mt, "nn": nn, "ops": ops, "F": F}
    theirs = {"mt": project.engine, "nn": project.nn, "ops": project.ops, "F": project.ops}
    for expression in EXPRESSIONS.strip().replace("\n", ";").split(";"):
        results = []
        for names in (ours, theirs):
            x = names["nn"].Parameter(values)
            y = eval(expression.strip(), names | {"x": x, "mask": mask, "np": np})
            (y * np.random.default_rng(1).normal(size=y.shape)).sum().backward()
            results.append([y.numpy(), x.grad])
        for right, got in zip(*results, strict=True):
            np.testing.assert_allclose(got, right, atol=1e-12, err_msg=expression, strict=True)


def test_dropout_keeps_the_mean_and_float32(project):
    y = project.ops.dropout(project.engine.Tensor(np.ones(20_000, np.float32)), 0.2).data
    assert y.dtype == np.float32 and set(y.tolist()) == {0, 1.25} and abs(y.mean() - 1) < 0.02


def test_a_wide_beam_finds_the_best_of_all_translations(project):
    model = project.models.MyTransformer(
        project.models.Config(**SIZES | {"vocab_size": 4}, dropout=0)
    )
    source, scores = np.array([[3, 3, 2]]), {}
    for words in (x for length in range(4) for x in product([0, 1, 3], repeat=length)):
        logits = model(source, np.array([[1, *words]]))
        scores[(*words, 2)] = -project.ops.cross_entropy(logits, [*words, 2]).item()
    assert tuple(project.translate.beam_search(model, source, 4, 999)) == max(
        scores, key=scores.get
    )


def test_merges_are_lesson_10s_and_any_text_comes_back(project):
    text = " ".join(["sehen"] * 5 + ["gehen"] * 2 + ["seht"] * 3 + ["den"] * 4)
    merges = project.data.learn_merges([text], 5)
    assert merges == [("e", "n"), ("e", "h"), (" ", "s"), (" s", "eh"), (" seh", "en")]
    vocabulary = project.data.Vocabulary(merges)
    assert len(vocabulary.encode("sehen sehen")) == 3
    for unseen in ["Größe: 3,5 m!", "我喝茶 🍵", "हिन्दी"]:
        assert vocabulary.decode(vocabulary.encode(unseen)) == unseen


def pairs_in(project, content):
    file = io.BytesIO(content)
    file.name = "pairs.tsv"
    return project.data.read_pairs(file)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffa b\tü\r\nc\td\r\n",
        "a b\tü\rc\td",
        "a  b \tu\u0308\tCC BY\n\n\t\n\ufeffc\td\n",
        "a\u2028b\tü\nc\td",
        "a\rb\tü\nc\td",
    ],
)
def test_a_file_as_people_save_it(project, text):
    assert pairs_in(project, text.encode()) == [["a b", "ü"], ["c", "d"]]


def test_quotes_may_be_a_spreadsheets_so_they_get_a_note(project, capsys):
    assert pairs_in(project, b'"a, b"\tc "d"') == [['"a, b"', 'c "d"']]
    assert "Sentences in quotes: 1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a\tb\nc,d\n", "Line 2 of pairs.tsv needs"),
        (b"a\t\n", "Line 1 of"),
        ("a\tü".encode("cp1252"), "not UTF-8"),
        ("a\tb".encode("utf-16"), "not UTF-8"),
        ("a\tb".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused(project, content, words):
    with pytest.raises(SystemExit, match=words):
        pairs_in(project, content)


@pytest.mark.slow
def test_the_programs(folder):
    assert b"First run train.py" in python(folder, "translate.py").stderr
    (folder / "pairs.tsv").write_text(PAIRS + "a b " * 200 + "\tlong\n", "utf-8")
    for setting in ["--steps -1", "--layers 0", "--heads 3", "--dropout -0.5"]:
        assert b" must " in python(folder, f"train.py pairs.tsv {setting}").stderr
    (folder / "empty.tsv").touch()
    assert b"nothing to train on" in python(folder, "train.py empty.tsv").stderr
    assert b"38 pairs. 1 more were too long" in python(folder, f"train.py pairs.tsv {TINY}").stdout
    first = (folder / "model.npz").read_bytes()
    assert b"lower --lr" in python(folder, f"train.py pairs.tsv {TINY} --lr 1e30").stderr
    python(folder, "train.py pairs.tsv --steps 300 --width 32 --layers 1 --dropout 0 --lr 0.01")
    assert (folder / "old_model.npz").read_bytes() == first
    for beam in (1, 4):
        done = python(folder, f"translate.py --beam {beam}", b"the dog 3\n\nthe big dog 4")
        assert done.stdout.decode().splitlines() == ["der Hund 3 läuft", "", "der Hund 4 läuft"]
    done = python(folder, "translate.py --beam 1", b"the dog " * 150 + b"\nthe dog 3\n")
    assert b"Only the first 200 tokens" in done.stderr and len(done.stdout.splitlines()) == 2


@pytest.mark.slow
def test_the_gradient_test_fails_on_a_wrong_backward_pass(folder, tmp_path):
    for path in folder.glob("*.py"):
        text = path.read_text("utf-8").replace("return dy * self.keep", "return dy")
        (tmp_path / path.name).write_text(text, "utf-8")
    assert b"embedding.weight" in python(tmp_path, "test_gradients.py").stderr
