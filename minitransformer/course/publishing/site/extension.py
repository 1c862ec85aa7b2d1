"""What Sphinx is taught: our links, and formulas that stand beside the code that cites them."""

import re
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from minitransformer.course.publishing.markup import formula_html
from minitransformer.course.publishing.site.links import add_links
from minitransformer.course.publishing.site.source import EQUATION, citations, highlighted_lines

NUMBER = re.compile(r"\\qquad \((\d+)\)\s*$")


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("outlines", (_inline_formula, None), (_displayed_formula, None))
    app.connect("doctree-read", add_links)


def _inline_formula(writer: Any, node: nodes.math) -> None:
    writer.body.append(f'<span class="math">{formula_html(node.astext(), False)}</span>')
    raise nodes.SkipNode


def _displayed_formula(writer: Any, node: nodes.math_block) -> None:
    tex, page = node.astext(), f"{writer.builder.current_docname}.md"
    unnumbered = NUMBER.sub("", tex)
    pieces = (formula_html(piece, True) for piece in _pieces(unnumbered))
    html = f'<div class="formula">{" ".join(pieces)}</div>'
    if numbered := NUMBER.search(tex):
        number = int(numbered[1])
        html += f'<a class="number" href="#equation-{number}">({number})</a>'
        html = f'<div class="equation" id="equation-{number}">{html}{_code(page, number)}</div>'
    for inner in EQUATION.findall(unnumbered):  # of a row in an aligned block
        html = f'<div class="rows" id="equation-{inner}">{html}</div>'
    writer.body.append(html)
    raise nodes.SkipNode


def _pieces(tex: str) -> list[str]:
    """Formulas that stand side by side are drawn apart, so that a phone can wrap them."""
    pieces = [piece for piece in tex.split(r"\qquad") if piece.strip()]
    pairs = [("{", "}"), (r"\begin", r"\end"), (r"\left", r"\right")]
    return pieces if all(x.count(a) == x.count(b) for x in pieces for a, b in pairs) else [tex]


def _code(page: str, number: int) -> str:
    """The lines of the ops that compute this equation, each with a link to its place."""
    rows = []
    for file, line, *equation in citations():
        if equation == [page, number]:
            code = re.sub(r"^((?:<[^>]*>)*) +", r"\1", highlighted_lines(file)[line - 1])
            place = f"{file.removeprefix('minitransformer/')}:{line}"
            rows.append(
                f'<div><code>{code}</code><a href="../../{file}.html#L{line}">{place}</a></div>'
            )
    return f'<div class="highlight op">{"".join(rows)}</div>' if rows else ""
