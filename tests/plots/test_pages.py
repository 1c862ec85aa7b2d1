import json
from base64 import b64decode
from html import escape
from html.parser import HTMLParser

import numpy as np
import pytest

from minitransformer import plots
from minitransformer.plots.style import SMALL
from minitransformer.plots.training_curves import separate_panels
from tests.plots.examples import AWKWARD, TARGET, make_log, make_maps

MARKUP = "</script><script>window.ran=1</script><img src=x> $body"


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts, self.links = [], [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def awkward_report():
    log = make_log(100, source=[MARKUP], target=[MARKUP] * 4)
    maps = make_maps(AWKWARD, TARGET, (4, 2))
    texts = MARKUP, MARKUP, {MARKUP: MARKUP}, {"a": {"b": MARKUP}}
    return plots.report_page(*texts, log, maps, results=[(MARKUP,) * 3], notes=[MARKUP])


def test_users_text_stays_text_and_nothing_is_linked():
    page = Parsed(awkward_report())
    assert page.tags.count("script") == 2 and page.tags.count("img") == 4
    # title, heading, description, fact (2), result (3), note, source, setting
    assert page.texts.count(MARKUP) == 11
    assert all(link.startswith("data:") for link in page.links)


def test_the_viewer_holds_the_labels_and_weights():
    maps = make_maps(AWKWARD)
    del maps.weights["encoder"]
    (data,) = (t for t in Parsed(plots.attention_page(maps)).texts if t.startswith('{"kinds"'))
    kinds = json.loads(data)["kinds"]
    assert list(kinds) == ["decoder", "cross"] and kinds["cross"]["keys"] == maps.source
    head = np.frombuffer(b64decode(kinds["cross"]["weights"][1][2]), "<f4")
    np.testing.assert_allclose(head, maps.weights["cross"][1][2].ravel(), rtol=1e-6)


def test_the_report_lists_the_steps_at_which_a_sample_changed():
    rows = [
        {"step": step, "samples": [{"source": "s", "reference": "b", "translation": translation}]}
        for step, translation in enumerate("aabb", start=1)
    ]
    texts = Parsed(plots.report_page("t", "", {}, {}, rows, None)).texts
    assert [text for text in texts if text.startswith("Step")] == ["Step 4", "Step 1", "Step 3"]
    assert "✓ exact" in texts


def test_a_report_needs_no_rows_or_maps_and_survives_an_undecodable_file_name():
    page = plots.report_page("caf\udce9", "", {}, {}, [], None)
    assert b"Nothing has been logged" in page.encode("utf-8") and "<script" not in page
    assert "Trust HTML" not in page  # nothing on it needs a script


@pytest.mark.slow
@pytest.mark.parametrize("which", ["attention", "report"])
def test_pages_in_a_browser(browser, tmp_path, which):
    maps = make_maps(AWKWARD, TARGET, (4, 2))
    path = tmp_path / "page.html"
    html = awkward_report() if which == "report" else plots.attention_page(maps, MARKUP)
    path.write_text(html, encoding="utf-8")
    page = browser.new_page(has_touch=True)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(path.as_uri())

    def check(selector, expected, tolerance=0.0051):
        shown = [float(t.replace("−", "-")) for t in page.locator(selector).all_text_contents()]
        np.testing.assert_allclose(shown, expected, atol=tolerance)

    queries, keys = page.locator("#queries .word"), page.locator("#keys .word")
    assert page.locator("#keys .token").all_text_contents() == maps.source
    queries.nth(2).hover()
    check("#keys .weight", maps.weights["cross"][1].mean(axis=0)[2])

    page.click("#layer-0")
    page.click("#head-3")
    page.check("#gradient")
    queries.nth(4).focus()
    page.keyboard.press("Tab")
    check("#keys .weight", maps.weights["cross"][0][3, 5])
    check("#keys .gradient", maps.gradients["cross"][0][3, 5], tolerance=0.00051)

    page.click("#kind-decoder")
    page.click("#layer-1")  # which has no head 3
    assert page.get_attribute("#head-mean", "aria-pressed") == "true"
    page.click("#map-1-1")
    keys.nth(1).tap()
    check("#queries .weight", maps.weights["decoder"][1][1, :, 1])

    assert page.inner_text("h1") == MARKUP and page.evaluate("window.ran") is None
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not errors


@pytest.mark.slow
@pytest.mark.parametrize("width, columns", [(390, 1), (1280, 2)])
def test_the_panels_stack_on_a_phone_and_can_be_read(browser, width, columns):
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.set_content(awkward_report())
    boxes = [image.bounding_box() for image in page.locator(".curves img").all()]
    assert len(boxes) == 4 and len({box["x"] for box in boxes}) == columns
    for box, figure in zip(boxes, separate_panels(make_log(100)).values(), strict=True):
        assert SMALL / 72 * box["width"] / figure.get_figwidth() >= 11  # a tick's label, in pixels
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["", "allow-scripts"])  # as JupyterLab's, before and after
def test_a_page_whose_scripts_are_blocked_says_what_to_press(browser, sandbox):
    page = browser.new_page()
    for html in (awkward_report(), plots.attention_page(make_maps())):
        page.set_content(f'<iframe sandbox="{sandbox}" width=900 srcdoc="{escape(html)}"></iframe>')
        frame = page.frame_locator("iframe")
        assert ("Trust HTML" in frame.locator("main").inner_text()[:300]) == (not sandbox)
        assert frame.locator("#viewer").is_visible() == bool(sandbox)
