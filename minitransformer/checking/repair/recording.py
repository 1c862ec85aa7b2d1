"""Running a copy of a program, and noting the value of each of its expressions."""

import ast
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minitransformer.autograd import Tensor
from minitransformer.checking.repair.dataflow import variable
from minitransformer.checking.repair.program import Program, parameters_of, run_on_copies
from minitransformer.checking.repair.tracing import COPY, Endless, Timer, tracing

SECONDS, LINES = 0.3, 3000  # for each call of the copy
LARGEST = 4000  # entries of an array that is copied; the course has none larger
MOST_STEPS = 20_000


class Step(NamedTuple):
    node: ast.expr
    value: Any  # an array is a copy, as it was then


class Recording:
    """What happened when `use` was given a copy of the program's function or class."""

    def __init__(self, program: Program, use: Callable[[Any], object]) -> None:
        self.program = program
        self.steps: list[Step] = []
        self.last: dict[ast.AST, Any] = {}  # the latest value of each expression
        self.latest: ast.AST | None = None  # the last expression to get one
        self.arguments: dict[ast.FunctionDef, list[Any]] = {}  # of each function's latest call
        self.began: dict[ast.FunctionDef, int] = {}  # the number of steps before that call
        self.error: BaseException | None = None
        self.unfinished: list[ast.AST] = []  # the expressions that an error broke off
        self._nodes = list(ast.walk(program.tree))
        tree = ast.fix_missing_locations(_Noting(program.text).noted())
        hooks = {"_enter": self._enter, "_begin": self._begin, "_note": self._note}
        try:
            with warnings.catch_warnings(), tracing(Timer(COPY, SECONDS, LINES).on_event):
                warnings.simplefilter("ignore")
                use(run_on_copies(tree, program.globals | hooks)[program.name])
        except (Exception, Endless) as error:
            self.error = error

    def values_by_name(self, function: ast.FunctionDef) -> dict[str, Any]:
        """The latest value of each variable of a function, and of each attribute of self."""
        inside = set(ast.walk(function))
        pairs = [(self.program.parents[node], x) for node, x in self.last.items()]
        assigned = [(s.targets[0], x) for s, x in pairs if isinstance(s, ast.Assign)]
        named = ((variable(node), node, x) for node, x in [*assigned, *self.last.items()])
        given = zip(parameters_of(function), self.arguments.get(function, ()), strict=False)
        return dict(given) | {
            name: x for name, node, x in named if name and (node in inside or "." in name)
        }

    def _enter(self, number: int, *arguments: Any) -> None:
        function: Any = self._nodes[number]
        self.arguments[function], self.began[function] = list(arguments), len(self.steps)

    def _begin(self, number: int) -> int:
        self.unfinished.append(self._nodes[number])
        return number

    def _note(self, number: int, value: Any) -> Any:
        node: Any = self._nodes[number]
        while self.unfinished and self.unfinished.pop() is not node:
            pass  # those above it were broken off by an error that the code caught
        self.last[node], self.latest = value, node
        if len(self.steps) < MOST_STEPS:
            self.steps.append(Step(node, _snapshot(value)))
        return value


class _Noting(ast.NodeTransformer):
    """Turns each expression e into _note(_begin(i), e), where i is its place in the tree."""

    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self.numbers = {node: number for number, node in enumerate(ast.walk(self.tree))}

    def noted(self) -> ast.Module:
        return self.visit(self.tree)

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.JoinedStr | ast.pattern):
            return node
        self.generic_visit(node)
        if isinstance(node, ast.FunctionDef):
            call = f"_enter({self.numbers[node]}, {', '.join(parameters_of(node))})"
            node.body.insert(0, ast.increment_lineno(ast.parse(call), node.lineno - 1).body[0])
        is_value = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        if not isinstance(node, ast.expr) or isinstance(node, ast.Starred) or not is_value:
            return node
        begin = ast.Call(ast.Name("_begin", ast.Load()), [ast.Constant(self.numbers[node])], [])
        return ast.copy_location(ast.Call(ast.Name("_note", ast.Load()), [begin, node], []), node)


def _snapshot(value: Any) -> Any:
    value = value.data if isinstance(value, Tensor) else value
    if type(value) in (tuple, list) and len(value) <= 8:
        return [part.data if isinstance(part, Tensor) else _copied(part) for part in value]
    return _copied(value)


def _copied(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) and value.size <= LARGEST else value
