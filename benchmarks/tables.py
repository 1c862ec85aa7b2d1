"""Rewrite the docs' tables from the stored results: python -m benchmarks.tables

A page asks for a table with the two lines `<!-- results: NAME -->` and `<!-- end -->`. NAME is a
table of `benchmarks.layouts`, `machines` or `headline`.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from benchmarks.cells import Cells
from benchmarks.layouts import HEADLINE, LABELS, LAYOUTS
from benchmarks.store import RESULTS, read

ROOT = Path(__file__).parents[1]
# It cannot reach past the next comment, so a lost end marker never costs a page its prose.
MARKED = re.compile(r"^<!-- results: (\S+) -->\n(?:(?!<!--).*\n)*<!-- end -->$", re.M)


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def rows_of(name: str, folder: Path) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for entry in read(name, folder):
        rows.setdefault(entry["row"], {}).update(entry["numbers"])
    return rows


def machine_letters(folder: Path) -> dict[str, str]:
    found = {x["machine"] for name in LAYOUTS for x in read(name, folder) if "machine" in x}
    return dict(zip(sorted(found), ascii_uppercase, strict=False))


def markdown(heading: list[str], rows: Iterable[Iterable[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |" for row in [heading, *rows])
    return "\n".join([first, "|---" * len(heading) + "|", *rest])


def measured(name: str, folder: Path) -> str:
    """The machine is named below the table, or in a column if there are several."""
    layout, letters, lines, machines = LAYOUTS[name], machine_letters(folder), [], []
    entries = [entry for entry in read(name, folder) if "machine" in entry]
    for row, numbers in rows_of(name, folder).items():
        label = LABELS.get(name, {}).get(row, layout.label.format(row))
        lines.append([label, *(Cells().fill(x, numbers) for x in layout.columns.values())])
        used = {letters[entry["machine"]] for entry in entries if entry["row"] == row}
        machines.append(", ".join(sorted(used)))
    heading, distinct = [layout.first, *layout.columns], set(machines) - {""}
    if not distinct:
        return markdown(heading, lines)
    if len(distinct) == 1:
        return f"{markdown(heading, lines)}\n\nMeasured on machine {distinct.pop()}."
    rows = ([*line, machine] for line, machine in zip(lines, machines, strict=True))
    return markdown([*heading, "Machine"], rows)


def headline(folder: Path) -> str:
    fields: dict[str, Any] = {name: rows_of(name, folder) for name in LAYOUTS}
    tiny = fields["training-default"]["tiny"]
    fields["memory_ratio"] = tiny["our_mb"] / tiny["pytorch_mb"]
    rows = ([what, Cells().format(result, **fields)] for what, result in HEADLINE.items())
    return markdown(["On two CPU cores", "Result"], rows)


def table(name: str, folder: Path = RESULTS) -> str:
    if name == "headline":
        return headline(folder)
    if name == "machines":
        rows = ([letter, machine] for machine, letter in machine_letters(folder).items())
        return markdown(["Machine", "Description"], rows)
    if name not in LAYOUTS:
        raise SystemExit(f"A page asks for the table {name}, which benchmarks/layouts.py lacks.")
    return measured(name, folder)


def rewritten(text: str, folder: Path = RESULTS) -> str:
    return MARKED.sub(
        lambda found: f"<!-- results: {found[1]} -->\n\n{table(found[1], folder)}\n\n<!-- end -->",
        text,
    )


def main() -> None:
    for page in pages():
        old = page.read_text("utf-8")
        if (new := rewritten(old)) != old:
            page.write_bytes(new.encode())
            print(f"Rewrote {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
