"""Text, code, formulas and outputs as HTML that needs no script and no network."""

import re
from functools import cache
from html import escape
from typing import Any
from xml.etree.ElementTree import tostring

# What `yours_or_ours` and `keep_work_in` print
WHOSE_WORK = re.compile(r"^(Using y?our \w+|Your work is kept in ).*\n", re.MULTILINE)
COLUMNS = re.compile(r"\\begin\{(bmatrix|cases)\}.*?\\end")


def code_colours() -> str:
    from pygments.formatters import HtmlFormatter

    return HtmlFormatter(style="default", nobackground=True).get_style_defs("code")


def code_html(code: str) -> str:
    return f"<pre><code>{_highlighted(code)}</code></pre>"


def output_html(output: Any) -> str:
    data = output.get("data", {})
    if "image/png" in data:
        width = output.metadata.get("image/png", {}).get("width", "")
        source = f"data:image/png;base64,{data['image/png']}"
        return f'<img alt="The figure that this code draws" width="{width}" src="{source}">'
    if "text/html" in data:
        return data["text/html"]
    if "text/markdown" in data:
        return f"<blockquote>{markdown_html(data['text/markdown'])}</blockquote>"
    text = output.get("text") or data.get("text/plain", "")
    text = re.sub(r"[^\n]*\r(?!\n)|\x1b\[[0-9;]*[A-Za-z]", "", text)  # redrawn progress bars
    return f'<pre class="output">{escape(text)}</pre>'


def markdown_html(text: str) -> str:
    return _markdown().render(text)


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    parser = MarkdownIt("commonmark", {"highlight": _highlighted}).enable("table")
    return parser.use(
        dollarmath_plugin,
        double_inline=True,
        renderer=lambda tex, options: formula_html(tex, options["display_mode"]),
    )


def _highlighted(code: str, language: str = "python", _: str = "") -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    if language != "python":
        return escape(code)
    return highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))


@cache
def formula_html(tex: str, display: bool) -> str:
    """A formula as outlines, which need neither a script nor a font. It scales with the text."""
    import ziamath

    ziamath.config.svg2, ziamath.config.precision = False, 2  # shared glyphs make a page slow
    plain = " ".join(tex.split())
    plain = re.sub(r"([(,=&] ?)-(?=\d)", r"\1\\text{−}", plain)  # no gap after a sign
    if re.search(r"\\(sum|prod)", plain):  # around these, \left( grows to a hundred lines
        plain = re.sub(r"\\(left|right) ?(?=[][()])", "", plain)
    plain = plain.replace(r"\cr", r"\\").replace("{aligned}", "{align*}")
    plain = COLUMNS.sub(lambda table: table[0].replace("&", r"&\:\:"), plain)  # or 1 1 reads as 11
    drawing = ziamath.Latex(plain, size=18, inline=not display)
    svg = drawing.svgxml()
    _, top, width, height = (float(pixels) / 16 for pixels in svg.attrib["viewBox"].split())
    drop = top + height  # how far it reaches below the baseline, which is at 0
    style = f"width:{width:.3f}em; height:{height:.3f}em; vertical-align:{-drop:.3f}em"
    svg.attrib |= {"role": "img", "aria-label": tex, "style": style}
    return tostring(svg, encoding="unicode")
