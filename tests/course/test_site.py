"""The built site. CI builds all of it, and names its folder in MINITRANSFORMER_SITE."""

import os
import re
import subprocess
import sys
from functools import cache
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from minitransformer.course.authoring.catalogue import find_lesson, lessons
from minitransformer.course.authoring.solutions import STUB
from minitransformer.course.publishing.site.source import citations

pytestmark = pytest.mark.slow
# On a phone the theme scrolls the text's own column, and not the window.
TOO_WIDE = """[...document.querySelectorAll("html, .content")].some(
    (box) => box.scrollWidth > box.clientWidth)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("MINITRANSFORMER_SITE"):
        return Path(built).resolve()
    pytest.importorskip("sphinx")
    folder = tmp_path_factory.mktemp("site").resolve()
    words = [sys.executable, "-m", "minitransformer.course", "pages", "5", "--strict"]
    subprocess.run([*words, "--out", folder], check=True)
    return folder


def pages_of(site):
    return [page for page in sorted(site.rglob("*.html")) if page.parent.name != ".outputs"]


@cache
def html_of(page):
    return page.read_text("utf-8")


def article(page):
    return html_of(page).partition("<article")[2].partition("</article>")[0]


def words_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


@cache
def anchors_in(page):
    return set(re.findall(r'<[^>]*\sid="([^"]+)"', html_of(page)))


def faults_in(page):
    """Each link that leads nowhere, and each thing that the page would fetch from outside."""
    for tag, address in set(re.findall(r'<(\w+)[^>]*\s(?:href|src)="([^"]*)"', html_of(page))):
        url = urlsplit(unescape(address))
        if url.scheme or url.netloc:
            if tag != "a" and url.scheme != "data":
                yield address
            continue
        target = Path(os.path.normpath(page.parent / unquote(url.path))) if url.path else page
        if not target.is_file() or url.fragment and unquote(url.fragment) not in anchors_in(target):
            yield address


def test_no_link_is_dead_and_nothing_comes_from_outside(site):
    assert len(pages_of(site)) > 300
    assert [(page.name, fault) for page in pages_of(site) for fault in faults_in(page)] == []
    for sheet in site.rglob("*.css"):
        assert not re.search(r"""(url\(|@import )["']?(https?:)?//""", html_of(sheet)), sheet


def test_a_dead_link_and_an_outside_request_are_noticed(tmp_path):
    good = '<a href="#here" id="here"></a><a href="https://example.org/paper"></a>'
    bad = '<a href="gone.html"></a><a href="page.html#gone"></a><img src="//example.org/x.png">'
    (tmp_path / "page.html").write_text(good + bad, "utf-8")
    assert set(faults_in(tmp_path / "page.html")) == {
        "gone.html",
        "page.html#gone",
        "//example.org/x.png",
    }


def test_every_file_that_a_lesson_cites_is_a_link(site):
    for lesson in lessons():
        prose = " ".join(cell.text for cell in lesson.cells if cell.kind == "markdown")
        links = re.findall(
            r'<a [^>]*href="([^"]+)"><code.*?</a>', article(site / f"{lesson.name}.html")
        )
        for name in [
            *re.findall(r"`((?:minitransformer|docs)/[\w/.-]+\.\w+)`", prose),
            "docs/glossary.md",
        ]:
            assert f"{name.removesuffix('.md')}.html" in links, (lesson.name, name)


def test_a_lesson_links_to_its_own_equations_and_to_other_lessons(site):
    assert 'href="#equation-5">(5)</a>' in article(site / "07_block.html")
    assert 'href="06_masks_and_heads.html">6</a>' in article(site / "18_real_models.html")


def test_an_op_and_its_derivation_lead_to_each_other(site):
    assert len(citations()) > 100
    for file, line, page, number in citations():
        page = page.removesuffix(".md")
        code = article(site / f"{file}.html").split(f'id="L{line}"')[1].partition("\n")[0]
        assert f'{page}.html#equation-{number}">({number})</a>' in code
        equation = article(site / f"{page}.html").split(f'id="equation-{number}"')[1]
        assert f"{file}.html#L{line}" in equation.partition('id="equation-')[0]
    equation = article(site / "docs/derivations/layer-norm.html").split('id="equation-')[8]
    assert "dx_hat = dy * self.gain" in words_of(equation)


def test_an_exercise_shows_its_stub_and_folds_its_solution(site):
    html = article(site / "05_attention.html")
    unfolded = words_of(re.sub(r"(?s)<details>.*?</details>", "", html))
    assert "def attend(q, k, v):" in unfolded and STUB in unfolded
    assert "return w @ v, w" in words_of(html) and "return w @ v, w" not in unfolded
    assert html.count("Show the solution") == len(find_lesson(5).exercises)
    assert "answers: [0.787 0.107]" in unfolded and html.count("<img") >= 6


def test_a_lesson_says_nothing_of_the_builders_work_folder(site):
    for lesson in lessons():
        html = article(site / f"{lesson.name}.html")
        printed = " ".join(re.findall(r'(?s)<pre class="output">(.*?)</pre>', html))
        assert not re.search(r"[Kk]ept in|Using y?our|my_work|not passed yet", printed), lesson.name
        assert "--handout" not in html and "google.colab" not in html


def test_every_formula_is_drawn(site):
    for page in [*site.glob("[0-9][0-9]_*.html"), *site.glob("docs/derivations/*.html")]:
        prose = re.sub(r"(?s)<(pre|code|svg).*?</\1>", "", article(page))
        assert "$" not in prose and "\\" not in prose, page.name
        assert all(float(ems) < 20 for ems in re.findall(r"height:([\d.]+)em", article(page)))


def test_the_api_reference_has_the_docstrings_and_leads_to_the_source(site):
    html = article(site / "api/minitransformer.ops.html")
    assert "y = gain (x - mean) / std + bias" in words_of(html)
    assert 'minitransformer/ops/layer_norm.py.html#L6"' in html
    assert 'docs/derivations/layer-norm.html"' in html


@pytest.fixture
def tab(browser):
    tab, faults = browser.new_page(offline=True), []
    tab.set_default_timeout(120_000)
    tab.on("request", lambda x: x.url.startswith(("file:", "data:")) or faults.append(x.url))
    tab.on("requestfailed", lambda request: faults.append(request.url))
    tab.on("pageerror", lambda error: faults.append(error))
    yield tab
    tab.close()
    assert faults == []


def test_no_page_scrolls_sideways(site, tab):
    too_wide = []
    for page in pages_of(site):
        tab.goto(page.as_uri())
        for width in (1280, 390):
            tab.set_viewport_size({"width": width, "height": 800})
            if tab.evaluate(TOO_WIDE):
                too_wide.append((page.name, width))
    assert too_wide == []
    tab.locator("article").evaluate("x => x.innerHTML = '<p style=width:600px>wide'")
    assert tab.evaluate(TOO_WIDE)


@pytest.mark.parametrize("width", [1280, 390])
def test_search_finds_layer_norm(site, tab, width):
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto((site / "index.html").as_uri())
    if width == 390:
        tab.click(".mobile-header .nav-overlay-icon")
    tab.fill(".sidebar-search", "layer norm")
    tab.keyboard.press("Enter")
    tab.wait_for_selector("text=Search finished")
    found = [link.get_attribute("href") for link in tab.locator("ul.search a").all()]
    assert "docs/derivations/layer-norm.html" in found[0]
    assert any("07_block.html" in address for address in found)


def test_the_front_page_has_a_live_viewer_of_a_trained_model(site, tab):
    tab.goto((site / "index.html").as_uri())
    viewer = tab.frame_locator("iframe")
    assert "dass das Mädchen mein Buch finden kann" in viewer.locator("h1").inner_text()
    viewer.locator("#queries .word", has_text="Mädchen").hover()
    assert "girl" in viewer.locator("#reading").inner_text()
