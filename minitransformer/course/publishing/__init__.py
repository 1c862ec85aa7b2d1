"""What is built from the lessons: notebooks, the site, slides and hand-outs."""

from pathlib import Path


def template(name: str) -> str:
    return (Path(__file__).parent / name).read_text("utf-8")
