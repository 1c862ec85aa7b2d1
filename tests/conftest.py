import shutil

import pytest
from threadpoolctl import threadpool_limits

import minitransformer as mt
from tests.helpers import SMALL, VERSE, small_gpt, write_pairs


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Test processes run side by side, and the arrays are small."""
    with threadpool_limits(1, user_api="blas"):
        yield


@pytest.fixture(autouse=True)
def added_lessons(request):
    """A test knows no added lesson, but for the one that it is given."""
    from minitransformer.course.authoring.catalogue import added

    lesson = getattr(getattr(request.node, "callspec", None), "params", {}).get("lesson")
    if getattr(lesson, "is_added", False):
        added[lesson.number] = lesson
    yield
    added.clear()


@pytest.fixture(scope="session")
def pairs_file(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("data") / "pairs.tsv")


@pytest.fixture(scope="session")
def trained(pairs_file, tmp_path_factory):
    """A small finished run, which tests must not change."""
    out = tmp_path_factory.mktemp("runs") / "trained"
    return mt.train(pairs_file, out=out, steps=150, **SMALL)


@pytest.fixture(scope="session")
def text_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "verse.txt"
    path.write_bytes(VERSE.encode())
    return path


@pytest.fixture(scope="session")
def lm(text_file, tmp_path_factory):
    """A small finished language model of characters, which tests must not change."""
    out = tmp_path_factory.mktemp("runs") / "lm"
    return mt.train(text_file, out=out, steps=100, **small_gpt(tokenizer="characters"))


@pytest.fixture
def run_copy(trained, tmp_path):
    return shutil.copytree(trained.path, tmp_path / "copy")


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the report takes far longer than a few tiny steps."""
    monkeypatch.setattr("minitransformer.training.api.write_report", lambda *_: None)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("there is no chromium on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=flags)
