import pytest

from tests.pretrained.helpers import needs_the_extra, pretend_hub


@pytest.fixture(autouse=True)
def _extra():
    needs_the_extra()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    return pretend_hub(monkeypatch, tmp_path / "hub")
