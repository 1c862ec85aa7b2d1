"""A tiny run to ill-treat, and the means to."""

import os
import re
import shutil

import minitransformer as mt
from minitransformer.runs import RunFolder
from tests.helpers import small

TINY = small(width=16, feed_forward=16, dropout=0.1, average=0.6, batch_tokens=32) | {"steps": 6}


def resume(path, **options):
    return mt.train(resume=path, device="cpu", threads=1, quiet=True, **options)


def copies_before_each_rename(run, monkeypatch):
    """A list that fills with the folders that a crash could leave."""
    moments, replace = [], os.replace

    def copy_then_replace(draft, path):
        lock = shutil.ignore_patterns(".lock")  # Windows lets nobody else read it
        moments.append(shutil.copytree(run, run.parent / f"{len(moments)}", ignore=lock))
        replace(draft, path)

    monkeypatch.setattr(os, "replace", copy_then_replace)
    return moments


def edit_arrays(path, pattern, change):
    """Each array or note that matches goes through a function, gets a new name, or (None) goes."""
    folder = RunFolder(path.parent)
    arrays, notes = folder.read_arrays(path.name)
    for part in (arrays, notes):
        for key in [key for key in part if re.fullmatch(pattern, key)]:
            value = part.pop(key)
            if isinstance(change, str):
                part[change] = value
            elif change:
                part[key] = change(value)
    folder.write_arrays(path.name, arrays, **notes)
