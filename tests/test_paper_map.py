"""docs/paper.md cites files, names and settings. They must exist, and be as it says."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import minitransformer as mt
from minitransformer.course.authoring.catalogue import lessons
from minitransformer.models.size import parameter_count
from minitransformer.training.presets import PRESETS

DOCS = Path(__file__).parents[1] / "docs"
TEXT = (DOCS / "paper.md").read_text("utf-8")
LINKS = sorted(set(re.findall(r"\[([^\]]+)\]\((?!https:)([^)]+)\)", TEXT)))
CODE = [(label.strip("`"), path) for label, path in LINKS if path.endswith(".py")]
LESSONS = dict(re.findall(r"^\[(\d+)\]: (\S+)$", TEXT, re.MULTILINE))


def rows(heading):
    """The cells of the first table under a heading, without its header."""
    table = re.search(rf"^## {heading}.*?\n\n(\|.*?)\n\n", TEXT, re.MULTILINE | re.DOTALL)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def defined_in(body):
    names = {}
    for statement in body:
        if isinstance(statement, ast.ClassDef | ast.FunctionDef):
            names[statement.name] = statement.body
        elif isinstance(statement, ast.Assign):
            names |= {ast.unparse(target): [] for target in statement.targets}
    return names


def test_linked_files_exist():
    assert CODE and len(LINKS) > len(CODE)
    assert [path for _, path in LINKS if not (DOCS / path.partition("#")[0]).is_file()] == []


@pytest.mark.parametrize(("name", "path"), CODE)
def test_a_name_is_defined_in_the_file_that_it_links_to(name, path):
    body = ast.parse((DOCS / path).read_text("utf-8")).body
    for part in name.split("."):
        assert part in defined_in(body)
        body = defined_in(body)[part]


def test_each_lesson_is_cited_and_links_to_its_notebook():
    cited = set(re.findall(r"\[(\d+)\](?!:)", TEXT))
    assert cited == set(LESSONS) == {str(lesson.number) for lesson in lessons()}
    for number, path in LESSONS.items():
        assert path.startswith(f"../lessons/{int(number):02}_") and (DOCS / path).is_file()


def test_each_term_of_the_glossary_links_to_a_lesson():
    text = (DOCS / "glossary.md").read_text("utf-8")
    targets = dict(re.findall(r"^\[(\d+)\]: (\S+)$", text, re.MULTILINE))
    terms = [line for line in text.splitlines() if line.startswith("|")][2:]
    assert terms and {line.split("|")[-2].strip(" []") for line in terms} == set(targets)
    assert targets.items() <= LESSONS.items()


def test_each_section_and_numbered_equation_has_a_row():
    sections = {row[0].split()[0] for row in rows("Sections")}
    subsections = {"3": 5, "3.2": 3, "5": 4, "6": 3}
    assert sections >= {f"{n}.{i + 1}" for n, count in subsections.items() for i in range(count)}
    equations = [row[0] for row in rows("Formulas") if row[0].startswith("equation")]
    assert [label.split(",")[0] for label in equations] == [f"equation {n}" for n in (1, 2, 3)]


def test_the_default_settings_are_the_base_model():
    config = mt.Config()
    values = vars(config) | {"head_width": config.attention_shape(0)[2]}
    stated = {key: row[3] for row in rows("Letters") for key in re.findall(r"`(\w+)`", row[2])}
    assert len(stated) > 10
    assert {key: values[key] for key in stated} == {key: float(x) for key, x in stated.items()}
    assert PRESETS["base"].config == config


def test_the_departures_are_the_librarys():
    ours = {row[0]: row[2] for row in rows("Where the library departs")}
    search = inspect.signature(mt.Translator.translate).parameters
    extra_length = inspect.signature(mt.Translator).parameters["extra_length"].default
    assert ours["Parameters"].startswith(f"{parameter_count(mt.Config()) / 1e6:.0f} million")
    assert f"at most {mt.Config().batch_tokens:,} tokens" in ours["Batches"]
    assert ours["Beam"] == str(search["beam"].default)
    assert f"α = {search['alpha'].default:g}." in ours["Length penalty"]
    assert ours["Longest output"].endswith(f"+ {extra_length}")


@pytest.mark.parametrize("preset", ["toy", "quick", "tiny"])
def test_a_small_presets_departures_are_listed(preset):
    (row,) = re.findall(rf"^\| `{preset}` \|.*", TEXT, re.MULTILINE)
    words = {"clip": "clipped", "weight_decay": "weight decay", "average": "averaged"}
    for key, said in words.items():
        assert (said in row) == bool(getattr(PRESETS[preset].config, key)), key
