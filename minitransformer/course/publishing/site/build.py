"""Gathering the site's pages in a scratch folder, and running Sphinx on them."""

import os
import re
import sys
from collections.abc import Sequence
from html import escape
from io import StringIO
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from minitransformer.course.authoring.catalogue import Lesson, lessons
from minitransformer.course.publishing import template
from minitransformer.course.publishing.running import require_lessons_extra
from minitransformer.course.publishing.site.api import api_pages
from minitransformer.course.publishing.site.lessons import lesson_page, outputs_file, run_lesson
from minitransformer.course.publishing.site.source import project_files, source_pages
from minitransformer.files import write_whole, writing
from minitransformer.version import __version__

KEPT = ".outputs"  # of the lessons and the demo, so that a later build need not run them all
FROM_A_HANDOUT = "\nThis copy was built from a hand-out, which has no guides for instructors.\n"
SETTINGS = {
    "project": "minitransformer",
    "release": __version__,
    "extensions": [
        "myst_parser",
        "sphinx.ext.autodoc",
        "sphinx.ext.githubpages",
        "minitransformer.course.publishing.site.extension",
    ],
    "myst_enable_extensions": ["dollarmath"],
    "myst_dmath_double_inline": True,
    "myst_dmath_allow_labels": False,
    "myst_heading_anchors": 4,
    "smartquotes": False,  # they would turn --flag into a dash
    "highlight_language": "text",
    "default_role": "literal",
    "autodoc_member_order": "bysource",
    "autodoc_typehints": "none",
    "autodoc_inherit_docstrings": False,
    "autodoc_preserve_defaults": True,
    "add_module_names": False,
    "toc_object_entries_show_parents": "hide",
    "html_theme": "furo",
    "html_title": "minitransformer",
    "html_static_path": ["static"],
    "html_css_files": ["site.css"],
    "html_math_renderer": "outlines",
    "html_copy_source": False,
    "html_use_index": False,
    "html_domain_indices": False,
    "html_show_copyright": False,
    "html_show_search_summary": False,  # it fetches each page, which file:// forbids
}


def write_site(folder: Path, chosen: Sequence[Lesson]) -> str:
    """Run the chosen lessons, and write the whole site. Print and return Sphinx's warnings."""
    require_lessons_extra("sphinx", "myst_parser", "furo")
    from sphinx.application import Sphinx
    from sphinx.util.console import nocolor
    from sphinx.util.docutils import docutils_namespace

    kept = folder / KEPT
    with writing(folder):
        kept.mkdir(parents=True, exist_ok=True)
    for lesson in chosen:
        run_lesson(lesson, kept)
    if list(chosen) == lessons() or not (kept / "viewer.html").is_file():
        write_whole(kept / "viewer.html", demo_viewer())
    for old in kept.glob("*.json"):  # an added lesson that is no longer wanted
        if (name := old.stem.rpartition("-")[0]) not in [lesson.name for lesson in lessons()]:
            (folder / f"{name}.html").unlink(missing_ok=True)
    if missing := [str(x.number) for x in lessons() if not outputs_file(x, kept).is_file()]:
        print(f"Not run, and so shown without outputs: {', '.join(missing)}.", file=sys.stderr)
    print("Writing the pages, which takes a minute or two...", file=sys.stderr)
    warnings = StringIO()
    nocolor()
    with TemporaryDirectory() as scratch, docutils_namespace():
        pages = Path(scratch, "pages")
        for name, content in site_pages(kept).items():
            (pages / name).parent.mkdir(parents=True, exist_ok=True)
            (pages / name).write_bytes(content.encode() if isinstance(content, str) else content)
        doctrees = Path(scratch, "doctrees")
        Sphinx(pages, None, folder, doctrees, "html", SETTINGS, None, warnings).build()
    print(warnings.getvalue(), end="", file=sys.stderr)
    return warnings.getvalue()


def site_pages(kept: Path) -> dict[str, str | bytes]:
    """Each file that Sphinx reads, by its name."""
    pages: dict[str, str | bytes] = {"static/site.css": template("site/site.css")}
    for name, path in project_files().items():
        if name.startswith("docs/"):
            pages[name] = path.read_bytes()
    derivations = project_files()["docs/derivations/README.md"].read_text("utf-8")
    in_order = "\n".join(re.findall(r"^\| \[.+?\]\(([\w-]+)\.md\)", derivations, re.MULTILINE))
    contents = f"\n```{{toctree}}\n:hidden:\n{in_order}\n```\n"
    pages["docs/derivations/README.md"] = derivations + contents
    pages |= api_pages()
    pages |= source_pages()
    for lesson in lessons():
        pages |= lesson_page(lesson, kept)
    repository = os.environ.get("GITHUB_REPOSITORY")  # set where GitHub builds the site
    front = Template(template("site/front_page.txt")).substitute(
        viewer=escape((kept / "viewer.html").read_text("utf-8")).replace("\n", "&#10;"),
        project=f"[the project](https://github.com/{repository})" if repository else "the project",
        lessons="\n".join(lesson.name for lesson in lessons()),
    )
    if "docs/teaching.md" not in pages:  # a hand-out's wheel has no pages for instructors
        front = re.sub(r"(?s)(?<=## If you teach\n).*?(?=\n## )", FROM_A_HANDOUT, front)
    pages["index.md"] = re.sub(r"(?m)^docs/\S+\n", lambda x: x[0] * (x[0][:-1] in pages), front)
    return pages


def demo_viewer() -> str:
    """The attention viewer on the model of `minitransformer demo`, which is trained here."""
    from minitransformer.data.datasets.phrasebook import EXAMPLES
    from minitransformer.plots import attention_page
    from minitransformer.training import train

    print("Training the model for the front page...", file=sys.stderr)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        translator = train("phrasebook", out=Path(scratch, "run"), device="cpu", quiet=True)
        sentence = EXAMPLES[3]  # its verbs move to the end
        (translation,) = translator.translate([sentence])
        return attention_page(translator.attention(sentence), f"{sentence} → {translation}")
