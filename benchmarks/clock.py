"""Time a whole command, for the table `times`: python -m benchmarks.clock ROW COMMAND"""

import argparse
import os
import subprocess
import time

from benchmarks.store import parse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", metavar="ROW")
    parser.add_argument("command", metavar="COMMAND", help="for the shell, in quotes")
    args, record = parse(parser)
    started, before = time.perf_counter(), os.times()
    subprocess.run(args.command, shell=True, check=True)
    seconds, after = time.perf_counter() - started, os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    record("times", args.row, seconds=seconds, **{"cpu_seconds": cpu} if cpu else {})  # Windows: 0


if __name__ == "__main__":
    main()
