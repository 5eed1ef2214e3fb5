"""Times the Python package against uhashring and fastring, and prints Markdown tables."""

import platform
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import key_kinds
import keywheel
import numpy
import tables
import uhashring

try:
    import fastring
except ImportError:  # It needs Python 3.13.
    fastring = None

KEYS = 50_000
ROUNDS = 11
#: How to put a list of keys in the form that a call takes, and the call.
Job = tuple[Callable[[list[str]], Any], Callable[[Any], object]]


def one_by_one(locate: Callable[[str], object], keys: list[str]) -> None:
    for key in keys:
        locate(key)


def numbered_keys(first: int) -> list[str]:
    return [f"user:{index:08}" for index in range(first, first + KEYS)]


def new_strings(keys: list[bytes], _first: int) -> list[str]:
    """A `str` keeps its UTF-8 once it has been asked for it, so each job gets new ones."""
    return [key.decode() for key in keys]


def race(count: int, make_keys: Callable[[int], list[str]]) -> dict[str, float]:
    """Each job's median ns a key, on `count` nodes."""
    names = [f"cache-{index}" for index in range(count)]
    ring = keywheel.Ring(names)
    lookups: dict[str, Callable[[str], object]] = {
        "ring": ring.locate,
        "router": keywheel.Router(ring).locate,
        "uhashring": uhashring.HashRing(names).get_node,
    }
    if fastring:
        rival = fastring.HashRing()
        for name in names:
            rival.add_node(name)
        lookups["fastring"] = rival.get_node

    jobs: dict[str, Job] = {
        name: (list, partial(one_by_one, locate)) for name, locate in lookups.items()
    }
    jobs["list"] = list, ring.locate_many
    jobs["S"] = lambda keys: numpy.array([key.encode() for key in keys]), ring.locate_many
    jobs["U"] = numpy.array, ring.locate_many
    jobs["int"] = lambda keys: numpy.arange(len(keys)), ring.locate_many

    times: dict[str, list[float]] = {}
    for first in range(0, ROUNDS * KEYS, KEYS):
        for name, (convert, call) in jobs.items():
            keys = convert(make_keys(first))
            start = time.perf_counter_ns()
            call(keys)
            times.setdefault(name, []).append((time.perf_counter_ns() - start) / KEYS)
    return {name: statistics.median(rounds) for name, rounds in times.items()}


def against(times: dict[str, float], ours: str, rival: str, target: int) -> list[str]:
    if rival not in times:
        return ["not installed", "not measured"]
    return [f"{times[rival]:.1f}", tables.at_least(times[rival] / times[ours], target)]


def table(title: str, headings: list[str], rows: dict[str, list[str]]) -> None:
    tables.table(title, *headings)
    for name, cells in rows.items():
        tables.row(name, *cells)


def main() -> None:
    print(f"\n## python (CPython {platform.python_version()})")
    results = {f"{count:,}": race(count, numbered_keys) for count in (10, 100, 1000)}
    for kind in key_kinds.KINDS:
        keys = [key.encode() for key in key_kinds.keys_of(kind)[:KEYS]]
        results[f"100, {kind} keys"] = race(100, partial(new_strings, keys))
    table(
        "Python, one key, ns",
        [
            "Nodes",
            "`Ring`",
            "`Router`",
            "uhashring",
            "Ratio (target 15x)",
            "fastring",
            "Ratio (target 2x)",
        ],
        {
            count: [
                f"{times['ring']:.1f}",
                f"{times['router']:.1f}",
                *against(times, "ring", "uhashring", 15),
                *against(times, "ring", "fastring", 2),
            ]
            for count, times in results.items()
        },
    )
    table(
        "Python, `locate_many`, ns a key",
        [
            "Nodes",
            "List",
            "uhashring",
            "Ratio (target 50x)",
            "NumPy `S`",
            "NumPy `U`",
            "NumPy `int64`",
        ],
        {
            count: [
                f"{times['list']:.1f}",
                *against(times, "list", "uhashring", 50),
                *(f"{times[kind]:.1f}" for kind in ("S", "U", "int")),
            ]
            for count, times in results.items()
        },
    )


if __name__ == "__main__":
    main()
