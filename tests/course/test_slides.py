"""The decks: what they show, what they run, and how one behaves in a browser."""

import ast
import re

import pytest

from minitransformer.course.authoring.catalogue import Cell, find_lesson, lessons
from minitransformer.course.authoring.solutions import SOLUTION
from minitransformer.course.publishing import running, slides
from minitransformer.course.publishing.storyboard import needed_cells, shown_cells
from minitransformer.errors import InputError
from tests.course.helpers import LESSONS


def code(text, *tags):
    return Cell("code", text, tags)


def prose(text, *tags):
    return Cell("markdown", text, tags)


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_a_deck_is_short_with_no_solution_and_each_answer_after_its_question(lesson, monkeypatch):
    monkeypatch.setattr(slides, "markdown_html", str)  # formulas are slow to draw
    monkeypatch.setattr(slides, "code_html", str)
    needed = needed_cells(lesson.cells)
    html = slides.deck(lesson, dict.fromkeys(needed, []))  # with no outputs, all code is shown
    kinds = re.findall(r'<section class="(\w+)"', html)
    assert kinds[0] == "opening" and 8 <= len(kinds) <= 36
    turns = [kind for kind in kinds if kind in ("predict", "answer")]
    assert turns == ["predict", "answer"] * (len(turns) // 2)
    for cell in lesson.cells:
        for block in SOLUTION.finditer(cell.text):
            assert block[2] not in html
    assert "slide" in lesson.cells[needed[-1]].tags or needed[-1] in shown_cells(lesson.cells)
    assert not any({"check", "claim"} & set(lesson.cells[index].tags) for index in needed)


MATH = re.compile(r"\$\$.*?\$\$|\$.*?\$|`.*?`")
EMPHASIS = {"after", "must not matter"}  # in bold, and yet not new terms


def unseen_references(cells):
    """What slides refer to, though only cells that the deck leaves out have brought it in."""
    shown, found = shown_cells(cells), []
    seen = ""  # the slides so far
    terms, names = set(), set()  # what the other cells so far have defined
    for index, cell in enumerate(cells[1:], 1):  # the opening only announces what is to come
        text = " ".join(cell.text.split())
        if cell.kind == "code":
            statements = ast.parse(cell.text).body
            defined = [x.name for x in statements if isinstance(x, ast.FunctionDef | ast.ClassDef)]
            if index not in shown or len(defined) < len(statements):  # else its code is the slide
                names.update(defined)
            continue
        if index not in shown:
            terms.update(re.findall(r"\*\*(\w[\w -]+)\*\*", text))
            continue
        earlier, seen = seen, f"{seen} {text}"
        words = MATH.sub(" ", text)
        found += re.findall(r"(?i)exercises? \d+", words)
        equations = re.findall(r"(?:\\qquad|&&) (\(\d+\))", seen)
        found += [number for number in re.findall(r"\(\d\d?\)", words) if number not in equations]
        if "### On paper" not in earlier:
            found += re.findall(r"(?:did|made|met|found) on paper", words)
        for name in re.findall(r"`(\w+)[^`/]*`", text.partition("**In the library:**")[0]):
            if name in names and f"`{name}" not in earlier:
                found.append(name)
        for term in sorted(terms - EMPHASIS):
            is_used = re.search(rf"(?i)\b{term}", words.partition("**In the paper:**")[0])
            if is_used and term.lower() not in earlier.lower() and f"*{term}" not in text:
                found.append(term)
    return found


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda lesson: lesson.name)
def test_no_slide_refers_to_what_its_deck_leaves_out(lesson):
    """If one does, tag the cell that it needs as a `slide`, or reword it to stand alone."""
    assert unseen_references(lesson.cells) == []


@pytest.mark.parametrize(
    ("source", "reference", "missing"),
    [
        (prose(r"$$ y = x \qquad (3) $$"), "By (3), $f(2) = 2$.", "(3)"),
        (prose("### On paper"), "As you did on paper.", "did on paper"),
        (prose("This is its **rank**."), "Rank 8 will do.", "rank"),
        (code("def twice(x): ..."), "Call `twice(3)`.", "twice"),
    ],
)
def test_a_reference_is_unseen_until_its_source_is_a_slide(source, reference, missing):
    title, slide = prose("# Title", "slide"), prose(reference, "slide")
    assert unseen_references([title, source, slide]) == [missing]
    assert unseen_references([title, source._replace(tags=("slide",)), slide]) == []


