"""The form of the pages: their parts, links, equation numbers and portable maths."""

import re

import pytest

from minitransformer.course.publishing.site.source import citations
from tests.derivations.pages import DISPLAY, PAGES, ROOT, equation_numbers, sections

DERIVATIONS = [name for name in PAGES if name != "README.md"]
# Commands that MathJax and KaTeX both have, and GitHub allows. Render a new one before adding it.
COMMANDS = re.findall(
    r"\w+",
    """alpha approx begin beta cdot cos cr delta ell end epsilon exp frac gt hat infty lambda left
    ln lt mathrm max mu odot omega partial phi Phi pi
    qquad quad right sigma sin sqrt sum tanh text theta
    top""",
)
IN_ANY_MATHS = {
    "a backslash before punctuation": r"\\[^a-zA-Z]",
    "a character that Markdown or HTML takes": r"[*<>|`~%#]",
    "an underscore that can open italics": r"(?<![a-zA-Z0-9])_",
    "something like a link": r"\]\(",
    "a line like a list item, a heading's rule or a paragraph break": r"(?m)^([-+] |[-=]+$|$)",
    "an unknown environment": r"\\begin\{(?!aligned|bmatrix|cases)",
}


def rendering_faults(text):
    """What GitHub, which reads Markdown before it reads maths, would get wrong."""
    faults = []
    for display in DISPLAY.finditer(text):
        before, after = text[: display.start()], text[display.end() :]
        if not (before.endswith("\n\n") and (after.startswith("\n\n") or after == "\n")):
            faults.append(f"no blank lines around {display[1]}")
    prose = re.sub(r"`[^`\n]*`", "code", DISPLAY.sub("", text))
    inline = re.compile(r"(?<!\S)\$([^\s$](?:[^$\n]*[^\s$])?)\$(?![\w$])")
    faults += [f"a stray dollar in {x}" for x in inline.sub("", prose).split("\n") if "$" in x]
    faults += [f"maths in the heading {x}" for x in re.findall(r"(?m)^#.*\$.*", prose)]
    for maths in DISPLAY.findall(text) + inline.findall(prose):
        faults += [f"{why} in {maths}" for why, x in IN_ANY_MATHS.items() if re.search(x, maths)]
        faults += [f"\\{x}" for x in re.findall(r"\\([a-zA-Z]+)", maths) if x not in COMMANDS]
        if maths.count("{") != maths.count("}") or maths.count(r"\left") != maths.count(r"\right"):
            faults.append(f"unbalanced brackets in {maths}")
    return faults


@pytest.mark.parametrize("page", PAGES)
def test_maths_keeps_to_what_github_and_jupyter_both_render(page):
    assert rendering_faults(PAGES[page]) == []


@pytest.mark.parametrize(
    "text",
    [
        r"so $a \\ b$",
        r"so $a \, b$",
        r"so $\{a\}$",
        r"so $\hat{x}_i$",
        r"so $a * b$",
        r"so $a < b$",
        r"so $\operatorname{f}$",
        r"so $a \tag{1}$",
        r"so $\frac{a}{b$",
        "so-$a$",
        "the $n$th",
        "so $a +\nb$",
        "so\n$$\na\n$$\n",
        "so\n\n$$\na\n+ b\n$$\n",
        "## On $a$",
    ],
)
def test_unportable_maths_is_noticed(text):
    assert rendering_faults(text)


@pytest.mark.parametrize("page", DERIVATIONS)
def test_page_has_its_parts_in_order_and_is_in_the_index(page):
    parts = ["Forward", "What is saved, and why", "Backward", "Worked example", "Usual mistakes"]
    headings = dict.fromkeys(heading.split(":")[0] for heading in sections(page))
    assert [heading for heading in headings if heading in parts] == parts
    assert f"]({page})" in PAGES["README.md"]


@pytest.mark.parametrize("page", PAGES)
def test_equations_count_from_one_and_the_text_cites_no_others(page):
    numbers = equation_numbers(page)
    assert numbers == list(range(1, len(numbers) + 1))
    prose = re.sub(r"`[^`]*`|\$[^$]*\$", "", DISPLAY.sub("", PAGES[page]))
    assert {int(n) for n in re.findall(r"\((\d+)\)", prose)} <= set(numbers)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", PAGES[page]):
        assert (ROOT / "docs" / "derivations" / path).is_file(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", PAGES[path])
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_equation_that_the_code_cites_exists():
    for file, line, path, number in citations():
        page = path.removeprefix("docs/derivations/")
        assert page in PAGES, f"{file}:{line} cites an equation, but its file names no page"
        assert number in equation_numbers(page), f"{file}:{line}: {page} has no ({number})"


def test_every_page_is_cited_by_the_code():
    assert {x.page for x in citations()} == {f"docs/derivations/{page}" for page in DERIVATIONS}
