"""From a checkpoint's arrays, under their names, to ours."""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from minitransformer import files
from minitransformer.errors import InputError

TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}  # NumPy has no bfloat16


class Stored:
    """Safetensors files, read one array at a time: to map them would count them twice in memory."""

    def __init__(self, paths: list[Path]) -> None:
        self.entries: dict[str, tuple[Path, int, dict[str, Any]]] = {}
        for path in paths:
            try:
                with files.opened(path), open(path, "rb") as file:  # safetensors checks the header
                    header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
                    start = file.tell()
            except (OSError, ValueError) as error:
                raise InputError(f"{path} is damaged ({error}). Fetch it again.") from error
            header.pop("__metadata__", None)
            for name, entry in header.items():  # the first word depends on the class that saved it
                self.entries[re.sub(r"^(model|transformer)\.", "", name)] = (path, start, entry)

    def __getitem__(self, name: str) -> np.ndarray:
        """As float32."""
        path, start, entry = self.entries[name]
        if (kind := entry["dtype"]) not in TYPES:
            raise InputError(f"{name} is of type {kind}. Only {', '.join(TYPES)} can be read.")
        offset, shape = start + entry["data_offsets"][0], entry["shape"]
        array = np.fromfile(path, TYPES[kind], math.prod(shape), offset=offset).reshape(shape)
        if kind == "BF16":  # which is the upper half of a float32
            array = np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
        array = array.astype(np.float32, copy=False)
        if not np.isfinite([array.min(initial=0), array.max(initial=0)]).all():
            raise InputError(f"{name} is not an array of finite numbers.")
        return array

    def has_own_output(self, model: Any) -> bool:
        """Some checkpoints say that the two tables are tied, and yet hold two that differ."""
        first, second = (f"{name}.weight" for name in (model.INPUT, model.OUTPUT))
        if not {first, second} <= self.entries.keys():
            return False
        return hash(self[first].tobytes()) != hash(self[second].tobytes())  # one at a time


def stored_name(model: Any, name: str) -> str:
    """What the checkpoint calls our weight `name`, by the tables of the model's family."""
    part, _, kind = name.rpartition(".")
    is_tied = model.embedding is model.input_embedding
    tables = {"input_embedding": model.INPUT, "embedding": model.INPUT if is_tied else model.OUTPUT}
    owner, _, last = part.rpartition(".")
    part, linear = (owner, f".{model.LINEAR[last]}") if last in model.LINEAR else (part, "")
    theirs = (model.NAMES | tables).get(re.sub(r"\d+", "{}", part))
    if theirs is None:
        raise InputError(f"A checkpoint has no weight for {name}, which a part of your own adds.")
    numbers, kind = re.findall(r"\d+", part), "weight" if kind == "gain" else kind
    return f"{theirs.format(*numbers)}{linear}.{kind}"


def weights_for(model: Any, stored: Stored) -> dict[str, np.ndarray]:
    """Every weight of the model must be there, and every stored one must have a place."""
    names = {name: stored_name(model, name) for name, _ in model.named_parameters()}
    missing = [name for name in dict.fromkeys(names.values()) if name not in stored.entries]
    known = {*names.values(), f"{model.OUTPUT}.weight"}
    extra = [x for x in stored.entries if x not in known and not x.endswith(model.UNUSED)]
    for found, problem in ((missing, "lack"), (extra, "hold what config.json has no place for:")):
        if found:
            more = f", and {len(found) - 3} more" if found[3:] else ""
            raise InputError(f"Its weights {problem} {', '.join(found[:3])}{more}.")
    weights = {}
    for name, parameter in model.named_parameters():
        array = stored[names[name]]
        try:
            weights[name] = np.ascontiguousarray(model.arranged(name, array))
            fits = weights[name].shape == parameter.shape
        except (ValueError, IndexError):
            fits = False
        if not fits:
            raise InputError(f"{names[name]} has shape {array.shape}, against its config.json.")
    return weights
