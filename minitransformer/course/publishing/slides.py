"""A short deck for each lesson: one HTML file, which makes no network request."""

import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from minitransformer.course.authoring.catalogue import Cell, Lesson, lessons
from minitransformer.course.publishing import template
from minitransformer.course.publishing.markup import (
    WHOSE_WORK,
    code_colours,
    code_html,
    markdown_html,
    output_html,
)
from minitransformer.course.publishing.notebooks import instructors_cells, is_taken, write_new
from minitransformer.course.publishing.running import execute_solved, require_lessons_extra
from minitransformer.course.publishing.storyboard import needed_cells, shown_cells
from minitransformer.files import writing

# These paragraphs of a lesson's first and last cells each start a slide, with this heading.
NEW_SLIDE = {"**You need:**": "Today", "**In the paper:**": "Where to go from here"}
HEADING = re.compile(r"^(###?) (.+)", re.MULTILINE)
CAPTION = 300  # characters. A text this short shares the slide of the code cell right after it


def write_slides(folder: Path, chosen: Sequence[Lesson] = ()) -> Iterator[tuple[Path, bool]]:
    """Write each deck that `folder` lacks. Yield its path, and whether it was written."""
    require_lessons_extra()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for lesson in chosen or lessons():
        path = folder / f"{lesson.name}_slides.html"
        yield (path, False) if is_taken(path) else write_new(path, deck(lesson, outputs_of(lesson)))


def outputs_of(lesson: Lesson) -> dict[int, list[Any]]:
    """Run what the deck needs. Return the outputs of each cell, by its index."""
    needed, first = needed_cells(lesson.cells), instructors_cells(lesson)
    ran = execute_solved(lesson, first + [lesson.cells[index] for index in needed]).cells
    return {index: cell.outputs for index, cell in zip(needed, ran[len(first) :], strict=True)}


def deck(lesson: Lesson, outputs: Mapping[int, Sequence[Any]]) -> str:
    return Template(template("slides.html")).substitute(
        title=escape(lesson.title),
        style=code_colours() + template("slides.css"),
        slides="\n".join(_slides(lesson.cells, outputs)),
        script=template("slides.js"),
    )


def _slides(cells: Sequence[Cell], outputs: Mapping[int, Sequence[Any]]) -> Iterator[str]:
    shown = shown_cells(cells)
    heading = section = "Where we are"  # and after that, the lesson's section or subsection
    printed = drawn = ""  # the last result, which an answer shows again if it is short
    caption = ""
    for index, cell in enumerate(cells):
        for marks, title in HEADING.findall(cell.text) if cell.kind == "markdown" else ():
            section = title if marks == "##" else section
            heading = title if index in shown and title != "On paper" else section
        if index not in shown:
            continue
        if cell.kind == "code":
            for words, figure in _results(cell, outputs[index]):
                printed, drawn = "" if figure or len(words) > 500 else words, figure
                yield _slide("result", heading, caption + words, figure)
                caption = ""
        elif "answer" in cell.tags:
            words = printed + markdown_html(cell.text)
            yield _slide("answer", "What happened, and why", words, drawn)
        elif index + 1 in shown and _is_caption(cell, cells[index + 1]):
            caption = markdown_html(re.sub(r"^## .+", "", cell.text))
        else:
            printed = drawn = ""
            kind = "opening" if index == 0 else "predict" if "predict" in cell.tags else "text"
            for title, text in _parts(cell.text, heading):
                yield _slide(kind, title, markdown_html(text))
                kind = "text"


def _is_caption(cell: Cell, following: Cell) -> bool:
    is_plain = "predict" not in cell.tags and not re.match("# |###", cell.text)
    return is_plain and following.kind == "code" and len(cell.text) <= CAPTION


def _parts(text: str, heading: str) -> list[tuple[str, str]]:
    """A Markdown cell as the heading and the text of each of its slides."""
    parts: list[tuple[str, list[str]]] = [(heading, [])]
    if own := re.match(r"#+ (.+)\n*", text):
        parts, text = [(own[1], [])], text[own.end() :]
    for paragraph in text.split("\n\n"):
        parts += [(title, []) for start, title in NEW_SLIDE.items() if paragraph.startswith(start)]
        if not paragraph.startswith("**Time:**"):
            parts[-1][1].append(paragraph)
    return [(title, "\n\n".join(paragraphs)) for title, paragraphs in parts if paragraphs]


def _results(cell: Cell, outputs: Sequence[Any]) -> list[tuple[str, str]]:
    """The words and the figure of each slide of a code cell. With no output, it shows its code."""
    words, figures = "", []
    for output in outputs:
        if "image/png" in output.get("data", {}):
            figures.append(output_html(output))
        elif output.get("name") == "stdout":
            if text := WHOSE_WORK.sub("", output["text"]).rstrip():
                words += output_html({"text": text})
        elif output.get("name") != "stderr":
            words += output_html(output)
    if not figures:
        return [(words or code_html(cell.text), "")]
    return [(words, figures[0]), *(("", figure) for figure in figures[1:])]


def _slide(kind: str, heading: str, words: str, figure: str = "") -> str:
    title = markdown_html(f"## {heading}")
    words = f'<div class="words">{words}</div>' if words else ""
    figure = f"<figure>{figure}</figure>" if figure else ""
    return f'<section class="{kind}">{title}<div class="body">{words}{figure}</div></section>'
