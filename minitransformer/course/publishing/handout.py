"""Everything that a student needs, in one folder: notebooks, a wheel, and pages to read."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from string import Template

from minitransformer.course.authoring.catalogue import Cell, Lesson, lessons
from minitransformer.course.publishing import template
from minitransformer.course.publishing.notebooks import (
    WHERE_FILES_ARE,
    lesson_cells,
    notebook_text,
    write_new,
    write_pack,
)
from minitransformer.course.publishing.wheel import (
    FOR_INSTRUCTORS,
    WHEEL_NAME,
    package_files,
    wheel_bytes,
)
from minitransformer.errors import InputError
from minitransformer.version import __version__

REFERENCE = "reference"  # a folder named minitransformer beside a notebook would be imported
# Double quotes are the only kind that cmd, PowerShell, bash and zsh all understand.
INSTALL = f'python -m pip install "{WHEEL_NAME}[lessons]"'


def write_handout(folder: Path, chosen: Sequence[Lesson] = ()) -> Iterator[tuple[Path, bool]]:
    """Write each part that `folder` lacks. Yield its path, and whether it was written."""
    chosen, wheel, reference = chosen or lessons(), wheel_bytes(), _reference_files()
    for other in folder.glob("minitransformer-*.whl"):
        if not other.is_file() or other.read_bytes() != wheel:
            raise InputError(
                f"{other} is not the code that is running now, so a hand-out there would mix the "
                "two. Choose a new folder."
            )
    yield write_new(folder / WHEEL_NAME, wheel)
    for lesson in chosen:
        yield from write_pack(lesson, folder)
        cells = [_linked(cell, reference) for cell in lesson_cells(lesson, solutions=False)]
        yield write_new(folder / f"{lesson.name}.ipynb", notebook_text(cells))
    copies = [write_new(folder / REFERENCE / x, _copy_of(p, chosen)) for x, p in reference.items()]
    yield folder / REFERENCE, any(written for _, written in copies)
    readme = Template(template("handout_readme.txt")).substitute(
        version=__version__, install=INSTALL, first=f"{chosen[0].name}.ipynb"
    )
    yield write_new(folder / "README.txt", readme)


def _reference_files() -> dict[str, Path]:
    """The docs and the library, laid out as in a checkout so that their links hold."""
    return {
        name.replace("minitransformer/docs/", "docs/"): path
        for name, path in package_files().items()
        if not name.startswith("minitransformer/course/")  # the solutions are there
    }


def _copy_of(path: Path, chosen: Sequence[Lesson]) -> bytes:
    """The file, with plain words for any link to a page or a lesson that students do not get."""
    if path.suffix != ".md":
        return path.read_bytes()
    link = rf"\[([^][]+)\]\((?:\.\./)?(?:{'|'.join(FOR_INSTRUCTORS)})(?:#[\w-]*)?\)"
    text = re.sub(link, r"\1", path.read_text("utf-8"))
    for lesson in chosen:  # the notebooks are beside `reference`
        text = text.replace(f"../lessons/{lesson.name}", f"../../{lesson.name}")
    return re.sub(r"(?m)^\[\d+\]: \.\./lessons/.*\n", "", text).encode()


def _linked(cell: Cell, reference: Collection[str]) -> Cell:
    """The cell, with a link on each file that it names."""

    def link(code: re.Match[str]) -> str:
        return f"[{code[0]}]({REFERENCE}/{code[1]})" if code[1] in reference else code[0]

    if cell.kind == "code":
        return cell
    text = cell.text.removesuffix(WHERE_FILES_ARE)
    return cell._replace(text=re.sub(r"`([\w/.-]+)`", link, text))
