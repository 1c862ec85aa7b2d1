"""A lesson's pretrained models are fetched before its kernel starts, or it says why not."""

from types import SimpleNamespace

import pytest

from minitransformer.course import __main__ as commands
from minitransformer.course.authoring.catalogue import Cell, Lesson
from minitransformer.course.publishing.running import NOT_RUN, fetch_models
from minitransformer.course.publishing.site.lessons import lesson_page, run_lesson
from minitransformer.errors import InputError
from minitransformer.pretrained import loading
from minitransformer.pretrained.hub import UnavailableError

CELLS = [
    Cell("markdown", 'Try "hf:only/mentioned" too.'),
    Cell("code", 'NAME = "hf:first/model-1.5"'),
    Cell("code", 'mt.load("hf:second/model"), mt.load("hf:first/model-1.5")', ("long",)),
]
SOURCE = """# %% [markdown]
# # Lesson 51: Away

# %% tags=["long"]
raise RuntimeError("hf:some/model")

# %%
print(6 * 7)

# %% [markdown]
# The end.
"""


@pytest.fixture
def hub(monkeypatch):
    """It notes whose weights were asked for, or raises its `error`."""
    hub = SimpleNamespace(fetched=[], error=None)

    def checkpoint(name):
        if hub.error:
            raise hub.error
        repository = SimpleNamespace(weight_files=lambda: hub.fetched.append(name))
        return SimpleNamespace(repository=repository)

    monkeypatch.setattr(loading, "Checkpoint", checkpoint)
    return hub


def test_each_model_in_the_code_is_fetched_once(hub):
    assert fetch_models(CELLS) is None
    assert hub.fetched == ["hf:first/model-1.5", "hf:second/model"]


def test_nothing_is_fetched_without_the_long_cells(hub):
    assert fetch_models(CELLS[:2]) is None and not hub.fetched


def test_only_a_model_that_cannot_be_had_is_a_reason_to_skip(hub):
    hub.error = UnavailableError("No network.")
    assert fetch_models(CELLS) == "No network."
    hub.error = InputError("It is damaged.")
    with pytest.raises(InputError, match="damaged"):
        fetch_models(CELLS)


@pytest.mark.slow
def test_a_run_and_a_page_say_why_and_go_on(hub, tmp_path, capsys):
    pytest.importorskip("ziamath")
    hub.error = UnavailableError("No network.")
    lesson = Lesson(tmp_path / "sources" / "51_away.py")
    lesson.path.parent.mkdir()
    lesson.path.write_text(SOURCE, "utf-8")
    assert commands.run(lesson, 0, with_work=False, out=None)
    printed = capsys.readouterr().out
    assert "SKIPPED the long cells. No network." in printed and "every claim" not in printed
    run_lesson(lesson, tmp_path)
    html = lesson_page(lesson, tmp_path)["51_away.md"]
    assert NOT_RUN.partition(",")[0] in html and '<pre class="output">42' in html
    assert "No network." in capsys.readouterr().err
    lesson.path.write_text(SOURCE.replace("6 * 7", "6 * 8"), "utf-8")
    edited = lesson_page(lesson, tmp_path)["51_away.md"]
    assert "42" not in edited and "was not run for this copy" in edited
