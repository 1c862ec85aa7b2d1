"""This checkout's speed beside an earlier commit's: python -m benchmarks.against COMMIT RUN

It trains `tiny`, and translates Multi30k's validation sentences with the run folder RUN. Each
side runs its own code in a process of its own, and they take turns, in alternating order.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.contest import Result, machine

SIDE = """
import sys, time
import minitransformer as mt
from benchmarks.training import our_rounds, prepare
from minitransformer.cli.main import keep_freed_memory
from minitransformer.data import load_corpus

assert mt.__file__.startswith(sys.argv[1]), "the other side's package was imported"
keep_freed_memory()
if sys.argv[2] == "training":
    rounds = our_rounds(*prepare("tiny"), 1, int(sys.argv[4]))
else:
    run = mt.load(sys.argv[3], "cpu", int(sys.argv[4]))
    sentences = [source for source, _ in load_corpus("multi30k").valid[:300]]
    rounds = (len(run.translate(sentences)) for _ in iter(int, 1))
for _ in sys.stdin:
    started = time.perf_counter()
    print(next(rounds) / (time.perf_counter() - started), flush=True)
"""


def compare(folders: list[Path], arguments: list[str], rounds: int) -> list[Result]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [
        (subprocess.Popen([sys.executable, "-c", SIDE, x, *arguments], cwd=x, **pipes), Result())
        for x in folders
    ]
    for number in range(2 + rounds):  # two warm up
        for process, result in sides[:: 1 if number % 2 else -1]:
            print(file=process.stdin, flush=True)
            result.rates += [float(process.stdout.readline())][: number >= 2]
    for process, _ in sides:
        process.communicate()
    return [result for _, result in sides]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("run", type=Path)
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--threads", default="2")
    args, here = parser.parse_args(), Path(__file__).resolve().parents[1]
    print(machine())
    with TemporaryDirectory() as scratch:
        earlier = Path(scratch).resolve()
        subprocess.run(["git", "clone", "--quiet", here, earlier], check=True)
        subprocess.run(["git", "checkout", "--quiet", args.commit], cwd=earlier, check=True)
        for job, unit in (("training", "tokens"), ("search", "sentences")):
            arguments = [job, str(args.run.resolve()), args.threads]
            now, then = compare([here, earlier], arguments, args.rounds)
            ratio = "{median:.2f}× ({low:.2f} to {high:.2f})".format(**now.ratio_to(then))
            print(f"{job}: {now.rate:,.0f} and {then.rate:,.0f} {unit}/s, {ratio}")


if __name__ == "__main__":
    main()
