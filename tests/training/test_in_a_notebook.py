"""Bars and notes in a real kernel, and what the saved notebook keeps of them."""

import pytest

from tests.helpers import SMALL

nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
pytest.importorskip("ipykernel")
pytestmark = pytest.mark.slow

SETUP = """
import hashlib, http.server, os, pathlib, sys, threading
sys.modules["ipywidgets"] = None
os.environ["no_proxy"] = "*"
import minitransformer as mt
assert "tqdm" not in sys.modules
from minitransformer import progress
progress.DELAY_SECONDS = 0
"""
DOWNLOAD = """
from minitransformer.data.datasets.download import download

class Files(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass

data = bytes(300_000)
pathlib.Path("a&b").write_bytes(data)
server = http.server.HTTPServer(("127.0.0.1", 0), Files)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
assert download(url, "a&b", hashlib.sha256(data).hexdigest(), len(data)) == data
"""


@pytest.fixture(scope="module")
def outputs(pairs_file, tmp_path_factory):
    def train(**options):
        return f"run = mt.train({str(pairs_file)!r}, **{SMALL | {'steps': 30} | options!r})"

    cells = {
        "setup": SETUP,
        "train": train(quiet=False),
        "pause": train(quiet=False, stop_after=6),
        "quiet": train(quiet=True),
        "download": DOWNLOAD,
    }
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells.values())])
    resources = {"metadata": {"path": str(tmp_path_factory.mktemp("notebook"))}}
    nbclient.NotebookClient(notebook, timeout=300, resources=resources).execute()
    assert "widgets" not in notebook.metadata
    return {name: cell.outputs for name, cell in zip(cells, notebook.cells, strict=True)}


def bars(outputs):
    """Those that are still on show."""
    return [x.data for x in outputs if "data" in x and x.data["text/html"]]


def test_nothing_is_on_red_and_no_bar_is_drawn_in_a_stream(outputs):
    streams = [x for cell in outputs.values() for x in cell if x.output_type == "stream"]
    assert [x.text for x in streams if x.name == "stderr" or "\r" in x.text] == []
    said = "".join(x.get("text", "") for x in outputs["train"])
    assert all(note in said for note in ("Data:", "step 30: validation loss", "Trained for"))
    assert outputs["quiet"] == []


@pytest.mark.parametrize("cell, step", [("train", 30), ("pause", 6)])
def test_one_bar_stays_and_it_shows_the_last_step(outputs, cell, step):
    (bar,) = bars(outputs[cell])
    assert sorted(bar) == ["text/html", "text/plain"]
    assert f'<progress value="{step}" max="30"' in bar["text/html"] and "|" not in bar["text/html"]
    assert all(f"step {step}/30, loss" in text for text in bar.values())


def test_a_download_has_the_same_bar(outputs):
    (bar,) = bars(outputs["download"])
    assert '<progress value="300000" max="300000"' in bar["text/html"]
    assert "Downloading a&amp;b: 100%" in bar["text/html"]
