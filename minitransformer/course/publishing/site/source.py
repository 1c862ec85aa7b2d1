"""The source as pages, on which an equation's number leads to that equation."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from minitransformer.course.publishing.wheel import PACKAGE, checkouts_setup, package_files

ROOT = PACKAGE.parent
CODE = (".py", ".cu", ".cuh")
FILE_NAME = re.compile(r"\b(?:\w+/)+[\w-]+\.(?:md|py|cu)\b")
EQUATION = re.compile(r"(?:\\qquad|&&) \((\d+)\)")  # its number, in a formula
NUMBERS = re.compile(r"(?<=# )\(\d+\)(, \(\d+\))*")  # as in `# (5)` and `# (5), (6)`


class Citation(NamedTuple):
    """A line of code that names an equation."""

    file: str
    line: int
    page: str  # the last one that the file names above that line
    number: int


@cache
def project_files() -> dict[str, Path]:
    """The docs, the package, and other files that the docs name, by their names in a checkout."""
    files = {
        name.replace("minitransformer/docs/", "docs/"): path
        for name, path in package_files(for_students=False).items()
    }
    if checkouts_setup() is not None:
        docs = " ".join(path.read_text("utf-8") for path in files.values() if path.suffix == ".md")
        named = re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.py\b", docs)
        for path in [*map(ROOT.joinpath, named), *ROOT.glob("examples/*/README.md")]:
            if path.is_file():
                files[path.relative_to(ROOT).as_posix()] = path
    return files


@cache
def citations() -> list[Citation]:
    names = [name for name in project_files() if re.match(r"minitransformer/(ops|nn)/.*py$", name)]
    return [citation for name in names for citation in _citations_in(name)]


def _citations_in(name: str) -> Iterator[Citation]:
    page = ""
    for line, text in enumerate(project_files()[name].read_text("utf-8").split("\n"), 1):
        if named := re.search(r"docs/derivations/[\w-]+\.md", text):
            page = named[0]
        if cited := NUMBERS.search(text):
            yield from (Citation(name, line, page, int(n)) for n in re.findall(r"\d+", cited[0]))


def source_pages() -> dict[str, str]:
    """A page for each file of code, and one that lists the package's."""
    names = sorted(name for name in project_files() if name.endswith(CODE))
    pages = {f"{name}.md": _file_page(name) for name in names}
    for name, path in project_files().items():
        if name.startswith("examples/") and name.endswith(".md"):
            pages[name] = f"---\norphan: true\n---\n{path.read_text('utf-8')}"
    listing = ["# The source", "[Architecture](docs/architecture.md) says what to read first."]
    package = sorted((x for x in names if x.startswith("minitransformer/")), key=posixpath.dirname)
    for folder, files in groupby(package, key=posixpath.dirname):
        links = (f"[`{posixpath.basename(name)}`]({name}.md)" for name in files)
        listing += [f"## {folder}/", " · ".join(links)]
    return pages | {"source.md": "\n\n".join(listing)}


def _file_page(name: str) -> str:
    lines = enumerate(code_lines(name), 1)
    code = "".join(f'<span class="line" id="L{n}">{line}\n</span>' for n, line in lines)
    return (
        f"---\norphan: true\nnosearch: true\nhide-toc: true\n---\n# `{name}`\n\n"
        f'~~~~~~~~{{raw}} html\n<div class="highlight source"><pre>{code}</pre></div>\n~~~~~~~~\n'
    )


@cache
def highlighted_lines(name: str) -> list[str]:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_lexer_for_filename

    code, lexer = project_files()[name].read_text("utf-8"), get_lexer_for_filename(name)
    return highlight(code, lexer, HtmlFormatter(nowrap=True)).split("\n")[:-1]


def code_lines(name: str) -> list[str]:
    """The file's lines as HTML, with a link on each file and each equation that they name."""

    def link(text: str, page: str, anchor: str = "") -> str:
        page = page if page in project_files() else f"minitransformer/{page}"
        address = posixpath.relpath(page.removesuffix(".md"), posixpath.dirname(name))
        return f'<a href="{address}.html{anchor}">{text}</a>' if page in project_files() else text

    lines = [FILE_NAME.sub(lambda x: link(x[0], x[0]), line) for line in highlighted_lines(name)]
    for cited in reversed(citations()):  # from the right, so that `# (` stays until the last
        if cited.file == name:
            code, mark, comment = lines[cited.line - 1].partition("# (")
            number = f"({cited.number})"
            linked = link(number, cited.page, f"#equation-{cited.number}")
            lines[cited.line - 1] = code + (mark + comment).replace(number, linked, 1)
    return lines
