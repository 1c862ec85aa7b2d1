"""The API reference: a page for each public module, which autodoc fills from the docstrings."""

import inspect
import re
from importlib import import_module

from minitransformer.course.publishing.site.source import project_files

PARTS = ("nn", "nn.functional", "ops", "optim", "models", "data", "plots", "experiments", "course")
LISTS = ("api", "plots", "ablate", "course")  # the pages of docs/ that say which names are public
INDEX = """# API reference

These pages give the docstring of each public function and class, with a link to its source.
[The public API](../docs/api.md) says which names later releases keep, and lists the commands.

```{{toctree}}
:maxdepth: 1
{}
```
"""


def api_pages() -> dict[str, str]:
    names = ["minitransformer", *(f"minitransformer.{part}" for part in PARTS)]
    lists = " ".join(project_files()[f"docs/{page}.md"].read_text("utf-8") for page in LISTS)
    listed, pages = set(re.findall(r"\w+", lists)), {}
    for name in names:
        members = listed.intersection(import_module(name).__all__)
        if name != names[0]:  # `Op` and `Transformer` are on the first page already
            members = {x for x in members if not _is_at_the_root(name, x)}
        pages[f"api/{name}.rst"] = _module_page(name, sorted(members, key=str.lower))
    return pages | {"api/index.md": INDEX.format("\n".join(names))}


def _is_at_the_root(name: str, member: str) -> bool:
    at_the_root = getattr(import_module("minitransformer"), member, None)
    return at_the_root is getattr(import_module(name), member)


def _module_page(name: str, members: list[str]) -> str:
    parts = [f"{name}\n{'=' * len(name)}", f".. automodule:: {name}"]
    for member in members:
        value = getattr(import_module(name), member)
        if inspect.isclass(value):
            passes = [method for method in ("forward", "backward") if method in vars(value)]
            parts.append(f".. autoclass:: {member}\n   :members:")
            parts[-1] += f"\n   :exclude-members: {', '.join(passes)}" * bool(passes)
            parts += [f"   .. automethod:: {method}" for method in passes]  # with no docstring too
        elif callable(value):
            parts.append(f".. autofunction:: {member}")
    return "\n\n".join(parts) + "\n"
