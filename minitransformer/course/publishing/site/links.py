"""Links for whatever a page cites: a file, a lesson, an equation, or the source of a function."""

import inspect
import pkgutil
import posixpath
import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from minitransformer.course.authoring.catalogue import lessons
from minitransformer.course.publishing.site.source import EQUATION, FILE_NAME, project_files
from minitransformer.course.publishing.wheel import checkouts_setup

LESSONS = r"\b[Ll]essons \d+(?:(?:, | and | or | to )\d+)+"
IN_PROSE = re.compile(rf"({FILE_NAME.pattern}|\b[Ll]esson \d+\b|{LESSONS}|\(\d+\))")
NO_LINKS_INSIDE = (
    nodes.reference,
    nodes.title,
    nodes.literal,
    nodes.math,
    nodes.FixedTextElement,
    nodes.raw,
    addnodes.pending_xref,
    addnodes.desc_signature,
)


def add_links(app: Sphinx, page: nodes.document) -> None:
    _redirect_links_to_files(app, page)
    _link_file_names(app, page)
    _link_prose(app, page)
    _link_signatures(app, page)


def _page_of(app: Sphinx, file: str) -> str | None:
    """The page that shows a file of the checkout."""
    name = re.sub(r"^lessons/(\w+)\.ipynb$|\.md$", r"\1", posixpath.normpath(file))
    return name if "." in file and name in app.env.found_docs else None


def _link(app: Sphinx, page: str, *words: nodes.Node, anchor: str = "") -> nodes.reference:
    address = app.builder.get_relative_uri(app.env.docname, page)
    return nodes.reference("", "", *words, refuri=address + anchor, internal=True)


def _may_be_linked(node: nodes.Node) -> bool:
    while node := node.parent:
        if isinstance(node, NO_LINKS_INSIDE):
            return False
    return True


def _redirect_links_to_files(app: Sphinx, page: nodes.document) -> None:
    """MyST takes a link to a file that it was not given, such as a notebook, for a label."""
    for link in list(page.findall(addnodes.pending_xref)):
        if link["reftype"] != "myst" or link["refdomain"]:
            continue
        file = posixpath.join(posixpath.dirname(app.env.docname), link["reftarget"])
        if target := _page_of(app, file) or _page_of(app, f"{file}/README.md"):
            link.replace_self(_link(app, target, *link.children))
        elif checkouts_setup() is None:  # an install lacks some files. In a checkout, MyST warns
            link.replace_self(link.children)


def _link_file_names(app: Sphinx, page: nodes.document) -> None:
    """A name such as `ops/op.py`. One with no folder is in the folder that was named before it."""
    folder = ""
    for code in list(page.findall(nodes.literal)):
        name = code.astext()
        folders = ["", "minitransformer"] if "/" in name else []
        for file in (posixpath.join(start, name) for start in [*folders, folder]):
            if name.endswith("/") and any(other.startswith(file) for other in project_files()):
                folder = file
                break
            if target := _page_of(app, file):
                folder = posixpath.dirname(file)
                if _may_be_linked(code):
                    code.replace_self(_link(app, target, code.deepcopy()))
                break


def _link_prose(app: Sphinx, page: nodes.document) -> None:
    here = app.env.docname
    targets = {f"{name}.md": (name, "") for name in app.env.found_docs}
    for lesson in (lesson for lesson in lessons() if lesson.name != here):
        targets |= {f"{x}{lesson.number}": (lesson.name, "") for x in ("lesson ", "Lesson ", "")}
    for formula in page.findall(nodes.math_block):  # a page cites only its own equations
        targets |= {f"({n})": (here, f"#equation-{n}") for n in EQUATION.findall(formula.astext())}
    for text in list(page.findall(nodes.Text)):
        if IN_PROSE.search(text) and _may_be_linked(text):
            parts: list[nodes.Node] = []
            for place, words in enumerate(IN_PROSE.split(text)):  # the citations are at odd places
                for word in re.split(r"(\d+)", words) if re.fullmatch(LESSONS, words) else [words]:
                    parts.append(nodes.Text(word))
                    if place % 2 and word in targets:
                        target, anchor = targets[word]
                        parts[-1] = _link(app, target, parts[-1], anchor=anchor)
            text.parent.replace(text, parts)


def _link_signatures(app: Sphinx, page: nodes.document) -> None:
    names = {path: name for name, path in project_files().items()}
    for signature in page.findall(addnodes.desc_signature):
        if signature.parent["objtype"] in ("class", "exception", "function", "method"):
            thing = pkgutil.resolve_name(f"{signature['module']}:{signature['fullname']}")
            thing = inspect.unwrap(thing)
            if name := names.get(Path(inspect.getfile(thing))):
                label = nodes.inline("", "[source]", classes=["viewcode-link"])
                signature += _link(app, name, label, anchor=f"#L{inspect.getsourcelines(thing)[1]}")
