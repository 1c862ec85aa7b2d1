"""Where a checkpoint's files come from: the Hugging Face Hub, its cache, or a local folder."""

import hashlib
import json
import os
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from minitransformer.errors import InputError
from minitransformer.files import expanded

PREFIX = "hf:"
CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"


class UnavailableError(InputError):
    """The model cannot be had here: there is no network, no access, or no `pretrained` extra."""


def is_pretrained(name: object) -> bool:
    """A Path is always a run folder."""
    return isinstance(name, str) and name.startswith(PREFIX)


def from_extra(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise UnavailableError(
            f"Pretrained models need {error.name or module}. Install the pretrained extra, with "
            'pip install ".[pretrained]" in the checkout.'
        ) from error


class Repository:
    """The files of "hf:NAME". All come from one commit: `commit`, or else the newest."""

    def __init__(self, name: str, commit: str | None = None) -> None:
        self.place, self.commit = name.removeprefix(PREFIX), commit
        self.is_local = os.path.isdir(expanded(self.place))
        if self.is_local:
            self.place = os.path.abspath(expanded(self.place))
        elif os.path.isfile(expanded(self.place)):
            raise InputError(f"{self.place} is a file. After hf:, name the model's whole folder.")
        elif not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", self.place):
            raise InputError(
                f"There is no folder {self.place!r}, and that is no name on the Hub, as in "
                "hf:google-t5/t5-small."
            )
        self.name = PREFIX + self.place
        self.is_offline = not self.is_local and not _hub_answers(self.place)
        config = self.required(CONFIG)
        self.commit = None if self.is_local else config.parent.name  # the cache's own layout

    def file(self, name: str) -> Path | None:
        """Its place on this computer, once it is downloaded. None if it cannot be had."""
        if self.is_local:
            return path if os.path.isfile(path := Path(self.place, name)) else None
        hub = from_extra("huggingface_hub")
        try:
            where = {"revision": self.commit, "local_files_only": self.is_offline}
            return Path(hub.hf_hub_download(self.place, name, **where))
        except Exception as error:  # each version of the library has another client underneath
            status = _status(error)
            if self.is_offline or (status == 404 and name != CONFIG):
                return None
            if status in (401, 403, 404):
                raise UnavailableError(
                    f"The Hub has no {self.place}{f' at {self.commit}' if self.commit else ''} "
                    f"that you may read (status {status}), and there is no such folder. Check the "
                    "name. For a gated model, accept its terms, and log in with `hf auth login`."
                ) from error
            raise UnavailableError(f"Cannot download {name} of {self.name}: {error}") from error

    def required(self, name: str, cure: str = "") -> Path:
        if path := self.file(name):
            return path
        if self.is_offline:
            raise UnavailableError(
                f"The Hub cannot be reached, and {name} of {self.name} is not in the cache. Check "
                "the network and HF_HUB_OFFLINE, or copy the model here and name its folder, as in "
                "hf:FOLDER. docs/pretrained.md says how."
            )
        raise InputError(f"{self.name} has no {name}. {cure}".strip())

    def text(self, name: str) -> str | None:
        try:
            return path.read_text("utf-8-sig") if (path := self.file(name)) else None
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot read {name} of {self.name}: {error}") from error

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        try:
            values = {} if (text := self.text(name)) is None else json.loads(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(f"{name} of {self.name} is damaged: {error}.") from error
        if not isinstance(values, dict):
            raise InputError(f"{name} of {self.name} is damaged: it is not a JSON object.")
        return values

    def weight_files(self) -> list[Path]:
        """This is the large download."""
        cure = "Only safetensors are read, since a pickle such as pytorch_model.bin can run code."
        if self.file(WEIGHTS) or not (index := self.json(INDEX)):
            return [self.required(WEIGHTS, cure)]
        shards = index.get("weight_map")
        names = set(map(str, shards.values())) if isinstance(shards, dict) else set()
        if not names or not all(re.fullmatch(r"[\w.-]+\.safetensors", name) for name in names):
            raise InputError(f"{INDEX} of {self.name} does not list safetensors files beside it.")
        return [self.required(name, f"{INDEX} lists it.") for name in sorted(names)]

    def revision(self) -> str:
        """The commit. A folder has none, so there it is a digest of the weights."""
        if self.commit:
            return self.commit
        digest = hashlib.sha256()
        for path in self.weight_files():
            with open(path, "rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        return digest.hexdigest()


def _hub_answers(place: str) -> bool:
    """Asked once. Without a network, each download would try again for half a minute."""
    hub = from_extra("huggingface_hub")
    try:
        hub.get_hf_file_metadata(hub.hf_hub_url(place, CONFIG), timeout=10)
    except Exception as error:
        return _status(error) in (401, 403, 404)
    return True


def _status(error: Exception) -> int | None:
    """HTTP's status. A mirror's answer comes wrapped in another error."""
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    return getattr(response, "status_code", None)