@pytest.mark.parametrize(("tagged", "shown"), [(0, [0, 2, 4]), (1, [0, 1, 4]), (3, [])])
def test_a_prediction_comes_with_its_experiment_and_its_answer(tagged, shown):
    cells = [
        prose("?", "predict"),
        code("a"),
        code("b"),
        code("c", "exercise"),
        prose("!", "answer"),
    ]
    cells[tagged] = cells[tagged]._replace(tags=(*cells[tagged].tags, "slide"))
    assert shown_cells(cells) == shown


@pytest.mark.parametrize(
    ("long_cell", "is_needed"),
    [
        ("other = mt.train(seed=SEED)", False),
        ("model = mt.train()", True),
        ("losses = mt.train(model)", True),  # changes it in place
        ("losses = improve()", True),  # and here through a function
        ("def draw(thing): ...", True),
        ("from pylab import plot as draw", True),
    ],
)
def test_a_long_cell_runs_only_if_a_slide_may_depend_on_it(long_cell, is_needed):
    cells = [
        code("import mt\nSEED = 0\nmodel = mt.new()\ndef improve(): return mt.train(model)"),
        code(long_cell, "long"),
        code("draw(model, mt.style, SEED)", "slide"),
        code("print(model)"),
    ]
    assert needed_cells(cells) == ([0, 1, 2] if is_needed else [0, 2])


def test_a_result_leaves_out_progress_and_whose_work_it_is():
    outputs = [
        {"name": "stdout", "text": "Using your MyAttention.\nloss <1\n"},
        {"name": "stderr", "text": "step 5"},
    ]
    lesson = find_lesson(5)
    assert slides._results(lesson.cells[1], outputs) == [
        ('<pre class="output">loss &lt;1</pre>', "")
    ]


def test_a_missing_extra_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "find_spec", lambda name: name != "ziamath")
    with pytest.raises(InputError, match="pip install ziamath$"):
        next(slides.write_slides(tmp_path / "new"))
    assert not (tmp_path / "new").exists()


def test_a_deck_that_is_there_is_neither_run_nor_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "find_spec", bool)
    monkeypatch.setattr(slides, "outputs_of", None)
    paths = [tmp_path / f"{lesson.name}_slides.html" for lesson in lessons()]
    for path in paths:
        path.write_text("mine")
    assert list(slides.write_slides(tmp_path)) == [(path, False) for path in paths]
    assert all(path.read_text("utf-8") == "mine" for path in paths)


FAULTS = """slide => {
  const frame = slide.querySelector(".body").getBoundingClientRect(), faults = [];
  for (const part of slide.querySelectorAll(".body :not(svg *)")) {
    const box = part.getBoundingClientRect();
    if (box.right > frame.right + 1 || box.bottom > frame.bottom + 1) faults.push("overflows");
    if (part.tagName === "IMG" && !(part.naturalWidth && box.height > 100)) faults.push("blank");
  }
  const whole = slide.getBoundingClientRect();
  if (Math.abs(whole.width - innerWidth) > 1 || whole.bottom > innerHeight) faults.push("scale");
  if (parseInt(getComputedStyle(slide.querySelector(".body")).fontSize) < 18) faults.push("small");
  return faults;
}"""


@pytest.mark.slow
def test_a_deck_in_a_browser_with_no_network(tmp_path, browser):
    pytest.importorskip("ziamath")
    ((path, written),) = slides.write_slides(tmp_path, [find_lesson(5)])
    page = browser.new_page(offline=True, viewport={"width": 1024, "height": 768})
    page.set_default_timeout(300_000)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(path.as_uri())
    count, shown = page.locator("section").count(), page.locator("section:visible")
    assert written and page.locator("img").count() >= 6 and page.locator("svg").count() > 30

    def number():
        return shown.locator("footer span").last.inner_text()

    for index in range(1, count + 1):
        assert number() == f"{index} / {count}"
        assert shown.evaluate(FAULTS) == [] and "$" not in shown.inner_text(), index
        page.keyboard.press("ArrowRight" if index % 2 else "Space")
    assert number() == f"{count} / {count}"
    page.keyboard.press("Home")
    for _ in range(3):
        page.mouse.click(1000, 384)
    page.keyboard.press("ArrowLeft")
    page.reload()
    assert number() == f"3 / {count}"
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == count
    assert not errors and all(url.startswith((path.as_uri(), "data:")) for url in requests)
