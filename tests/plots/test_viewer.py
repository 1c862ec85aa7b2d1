"""The attention viewer, under a mouse, a finger and the keys."""

from html import escape

import numpy as np
import pytest

from minitransformer import plots
from minitransformer.data.tokenizer import labels_of
from minitransformer.plots.marks import marks_in
from tests.plots.examples import make_maps

MAPS = make_maps()
# For each token: the lines that its text takes, and whether any of it is outside its box.
LAYOUT = """tokens => tokens.map((token) => {
    const range = document.createRange();
    range.selectNodeContents(token);
    return [range.getClientRects().length, token.scrollWidth > token.clientWidth];
})"""


def opened(browser, maps=MAPS, width=1280):
    page = browser.new_page(has_touch=True, viewport={"width": width, "height": 500})
    page.set_content(plots.attention_page(maps))
    return page


def held(page):
    return [word.get_attribute("id") for word in page.locator(".word[aria-pressed=true]").all()]


def weights(page):
    return [float(text) for text in page.locator("#keys .weight").all_text_contents() if text]


@pytest.mark.slow
@pytest.mark.parametrize("how", ["click", "tap"])
def test_a_word_is_held_until_it_is_released(browser, how):
    page = opened(browser)
    press = getattr(page, how)
    press("#queries-2")
    page.hover("#queries-5")
    page.hover("#matrices canvas")
    page.hover("h1")
    for control in ("#layer-0", "#head-3", "#gradient"):
        press(control)
    np.testing.assert_allclose(weights(page), MAPS.weights["cross"][0][3, 2], atol=0.0051)
    press("#kind-decoder")  # which has the same words on the left
    assert held(page) == ["queries-2"]
    press("#kind-encoder")  # which has not
    assert not held(page)

    for release in ("#queries-4", "#release", None):
        press("#queries-4")
        assert held(page) == ["queries-4"]
        press(release) if release else page.keyboard.press("Escape")
        assert not held(page) and not weights(page) and page.is_hidden("#release")
    page.hover("#queries-1")
    assert weights(page) and not held(page)


@pytest.mark.slow
def test_arrow_keys_move_between_words_and_stop_at_the_ends(browser):
    page = opened(browser)
    page.click("#queries-8")
    page.click("#head-1")  # which takes the focus
    path = {"Down": "queries-9", "Right": "keys-8", "Up": "keys-7", "Left": "queries-7"}
    for key, word in [("Down", "queries-9"), *path.items()]:
        page.keyboard.press(f"Arrow{key}")
        assert held(page) == [word] == [page.evaluate("document.activeElement.id")]
    np.testing.assert_allclose(weights(page), MAPS.weights["cross"][1][1, 7], atol=0.0051)


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 390, 730, 1280])
def test_words_stay_whole_and_in_place_with_gradients_on(browser, width):
    page = opened(browser, make_maps(["▁construction", "a"], ["▁Bauarbeiterinnen", "b"]), width)
    page.check("#gradient")
    places = "words => words.map((word) => [word.offsetTop, word.offsetWidth])"
    before = page.locator(".word").evaluate_all(places)
    for word in ("#queries-0", "#keys-0"):
        page.click(word)
        assert page.locator(".token").evaluate_all(LAYOUT) == [[1, False]] * 6
        assert page.locator(".word").evaluate_all(places) == before
    page = opened(browser, make_maps(["W" * 60], ["W" * 60]), width)  # it wraps, and loses nothing
    assert not any(is_cut for _, is_cut in page.locator(".token").evaluate_all(LAYOUT))
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.slow
def test_the_marks_on_show_are_explained_as_text(browser):
    page = opened(browser, make_maps(["▁dog", "<|<img src=x>|>"]))
    assert page.locator("#marks b").all_text_contents() == ["▁", "</s>", "<|<img src=x>|>"]
    page.click("#kind-decoder")
    assert page.locator("#marks b").all_text_contents() == ["<s>", "</s>"]


@pytest.mark.slow
def test_in_a_frame_it_takes_neither_the_focus_nor_the_scroll(browser):
    page, html = browser.new_page(), escape(plots.attention_page(MAPS))
    page.set_content(f'<p style="height: 3000px"></p><iframe srcdoc="{html}"></iframe>')
    page.frame_locator("iframe").locator("main h1 ~ section #queries-0").wait_for()
    assert page.evaluate("[scrollY, document.activeElement.tagName]") == [0, "BODY"]


def test_each_mark_that_a_tokenizer_writes_is_explained_once():
    tokens = [b" a", b" b", b"\r\n", b"\t", b"\xe8\x8c", b"\xb6", b"\xff", b"\x01", b"\xe2\x80\x8b"]
    marks = [mark for mark, _ in marks_in(labels_of(tokens))]
    assert marks == ["▁", r"\n", r"\r", r"\t", r"\xff", r"\u200b", "茶₁"]
    assert marks_in(["dog", "x₁", "<b>", "a</s>"]) == []
