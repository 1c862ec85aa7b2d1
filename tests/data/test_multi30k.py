import gzip
import hashlib
import os
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from minitransformer.data import Vocabulary, load_corpus
from minitransformer.data.datasets import multi30k
from minitransformer.errors import InputError

FILES = {
    f"raw/{split}.{language}.gz": gzip.compress(f"{split}\t{language}\nété\n".encode())
    for split in multi30k.SPLITS
    for language in ("en", "de")
}
REAL = Path(os.environ.get("MINITRANSFORMER_DATA", "absent")) / "multi30k"
needs_data = pytest.mark.skipif(not REAL.is_dir(), reason="MINITRANSFORMER_DATA has no multi30k/")


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """An empty cache, and a loopback port that is ours and refuses connections."""
    monkeypatch.setattr(multi30k, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "*")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(multi30k, "BASE_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setattr(multi30k, "TIMEOUT_SECONDS", 5)
        yield tmp_path / "cache"


@pytest.fixture
def small_files(monkeypatch):
    monkeypatch.delenv("MINITRANSFORMER_DATA", raising=False)
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in FILES.items()}
    monkeypatch.setattr(multi30k, "SHA256", hashes)


@pytest.fixture
def server(monkeypatch, cache, small_files):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            httpd.requests.append(self.path)
            data = httpd.files.get(self.path[1:])
            self.send_response(200 if data else 404)
            self.end_headers()
            self.wfile.write(data or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        httpd.files, httpd.requests = dict(FILES), []
        monkeypatch.setattr(multi30k, "BASE_URL", f"http://127.0.0.1:{httpd.server_port}")
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield httpd
        httpd.shutdown()


def test_downloads_once(server, cache):
    corpus = load_corpus("multi30k")
    assert corpus.train == [("train en", "train de"), ("été", "été")]
    assert corpus.notes == [f"Downloaded Multi30k to {cache}."]
    assert load_corpus("multi30k:de-en").valid[0] == ("val de", "val en")
    assert len(server.requests) == len(list((cache / "raw").iterdir())) == 6


def test_a_damaged_cache_is_downloaded_again(server, cache):
    load_corpus("multi30k")
    (cache / "raw/val.de.gz").write_bytes(b"half")
    assert load_corpus("multi30k").valid[0] == ("val en", "val de")
    assert server.requests[6:] == ["/raw/val.de.gz"]


def test_a_cache_that_cannot_be_written_is_no_obstacle(server, cache):
    cache.write_bytes(b"a file where the folder should be")
    corpus = load_corpus("multi30k")
    assert len(corpus.train) == 2 and "could not keep" in corpus.notes[0]


@pytest.mark.parametrize("served, cause", [(b"<html>Log in", "wrong SHA-256"), (None, "404")])
def test_a_bad_download_is_not_kept(server, cache, served, cause):
    server.files["raw/train.en.gz"] = served
    with pytest.raises(InputError, match=cause) as error:
        load_corpus("multi30k")
    assert f"Put them in {cache / 'raw'}" in str(error.value)
    assert not cache.exists()


def test_no_network(small_files, cache):
    with pytest.raises(InputError, match="MINITRANSFORMER_DATA") as error:
        load_corpus("multi30k")
    assert all(name in str(error.value) for name in [*FILES, str(cache / "raw")])
    assert load_corpus("copy").train


def test_the_users_folder_comes_first_and_is_checked(server, monkeypatch, tmp_path):
    (tmp_path / "multi30k/raw").mkdir(parents=True)
    for name, data in FILES.items():
        (tmp_path / "multi30k" / name).write_bytes(data)
    monkeypatch.setenv("MINITRANSFORMER_DATA", str(tmp_path))
    assert len(load_corpus("multi30k").test) == 2 and not server.requests
    (tmp_path / "multi30k/raw/val.en.gz").write_bytes(b"edited")
    with pytest.raises(InputError, match="val.en.gz has the wrong SHA-256"):
        load_corpus("multi30k")


@needs_data
@pytest.mark.parametrize(
    "name, beginnings",
    [
        ("multi30k", ("Two young", "Zwei junge")),
        ("multi30k:fr-en", ("Deux jeunes", "Two young")),
        ("multi30k-tok:de-en", ("zwei junge", "two young")),
    ],
)
def test_the_real_files(name, beginnings):
    corpus = load_corpus(name)
    assert (len(corpus.train), len(corpus.valid), len(corpus.test)) == (29_000, 1014, 1000)
    assert all(map(str.startswith, corpus.train[0], beginnings))
    assert corpus.tokenized == ("tok" in name) and not corpus.synthetic
    assert "Elliott" in corpus.description


@needs_data
@pytest.mark.slow
def test_bpe_restores_all_of_multi30k():
    corpus = load_corpus("multi30k")
    vocabulary = Vocabulary.learn((text for pair in corpus.train for text in pair), 8300)
    assert len(vocabulary) == 8300
    for pair in corpus.train + corpus.test:
        assert tuple(vocabulary.decode(vocabulary.encode(text)) for text in pair) == pair
