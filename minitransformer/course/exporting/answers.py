"""One answer, cut loose from the library: its imports now lead to the project's own files."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from inspect import ismodule
from pkgutil import resolve_name
from typing import Any, NamedTuple

from minitransformer import symbols
from minitransformer.course.authoring.catalogue import Lesson
from minitransformer.course.authoring.exercise import Exercise
from minitransformer.course.exporting.editing import Unfit, global_uses, replaced, statements
from minitransformer.course.exporting.template import members_used, names_in

# The file that stands in for each part of the library. The first that fits counts.
STANDS_IN = {
    "minitransformer.nn.functional": "ops",
    "minitransformer.ops": "ops",
    "minitransformer.nn": "nn",
    "minitransformer.models": "models",
    "minitransformer.optim": "optim",
    "minitransformer": "engine",
}
SYMBOLS = {name: getattr(symbols, name) for name in ("PAD", "START", "END")}
# These work on tensors. In the others, `@` and `.sum()` are NumPy's.
ON_TENSORS = {"multi_head_attention", "feed_forward", "residual", "encoder_layer", "decoder_layer"}
ON_TENSORS |= {"greedy_decode", "module", "transformer", "training_loop"}


class Import(NamedTuple):
    module: str
    name: str = ""  # for `from module import name`

    def line(self, alias: str) -> str:
        line = f"from {self.module} import {self.name}" if self.name else f"import {self.module}"
        is_usual = alias == (self.name or self.module.partition(".")[0])
        return line if is_usual else f"{line} as {alias}"


@dataclass
class Answer:
    lesson: Lesson
    exercise: Exercise
    is_yours: bool
    code: str = ""  # with no imports at its top
    imports: dict[str, Import] = field(default_factory=dict)  # by the name that each binds
    spares: set[str] = field(default_factory=set)  # what it needs of the template


def imports_in(node: ast.AST) -> Iterator[tuple[str, Import]]:
    if isinstance(node, ast.Import):
        yield from ((x.asname or x.name.partition(".")[0], Import(x.name)) for x in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from ((x.asname or x.name, Import(node.module or "", x.name)) for x in node.names)


def adapted(lesson: Lesson, exercise: Exercise, code: str, file: str, is_yours: bool) -> Answer:
    """The answer in `code`, ready to stand in the project's `file`."""
    answer, tree = Answer(lesson, exercise, is_yours), ast.parse(code)
    used, library, edits = list(global_uses(tree)), {}, []
    for node in ast.walk(tree):
        lines = []
        for alias, source in imports_in(node):
            package = source.module.partition(".")[0]
            if source.name == "*":
                raise Unfit(f"it has `{source.line(alias)}`. Name what it needs instead")
            if package == "minitransformer":
                path = f"{source.module}.{source.name}" if source.name else source.module
                library[alias] = resolve_name(package if alias == package else path), source.name
            elif node in tree.body and package != "__future__" and all(x.id != alias for x in used):
                continue
            elif package not in ("numpy", *sys.stdlib_module_names):
                raise Unfit(f"it imports {package}, and the project has only NumPy")
            elif node in tree.body:
                answer.imports[alias] = source
            else:
                lines.append(source.line(alias))
        if node not in tree.body and len(lines) < len(list(imports_in(node))):
            edits.append((node, "; ".join(lines) or "pass"))
    edits += _redirect(answer, tree, library, file)
    if exercise.name in ON_TENSORS:
        answer.spares |= members_used(tree)

    kept = []
    for place, each in enumerate(statements(replaced(code, edits))):
        if _are_symbols(each.node):
            needed = each.binds & {x.id for x in used if isinstance(x.ctx, ast.Load)}
            answer.imports |= {name: Import("data", name) for name in needed if file != "data"}
        elif isinstance(each.node, ast.If) and "__name__" in ast.unparse(each.node.test):
            continue  # the student's own trial of this one file
        elif not any(imports_in(each.node)) and (place or not ast.get_docstring(tree)):
            kept.append(each.text)
    answer.code = "\n".join(kept)
    return answer


def _redirect(
    answer: Answer, tree: ast.AST, library: dict[str, tuple[Any, str]], file: str
) -> Iterator[tuple[ast.AST, str]]:
    """Find each of the library's names in the project. Only a roundabout path needs an edit."""
    outer = {x.value: x for x in ast.walk(tree) if isinstance(x, ast.Attribute)}
    for root in (x for x in global_uses(tree) if x.id in library):
        node: ast.expr = root
        value, name = library[root.id]
        first = _stand_in(value.__name__) if ismodule(value) else None
        while ismodule(value) and node in outer:
            name, node = outer[node].attr, outer[node]
            value = getattr(value, name, None)
        homes = [_stand_in(getattr(value, "__module__", "")), *STANDS_IN.values()]
        home = next((each for each in homes if name in names_in(each)), None)
        if home is None or ismodule(value):
            raise Unfit(f"it uses the library's {ast.unparse(node)}, which the project lacks")
        answer.spares.add(f"{home}.{name}")
        if node is root and home != file:
            answer.imports[root.id] = Import(home, name)
        elif node is outer.get(root) and home == first:
            answer.imports[root.id] = Import(home)
        elif home == file:
            yield node, name
        else:
            answer.imports[home] = Import(home)
            yield node, f"{home}.{name}"


def _stand_in(module: str) -> str:
    return next((file for path, file in STANDS_IN.items() if module.startswith(path)), "engine")


def _are_symbols(node: ast.stmt) -> bool:
    """Whether this is a lesson's `PAD = 0`, which the project says once."""
    if not isinstance(node, ast.Assign):
        return False
    names, values = (
        ast.unparse(x).strip("()").split(", ") for x in (*node.targets[-1:], node.value)
    )
    return len(node.targets) == 1 and values == [str(SYMBOLS.get(name)) for name in names]
