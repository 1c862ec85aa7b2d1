"""Three tiny checkpoints with random weights, as transformers 5.27 saved them.

The runs in tests/runs/format3 start from these, so never write them again.
"""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

CHECKPOINTS = Path(__file__).parent / "checkpoints"
FAMILIES = ("t5", "gpt2", "llama")
COMMIT = "0123456789abcdef0123456789abcdef01234567"
QUICK = {"device": "cpu", "threads": 1, "quiet": True}


def needs_the_extra():
    for module in ("huggingface_hub", "tokenizers", "jinja2", "psutil"):
        pytest.importorskip(module)


def tiny(family):
    return f"hf:{CHECKPOINTS / family}"


def copy_of(family, folder, **settings):
    """The name of a copy, whose config.json has these settings."""
    shutil.copytree(CHECKPOINTS / family, folder)
    edit(folder / "config.json", **settings)
    return f"hf:{folder}"


def edit(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


def http_error(status):
    error = OSError(f"status {status}")
    error.response = SimpleNamespace(status_code=status)
    return error


def pretend_hub(monkeypatch, folder):
    """The Hub has tiny/t5, tiny/gpt2 and tiny/llama. Returns their folders, and what was asked."""
    asked = []
    places = {f"tiny/{name}": folder / name / COMMIT for name in FAMILIES}
    for name in FAMILIES:
        shutil.copytree(CHECKPOINTS / name, places[f"tiny/{name}"])

    def download(repository, file, revision=None, local_files_only=False):
        asked.append((file, revision))
        if not (places[repository] / file).exists():
            raise http_error(404)
        return str(places[repository] / file)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: None)
    return places, asked
