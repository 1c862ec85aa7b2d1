import subprocess
import sys
import warnings
from base64 import b64decode
from io import BytesIO
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from minitransformer import plots
from minitransformer.errors import InputError
from minitransformer.plots import BeamNode, GraphNode, text
from minitransformer.plots.charts import padded_batches
from minitransformer.plots.diagram import PARTS
from minitransformer.plots.style import number
from tests.plots.examples import AWKWARD, make_beam, make_graph, make_log, make_maps, sinusoids

LONG = [f"word{i}" for i in range(30)]
SCORES = np.random.default_rng(0).normal(size=(5, 5))
MASK = np.tri(5, dtype=bool)
FIGURES = {
    "attention": lambda: plots.attention(make_maps(heads=(2, 1)), gradient=True),
    "long attention": lambda: plots.attention(make_maps(LONG, LONG, (4, 4, 4))),
    "one token": lambda: plots.attention(make_maps([], [], (2,)), "decoder", gradient=True),
    "heatmaps": lambda: plots.heatmaps(
        {"mask": MASK, "masked": np.where(MASK, SCORES, -np.inf), "row": SCORES[0] * 1e-6},
        LONG[:5],
        LONG[:5],
        title="Masking",
    ),
    "positions": lambda: plots.positions(sinusoids(50, 32)),
    "lines": lambda: plots.lines({"a": ([1, 4, 16], [1, 0, 1e-3])}, "x", "y", "t", True, True),
    "bars": lambda: plots.bars({"a": [1, 2], "b": [3, -1]}, categories=["one", "two"]),
    "batches": lambda: padded_batches({"mixed": [[2, 9], [3]], "sorted": [[2, 3], [9]]}),
    "curves": lambda: plots.curves({"a": make_log(), "b": make_log(pace=30)}),
    "no rows": lambda: plots.curves([]),
    "one row": lambda: plots.curves(make_log(1)),
    "graph": lambda: plots.graph(*make_graph()),
    "beam": lambda: plots.beam_tree(make_beam(12, 2)),
    "diagram": lambda: plots.model_diagram("all"),
}


def drawn_texts(figure, monkeypatch):
    """Each text that is really drawn, with its box in pixels."""
    found, draw = [], Text.draw

    def record(self, renderer):
        draw(self, renderer)
        if self.get_visible() and self.get_text().strip():
            found.append((self.get_text(), self.get_window_extent(renderer)))

    canvas = FigureCanvasAgg(figure)
    if figure.get_layout_engine():
        canvas.draw()
        figure.set_layout_engine("none")
    monkeypatch.setattr(Text, "draw", record)
    canvas.draw()
    return found


def strings(figure):
    return [item.get_text() for item in figure.findobj(Text)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FIGURES)
def test_figure_is_quiet_and_its_texts_neither_overlap_nor_leave_it(name, monkeypatch, caplog):
    settings = dict(dict.items(matplotlib.rcParams))
    figure = FIGURES[name]()
    texts = drawn_texts(figure, monkeypatch)
    assert texts and figure.get_figwidth() <= 11.5
    for label, box in texts:
        assert figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max), label
    for (one, a), (other, b) in combinations(texts, 2):
        assert not a.padded(-1).overlaps(b.padded(-1)), (one, other)
    assert dict(dict.items(matplotlib.rcParams)) == settings
    assert not caplog.records


