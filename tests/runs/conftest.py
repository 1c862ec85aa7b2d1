import shutil

import pytest

import minitransformer as mt
from tests.runs.damage import TINY


@pytest.fixture(scope="session")
def paused_original(pairs_file, tmp_path_factory):
    return mt.train(pairs_file, out=tmp_path_factory.mktemp("paused"), stop_after=4, **TINY).path


@pytest.fixture
def paused(paused_original, tmp_path):
    """A run that stopped after step 4 of 6, when its average had begun."""
    return shutil.copytree(paused_original, tmp_path / "paused")


@pytest.fixture(scope="session")
def finished(pairs_file, tmp_path_factory):
    """The same run, unbroken."""
    return mt.train(pairs_file, out=tmp_path_factory.mktemp("finished"), **TINY).path
