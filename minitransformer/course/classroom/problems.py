"""One student's derive-and-debug problem: an op, its form and constants, and a mistake."""

import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from minitransformer import ops
from minitransformer.course.authoring.exercise import CheckFailed, Exercise
from minitransformer.course.authoring.expectations import expect_backward, sizes
from minitransformer.course.authoring.solutions import run_as_module
from minitransformer.course.classroom import families
from minitransformer.course.classroom.curves import CURVES
from minitransformer.course.classroom.families import Family, Mistake
from minitransformer.course.classroom.secret import seed_from


class Round(NamedTuple):
    after_lesson: int
    families: Sequence[Family]  # meant to be about as hard as each other


ROUNDS = {
    "debug_1": Round(2, [families.ACTIVATION, families.LOSS]),
    "debug_2": Round(3, [families.POOL, families.SIMILARITY]),
    "debug_3": Round(5, [families.BILINEAR, families.BAG]),
}
IMPORTS = "import numpy as np\n\nimport minitransformer as mt"
LENGTHS = "NDSTV"
MENDING_POINTS = 4
CONSTANTS = [f"{tenths / 10}" for tenths in range(12, 30) if tenths != 20]  # far from 1, and not 2
TICKET = re.compile(r'^MADE_FOR = "(.+)"  # problem (\w+)', re.MULTILINE)


@dataclass(frozen=True)
class Problem:
    family: Family
    mistake: Mistake
    slots: Mapping[str, str]

    @classmethod
    def drawn(cls, name: str, seed: str) -> "Problem":
        draw = random.Random(seed).random  # the one method whose numbers Python never changes

        def one_of(choices: Sequence[Any]) -> Any:
            return choices[int(draw() * len(choices))]

        family = one_of(ROUNDS[name].families)
        constants = dict(zip("cpq", sorted(CONSTANTS, key=lambda _: draw()), strict=False))
        slots = one_of(CURVES)._asdict() | one_of(family.forms) | constants
        return cls(family, one_of(family.mistakes), slots)

    def filled(self, text: str) -> str:
        return re.sub(r"<(\w+)>", lambda slot: self._slot(slot[1]), text.strip("\n"))

    def _slot(self, name: str) -> str:
        return self.filled(self.slots[name])

    @property
    def mended(self) -> str:
        return self.filled(self.family.code)

    @property
    def broken(self) -> str:
        return self.filled(self.family.code.replace(self.mistake.right, self.mistake.wrong))

    @property
    def fingerprint(self) -> str:
        return seed_from("fingerprint", self.broken)[:8]

    def ticket(self, student: str) -> str:
        return f'MADE_FOR = "{student}"  # problem {self.fingerprint}: leave this line as it is'

    def inputs(self, rng: Generator) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Positional and keyword arguments for the op, with shapes and values from `rng`."""
        names = dict(zip(LENGTHS, sizes(rng, len(LENGTHS), smallest=3), strict=True))
        namespace = {"rng": rng, "collect": lambda *inputs, **options: (inputs, options), **names}
        exec(self.family.inputs, namespace)
        return eval(f"collect({self.family.arguments})", namespace)

    def exercise(self) -> Exercise:
        """One stage, since the gradients that were right to begin with should earn nothing."""
        exercise = Exercise(name="", defines="MyOp", hints=[], explanation="", forbidden=[ops])
        reference = run_as_module(f"{IMPORTS}\n{self.mended}").MyOp

        @exercise.stage("the same forward pass, and every gradient", MENDING_POINTS)
        def _mended(work: Any, rng: Generator) -> None:
            inputs, options = self.inputs(rng)
            expect_backward(work, reference, *inputs, **options)

        return exercise


def seed_for(student: str, seed: str) -> str:
    return seed_from(seed, student.casefold())


def made_for(cells: Sequence[str]) -> tuple[str, str] | None:
    """The id and the fingerprint on a notebook's ticket."""
    ticket = TICKET.search("\n".join(cells))
    return (ticket[1], ticket[2]) if ticket else None


def own_seed(name: str, seed: str, cells: Sequence[str], sent_by: Sequence[str]) -> str:
    """The seed of the student's own problem, if this notebook is theirs and is this assignment."""
    ticket = made_for(cells)
    if ticket is None:
        if not sent_by:
            raise CheckFailed("The line MADE_FOR is missing, so it is not known whose this is.")
        return seed_for(sent_by[0], seed)
    student, fingerprint = ticket
    if sent_by and student.casefold() not in map(str.casefold, sent_by):
        raise CheckFailed(f"This notebook was made for {student}, but {sent_by[0]} handed it in.")
    if Problem.drawn(name, seed_for(student, seed)).fingerprint != fingerprint:
        raise CheckFailed(
            f"This is not the problem that {name} has for {student}. It was made for another "
            "student or assignment, or with another secret or version of minitransformer."
        )
    return seed_for(student, seed)
