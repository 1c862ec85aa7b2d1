"""What is built from the lessons: notebooks, pages, slides and hand-outs."""

from pathlib import Path


def template(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")
