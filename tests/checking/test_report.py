"""The report in a notebook, and its figures."""

import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import minitransformer as mt
from minitransformer import ops
from tests.checking.gallery import GALLERY

pytestmark = pytest.mark.filterwarnings("error")
X = np.log([1.0, 3.0])  # its softmax is [1/4, 3/4]
DIAGONAL = GALLERY["softmax_as_sigmoid"].target


@pytest.fixture
def error():
    with pytest.raises(AssertionError) as caught:
        mt.gradcheck(DIAGONAL, X)
    return caught.value


def test_the_error_carries_the_report_and_can_cross_processes(error):
    assert str(error) == str(error.report) == str(pickle.loads(pickle.dumps(error)))


def test_the_pictures_are_the_jacobians_and_their_difference(error):
    shown = [
        np.array(image.get_array())
        for a in error.report.plot_jacobians().axes
        for image in a.images
    ]
    analytic, numeric, difference = (matrix * 16 / 3 for matrix in shown if matrix.shape == (2, 2))
    assert np.allclose(analytic, [[1, 0], [0, 1]])
    assert np.allclose(numeric, [[1, -1], [-1, 1]])
    assert np.allclose(difference, [[0, 1], [1, 0]])
    assert "diagonal" in (html := error.report._repr_html_()) and "<img" in html


def test_the_error_falls_with_the_step_only_for_a_right_gradient(error):
    right = mt.gradcheck(ops.Softmax, X).plot_step_sizes().axes[0].lines[0].get_ydata()
    wrong = error.report.plot_step_sizes().axes[0].lines[0].get_ydata()
    assert min(right) < 1e-9 and min(right[0], right[-1]) > 1e-6
    assert min(wrong) > 0.1


def test_figures_are_drawn_under_the_overrides_of_the_check():
    with mt.override(ops.Softmax, DIAGONAL), pytest.raises(mt.GradientError) as caught:
        mt.gradcheck(lambda x: mt.nn.functional.softmax(x) * 2, X)
    assert min(caught.value.report.plot_step_sizes().axes[0].lines[0].get_ydata()) > 0.1


@pytest.mark.parametrize("name", ["return_forgotten", "not_written", "sum_not_spread_back"])
def test_without_a_gradient_there_is_text_and_no_picture(name):
    report = GALLERY[name].report()
    assert name in (html := report._repr_html_()) and "<img" not in html
    with pytest.raises(mt.InputError, match="nothing to draw"):
        report.plot_step_sizes()


def test_an_unknown_input_is_refused(error):
    with pytest.raises(mt.InputError, match="Choose from: x"):
        error.report.plot_jacobians("gain")


def test_the_manual_shows_the_real_diagnosis_and_every_cause(capsys):
    page = (Path(__file__).parents[2] / "docs" / "gradcheck.md").read_text(encoding="utf-8")
    exec(page.split("```python")[1].split("```")[0], {})
    assert capsys.readouterr().out == page.split("```text\n")[1].split("```")[0]
    assert all(f"`{cause}`" in page for mistake in GALLERY.values() for cause in mistake.causes)


def test_a_notebook_draws_an_uncaught_failure_once(error, monkeypatch):
    shown = []
    notebook = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: notebook))
    display = SimpleNamespace(display=lambda data, raw: shown.append(data["text/html"]))
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    monkeypatch.setattr(error.report, "_picture_html", lambda: "<img>")
    assert error._render_traceback_() == error._render_traceback_() == [f"GradientError: {error}"]
    assert shown == ["<img>"]


def test_a_cause_that_spoils_several_gradients_is_explained_once():
    class Negated(mt.ops.Multiply):
        def backward(self, dy):
            return super().backward(-dy)

    with pytest.raises(mt.GradientError) as caught:
        mt.gradcheck(Negated, np.array([2.0, 3.0]), np.array([5.0, 7.0]))
    assert len(caught.value.report.findings) == 2
    assert str(caught.value).count("cause (") == 1 and "as above" in str(caught.value)
