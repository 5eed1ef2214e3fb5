#!/usr/bin/env python3
"""Plays many sequences of the careless operator, and exits with 1 if any finds a fault.

example_redis_shell must be beside BINARY, and pytest must be installed.
"""

import argparse
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path[:1] = [str(TESTS), str(TESTS / "support")]

from careless.sequence import play  # noqa: E402


def print_tally(tally):
    groups = {}
    for name, count in sorted(tally.items()):
        group, _, item = name.rpartition(": ")
        groups.setdefault(group or "in all", []).append(f"{item} {count}")
    for group, items in groups.items():
        print(textwrap.fill(f"{group}: {', '.join(items)}", 100, subsequent_indent="  "))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", metavar="BINARY", type=Path)
    parser.add_argument("--sequences", metavar="N", type=int, default=500)
    parser.add_argument("--seed", metavar="S", type=int, default=0, help="the first sequence's")
    parser.add_argument("--verbose", action="store_true", help="print the steps of every sequence")
    options = parser.parse_args()

    started, total, faults = time.monotonic(), Counter(), {}
    for seed in range(options.seed, options.seed + options.sequences):
        fault, log, tally = play(options.binary.resolve(), seed)
        total += tally
        if fault:
            faults.setdefault(fault.kind, []).append(seed)
        if fault or options.verbose:
            print(log, end="\n\n", flush=True)
    print_tally(total)
    for kind, seeds in faults.items():
        print(f"FAULTS, {kind}: seeds {' '.join(map(str, seeds))}")
    passed = options.sequences - sum(map(len, faults.values()))
    print(f"{passed} of {options.sequences} sequences passed in {time.monotonic() - started:.0f} s")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
