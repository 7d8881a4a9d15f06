import argparse
import sys

from benchmarks.truth.checks import CHECKS
from benchmarks.truth.suite import DEVELOPMENT, HELD_OUT
from nmfcli.core.errors import Unavailable

HALVES = {"development": DEVELOPMENT, "held-out": HELD_OUT}

parser = argparse.ArgumentParser(prog="python -m benchmarks.truth")
parser.add_argument("checks", nargs="*", help=f"some of: {' '.join(CHECKS)}; all by default")
parser.add_argument("--half", choices=HALVES, help="of the planted suite; both by default")
arguments = parser.parse_args()
strays = set(arguments.checks) - set(CHECKS)
if strays:
    parser.error(f"unknown check {strays.pop()}")

are_met = []
for name in arguments.checks or CHECKS:
    runs = {"": ()}
    if name.startswith("planted"):
        runs = {half: designs for half, designs in HALVES.items() if arguments.half in (None, half)}
    for half, designs in runs.items():
        print(f"== {name} {half}".rstrip(), flush=True)
        try:
            are_met.append(CHECKS[name](designs))
        except Unavailable as error:
            print(f"skipped: {error}")
sys.exit(0 if all(are_met) else 1)
