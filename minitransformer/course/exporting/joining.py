"""Putting the answers into the template's slots, with a mark over each definition."""

import ast
import builtins
import sys
from collections import defaultdict
from itertools import count, pairwise
from zlib import crc32

from minitransformer.course.authoring.solutions import exercise_code
from minitransformer.course.exporting.answers import Answer, Import, imports_in
from minitransformer.course.exporting.editing import Statement, renamed, statements
from minitransformer.course.exporting.template import FILES, SLOT, with_spares

# Checksums of helpers as earlier releases gave them: lesson 3's wanted_probabilities, 5's softmax.
ONCE_GIVEN = {0xF88DFC24, 0x101FA1AF}


def joined(answers: dict[str, Answer]) -> dict[str, str]:
    """The text of each Python file, by its name."""
    templates = with_spares(name for answer in answers.values() for name in answer.spares)
    return {f"{file}.py": _File(file, text).filled(answers) for file, text in templates.items()}


class _File:
    def __init__(self, name: str, template: str) -> None:
        self.name, (self.docstring, *self.ours) = name, statements(template)
        self.imports: dict[str, Import] = {}
        # What each name means in this file. None can never be shared.
        self.meanings: dict[str, object] = dict.fromkeys(vars(builtins))
        for each in self.ours:
            self.meanings |= dict.fromkeys(each.binds)
            if not SLOT.search(each.text):
                self.imports |= dict(imports_in(each.node))
        self.meanings |= self.imports

    def filled(self, answers: dict[str, Answer]) -> str:
        body: list[str] = []
        for before, each in pairwise([self.docstring, *self.ours]):
            if slot := SLOT.search(each.text):
                body += self._add(answers[slot[1]])
            elif isinstance(each.node, ast.Assign) and each.node.lineno - 1 == before.node.lineno:
                body[-1] += f"\n{each.text}"
            elif not any(imports_in(each.node)):
                body.append(_marked_as_ours(each))
        read = {name for each in statements("\n".join(body)) for name in each.reads}
        return "\n\n".join([self.docstring.text, *self._import_lines(read), *body]) + "\n"

    def _add(self, answer: Answer) -> list[str]:
        """The answer's statements. A helper is shared, or renamed if its name is taken."""
        del self.meanings[answer.exercise.defines]
        parts, imports, code = statements(answer.code), dict(answer.imports), answer.code
        own = {name: _meaning(each) for each in parts for name in each.binds} | imports
        taken = own.keys() & self.meanings.keys()
        clashes = {name for name in taken if own[name] is None or own[name] != self.meanings[name]}
        for _ in parts:  # the same text is another function, if what it calls is
            clashes |= {name for x in parts if x.reads & clashes for name in x.binds & taken}
        for old in sorted(clashes):
            names = (f"{old}_{n}" for n in count(2))
            new = next(name for name in names if name not in self.meanings and name not in code)
            code = renamed(code, old, new)
            if old in imports:
                imports[new] = imports.pop(old)
        texts, given = [], _given(answer)
        for before, each in zip(parts, statements(code), strict=True):
            if not each.binds or each.binds - self.meanings.keys():
                is_yours = answer.is_yours and _checksum(before) not in given
                whose = f"{'yours' if is_yours else 'ours'}, from lesson {answer.lesson.number}"
                old_names = "".join(f", where it was {name}" for name in before.binds & clashes)
                texts.append(_marked(each, whose + old_names))
        self.meanings |= {name: _meaning(x) for x in statements(code) for name in x.binds} | imports
        self.imports |= imports
        return texts

    def _import_lines(self, read: set[str]) -> list[str]:
        """In the usual three groups: the standard library, NumPy, and the project."""
        groups: dict[int, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for alias, source in sorted(self.imports.items(), key=lambda x: (bool(x[1].name), x[::-1])):
            package = source.module.partition(".")[0]
            group = 2 if package in FILES else package not in sys.stdlib_module_names
            if package == "__future__" or alias in read:
                start, _, end = source.line(alias).partition("import ")
                end += "  # this very file, as the lessons spell it" * (source == Import(self.name))
                lines = groups[-1 if package == "__future__" else group]
                lines[f"{start}import " if start else f"import {end}"].append(end if start else "")
        return [
            "\n".join(start + ", ".join(ends) for start, ends in groups[group].items())
            for group in sorted(groups)
        ]


def _meaning(statement: Statement) -> str | None:
    """Only code is shared. Two answers must not write into one list because it has one name."""
    is_code = isinstance(statement.node, ast.FunctionDef | ast.ClassDef)
    return ast.dump(statement.node) if is_code else None


def _marked(statement: Statement, whose: str) -> str:
    is_code = _meaning(statement) or whose.startswith("yours")
    return f"# {whose}\n{statement.text}" if is_code else statement.text


def _marked_as_ours(statement: Statement) -> str:
    """At the end of its first line, so that the marks over the exercises stand out."""
    head, _, rest = statement.text.partition(":\n")
    return f"{head}:  # ours\n{rest}" if _meaning(statement) else statement.text


def _checksum(statement: Statement) -> int:
    return crc32(statement.text.encode())


def _given(answer: Answer) -> set[int]:
    """The helpers that the lesson gave, which are no student's work."""
    ours = statements(exercise_code(answer.lesson, answer.exercise))
    return {_checksum(x) for x in ours if answer.exercise.defines not in x.binds} | ONCE_GIVEN
