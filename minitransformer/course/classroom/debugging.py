"""The papers of a derive-and-debug assignment: a student's notebook, its key, and the rubric."""

import re
from difflib import ndiff
from textwrap import indent

from minitransformer.course.authoring.catalogue import Cell, lessons
from minitransformer.course.classroom.assignments import Assignment, Essay, GradedExercise
from minitransformer.course.classroom.problems import (
    IMPORTS,
    LENGTHS,
    MENDING_POINTS,
    ROUNDS,
    Problem,
    seed_for,
)
from minitransformer.course.classroom.secret import seed_from
from minitransformer.course.publishing.notebooks import lesson_cells

EXAMPLE = "(example)"  # no roster can have this id
VISIBLE_LENGTHS = dict(zip(LENGTHS, (3, 5, 4, 2, 6), strict=True))

OPENING = r"""
# Derive and debug {number}: {title}

**For:** `{student}`. Your op and its mistake were drawn for you, so hand in this notebook and no
other. **You need:** the lessons up to {lesson}.

The library does not have this op. Someone has written it for you: their `forward` is right, but
their `backward` has **one mistake**. Find it, mend it, and derive the backward pass.

## The op

{story}

The curve is

$$ f(z) = <f_tex> $$

As in the lessons, $dy$ is the gradient of the loss with respect to $y$, and so on.
"""
CHECKER = """
{imports}

{ticket}


def check(op):
    rng = np.random.default_rng(0)
    {letters} = {lengths}
{inputs}
    assert mt.gradcheck(op, {arguments}, check=mt.CheckOptions(search=False))
    print("backward is the derivative of forward.")
"""
MENDING = f"""\
## 1. Mend it ({MENDING_POINTS} points)

Run the next two cells, and note what the check says: you will need it for part 2. Then change as
little as you can, in NumPy. The grader takes the last `MyOp` that this notebook checks, and tries
it on other shapes and values. It gives the points only if every gradient is right, and `forward`
still gives what the formulas above say."""
TEMPLATE = """\
# Derive and debug {number}

This copy only tells the grader where the points are. **Your instructor has a notebook that was
made for you.** Put it in place of this one, under the same name."""

DIAGNOSIS = Essay(
    "diagnosis",
    """\
## 2. Diagnose it (2 points)

Quote the line that was wrong. Say what it got wrong about the mathematics, which gradients that
spoiled, and why it spoiled just those.""",
    2,
)
DERIVATION = Essay(
    "derivation",
    r"""## 3. Derive it (4 points)

Start from the formulas, not from the code. Derive $f'$, and then the gradient of every input. At
each step say where the value was used. Write formulas between dollar signs.""",
    4,
)

RUBRIC = f"""\
# Rubric for the derive-and-debug assignments

Each student's key is in the assignment's folder, beside this file.

| Part | Points | For |
|---|---|---|
| Mending | {MENDING_POINTS} | given by the tool, all or nothing. Take them back if `backward` \
nudges its inputs, or tampers with the test |
| Diagnosis | 1 | the wrong line, and what it gets wrong about the mathematics. The checker's \
message alone is not enough |
| | 1 | the gradients that it spoils, and why just those |
| Derivation | 1 | the slope of the curve, with the working |
| | 3 | one for each numbered step of the key, in any order or notation. Half for a right \
result with no reason, or a right method with a slip |

A slip costs once: mark the later steps as if it were right. Code that is only copied into symbols
is a result with no reason. Mark the written parts even if the op is not mended.
"""
KEY = """\
# {name}, key for {student}

Problem {fingerprint}: {title}.

{story}

$$ f(z) = <f_tex> $$

## The mistake

{explanation} It spoils the gradient of: {spoils}.

```diff
{change}
```

## The derivation

$$ f'(z) = <slope_tex> $$

{derivation}

## The mended op

```python
{mended}
```"""


def problem_of(student: str, name: str, secret: str) -> Problem:
    return Problem.drawn(name, seed_for(student, seed_from(secret, name)))


def template(name: str, secret: str) -> Assignment:
    """What the tool is given: the hidden test, and a solved example for it to try that on."""
    problem = problem_of(EXAMPLE, name, secret)
    solved = "\n\n\n".join([IMPORTS, problem.ticket(EXAMPLE), problem.mended])
    code = f"# BEGIN SOLUTION\n{solved}\n# END SOLUTION"
    opening = Cell("markdown", TEMPLATE.format(number=_number(name)))
    checker = Cell("code", _checker(problem, ticket=""))
    task = _mending(name, code, seed_from(secret, name))
    return Assignment(name, [opening, checker, task, DIAGNOSIS, DERIVATION])


def personal(student: str, name: str, secret: str) -> Assignment:
    problem = problem_of(student, name, secret)
    opening = OPENING.format(
        number=_number(name),
        title=problem.family.title,
        student=student,
        lesson=ROUNDS[name].after_lesson,
        story=problem.family.story.strip(),
    )
    colab = [cell for cell in lesson_cells(lessons()[0], solutions=False) if "colab" in cell.tags]
    cells = [
        Cell("markdown", problem.filled(opening)),
        *colab,
        Cell("code", _checker(problem, problem.ticket(student))),
        Cell("markdown", MENDING),
    ]
    return Assignment(name, [*cells, _mending(name, problem.broken, ""), DIAGNOSIS, DERIVATION])


def key(student: str, name: str, secret: str) -> str:
    problem = problem_of(student, name, secret)
    lines = ndiff(problem.broken.splitlines(), problem.mended.splitlines())
    text = KEY.format(
        name=name,
        student=student,
        fingerprint=problem.fingerprint,
        title=problem.family.title,
        story=problem.family.story.strip(),
        explanation=problem.mistake.explanation,
        spoils=", ".join(problem.mistake.spoils.split()),
        change="\n".join(f"{line[0]} {line[1:].strip()}" for line in lines if line[0] in "+-"),
        derivation=problem.family.derivation.strip(),
        mended=problem.mended,
    )
    return problem.filled(text) + "\n"


def _checker(problem: Problem, ticket: str) -> str:
    inputs = problem.family.inputs.strip()
    used = {
        letter: n for letter, n in VISIBLE_LENGTHS.items() if re.search(rf"\b{letter}\b", inputs)
    }
    return CHECKER.format(
        imports=IMPORTS,
        ticket=ticket,
        letters=", ".join(used),
        lengths=", ".join(map(str, used.values())),
        inputs=indent(inputs, "    "),
        arguments=problem.family.arguments,
    ).strip()


def _mending(name: str, code: str, seed: str) -> GradedExercise:
    return GradedExercise(name, code, "check(MyOp)", [MENDING_POINTS], seed)


def _number(name: str) -> str:
    return name.rpartition("_")[2]