def test_matplotlib_loads_with_the_first_figure_and_pyplot_never():
    program = (
        "import sys; from minitransformer import plots; assert 'matplotlib' not in sys.modules;"
        "assert plots.heatmap([1])._repr_png_()[0].startswith(b'\\x89PNG');"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_attention_draws_the_chosen_head_beside_its_gradient():
    maps = make_maps()
    weight, gradient = plots.attention(maps, "decoder", 1, 2, gradient=True).axes[:2]
    np.testing.assert_array_equal(weight.images[0].get_array(), maps.weights["decoder"][1][2])
    np.testing.assert_array_equal(gradient.images[0].get_array(), maps.gradients["decoder"][1][2])
    assert [label.get_text() for label in weight.get_yticklabels()] == maps.target
    assert [label.get_text() for label in weight.get_xticklabels()] == maps.decoder_input
    low, high = gradient.images[0].get_clim()
    assert low == -high < 0


def test_the_gradients_of_a_figure_share_a_scale():
    maps = make_maps(heads=(1, 1))
    maps.gradients["cross"][1][0, 0, 0] = 1000
    _, first, _, second = plots.attention(maps, gradient=True).axes[:4]
    assert first.images[0].get_clim() == second.images[0].get_clim() == (-1000, 1000)


def test_the_space_before_a_token_is_drawn_as_a_dot():
    (axes, _) = plots.heatmap([[1, 2]], columns=["▁Kind", "ern"]).axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["·Kind", "ern"]


def test_each_batch_is_padded_to_its_own_longest_sentence_on_one_scale():
    left, right = padded_batches({"mixed": [[2, 9], [3]], "short": [[2, 3]]}).axes
    widths = [[bar.get_width() for bar in bars] for bars in left.containers]
    assert widths == [[9, 9], [2, 9], [3], [3]]
    assert left.get_xlim() == right.get_xlim()


def test_attention_averages_heads_and_skips_layers_without_the_head():
    maps = make_maps(heads=(3, 0, 1))
    mean = plots.attention(maps, head="mean").axes[0].images[0].get_array()
    np.testing.assert_allclose(mean, maps.weights["cross"][0].mean(axis=0))
    titles = [s for s in strings(plots.attention(maps, head=2)) if s.startswith("layer")]
    assert titles == ["layer 0, head 2"]


def test_negative_weights_get_colours_on_both_sides_of_zero():
    maps = make_maps(heads=(1,))
    maps.weights["cross"][0][0, 0, 0] = -2
    assert plots.attention(maps).axes[0].images[0].get_clim() == (-2, 2)


def test_heatmap_writes_small_matrices_only():
    assert {"0.50", "−1.25", "−∞", "0"} <= set(strings(plots.heatmap([[0.5, -1.25], [-np.inf, 0]])))
    assert not plots.heatmap(np.ones((30, 30))).axes[0].texts
    assert not plots.heatmap(SCORES, annotate=False).axes[0].texts


def test_heatmaps_can_share_a_scale():
    figure = plots.heatmaps({"a": [1, 2], "b": [-4, 0]}, shared_scale=True)
    assert {axes.images[0].get_clim() for axes in figure.axes} == {(-4, 4)}


def test_lines_tell_two_values_from_a_pair_of_lists():
    one, other = plots.lines({"y": (3, 4), "xy": ([1, 2], [5, 6])}).axes[0].lines
    assert one.get_xydata().tolist() == [[0, 3], [1, 4]]
    assert other.get_xydata().tolist() == [[1, 5], [2, 6]]


def test_bars_have_the_given_heights():
    assert [bar.get_height() for bar in plots.bars({"a": 2, "b": 0.5}).axes[0].patches] == [2, 0.5]


@pytest.mark.filterwarnings("error")
def test_curves_leave_a_gap_where_the_loss_is_not_finite():
    rows = [{"step": step, "loss": np.inf if step == 50 else 2.0} for step in range(200)]
    (axes,) = plots.curves(rows).axes
    smoothed = axes.lines[-1].get_ydata()
    assert np.isnan(smoothed[50]) and (np.delete(smoothed, 50) == 2).all()


@pytest.mark.parametrize(
    "value, expected", [(-0.0, "0"), (0.25, "0.25"), (-3, "−3"), (1024, "1024"), (2e-5, "2e−5")]
)
def test_short_numbers(value, expected):
    assert number(value) == expected


def test_each_part_of_the_diagram_lights_something_of_its_own():
    def colours(lit):
        axes = plots.model_diagram(lit).axes[0]
        return tuple(patch.get_facecolor() for patch in axes.patches)

    assert len({colours(lit) for lit in [(), *PARTS]}) == len(PARTS) + 1


@pytest.mark.parametrize(
    "make",
    [
        lambda s: plots.attention(make_maps([s], [s], (1,))),
        lambda s: plots.heatmap([[1]], [s], [s], s),
        lambda s: plots.lines({s: [1, 2]}, s, s, s),
        lambda s: plots.bars({s: 1}),
        lambda s: plots.curves({s: [{"step": 1, "loss": 1}]}),
        lambda s: plots.graph([GraphNode(s, s)], []),
        lambda s: plots.beam_tree([[BeamNode(0, s, -1.0)]]),
    ],
)
def test_dollars_and_underscores_stay_text(make):
    figure = make("_$x_$")  # as a formula, this would not parse
    figure.savefig(BytesIO(), format="png", dpi=30)
    assert "_$x_$" in strings(figure)


@pytest.mark.filterwarnings("error")
def test_chinese_uses_an_installed_font(caplog):
    if text._font_with("猫") is None:
        pytest.skip("no font with Chinese characters is installed")
    figure = plots.attention(make_maps(AWKWARD, ["猫", "が", "见"], (1,)))
    figure.savefig(BytesIO(), format="png")
    assert {"猫", "が", "见"} <= set(strings(figure))
    assert not caplog.records


def test_without_a_font_there_is_one_warning_that_names_one(monkeypatch):
    monkeypatch.setattr(text, "_font_with", lambda char: None if char > "\u3000" else text.FONT)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plots.heatmap([[1, 2]], ["猫"], ["狗", "见"]).savefig(BytesIO(), format="png")
    assert len(caught) == 1 and "Noto Sans CJK" in str(caught[0].message)


@pytest.mark.parametrize(
    "name, start", [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_save(tmp_path, name, start):
    plots.save(plots.heatmap([1]), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("name, message", [("a.jpg", ".png, .svg"), ("no/a.png", "Cannot write")])
def test_save_refuses(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        plots.save(plots.heatmap([1]), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: plots.attention(make_maps(), "cros"), "Did you mean 'cross'"),
        (lambda: plots.attention(make_maps(), layer=2), "no layer 2"),
        (lambda: plots.attention(make_maps(), head="max"), "no head 'max'"),
        (lambda: plots.attention(make_maps(gradients=False), gradient=True), "no gradients"),
        (lambda: plots.attention(plots.AttentionMaps([], [], [], {})), "no cross attention"),
        (
            lambda: plots.attention(plots.AttentionMaps(["a"], ["b"], ["c"], make_maps().weights)),
            r"shape \(4, 10, 9\)",
        ),
        (lambda: plots.heatmap(np.ones((2, 2, 2))), r"shape \(2, 2, 2\)"),
        (lambda: plots.heatmap([[1], [1, 2]]), "not an array"),
        (lambda: plots.heatmap(SCORES, rows=["a"]), "1 labels for 5 rows"),
        (lambda: plots.lines({"a": ([1], [1, 2])}), "1 x and 2 y"),
        (lambda: plots.lines({"a": [0, -1]}, log_y=True), "above zero"),
        (lambda: plots.bars({"a": [1, 2]}, categories=["x"]), "2 numbers for 1"),
        (lambda: plots.curves([{"loss": 1}]), "'step'"),
        (lambda: plots.graph([GraphNode("x")], [(0, 1)]), "does not join"),
        (lambda: plots.graph([GraphNode("x")] * 2, [(0, 1), (1, 0)]), "circle"),
        (lambda: plots.beam_tree([[BeamNode(0, "a", 0)], [BeamNode(1, "b", 0)]]), "parent 1"),
        (lambda: plots.beam_tree(make_beam(), best=(9, 0)), "no node at"),
        (lambda: plots.model_diagram(["embeding"]), "Did you mean 'embedding'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.slow
@pytest.mark.parametrize("pyplot_first", [False, True])
def test_a_notebook_shows_each_figure_once_and_sharp_with_or_without_pyplot(pyplot_first):
    nbformat, nbclient = pytest.importorskip("nbformat"), pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    shows = ["plots.model_diagram()", "display(plots.lines({'a': [1, 2]}))"]
    pyplot = "import matplotlib.pyplot as plt; plt.close(plt.subplots()[0])"
    sources = ["from minitransformer import plots", *([] if pyplot_first else shows)]
    sources += [pyplot, *shows]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(s) for s in sources])
    nbclient.NotebookClient(notebook, timeout=120).execute()
    for cell in notebook.cells:
        if cell.source in shows:
            (output,) = cell.outputs
            assert sorted(output.data) == ["image/png", "text/plain"]
            pixels = int.from_bytes(b64decode(output.data["image/png"])[16:20], "big")  # across
            assert pixels == pytest.approx(2 * output.metadata["image/png"]["width"], abs=2)


def test_one_noisy_last_step_does_not_bend_the_curve_up():
    rows = [{"step": step, "loss": 2.0 + (step == 1000)} for step in range(1, 1001)]
    assert plots.curves(rows).axes[0].lines[-1].get_ydata()[-1] < 2.2
