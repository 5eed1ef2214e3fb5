"""Times the Python package, alone and against uhashring and fastring. Prints Markdown tables."""

import itertools
import platform
import statistics
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import key_kinds
import keywheel
import numpy
import pandas  # type: ignore[import-untyped]
import pyarrow  # type: ignore[import-untyped]
import tables
import uhashring

try:
    import fastring
except ImportError:  # It needs Python 3.13.
    fastring = None

KEYS = 50_000
ROUNDS = 11
#: Nodes and keys: a small job, a usual one, and ten times that.
SIZES = [(10, 100), (100, 10_000), (1000, 100_000)]
#: How to put a list of keys in the form that a call takes, and the call.
Job = tuple[Callable[[list[str]], Any], Callable[[Any], object]]


def one_by_one(locate: Callable[[Any], object], keys: list[Any]) -> None:
    for key in keys:
        locate(key)


def numbered_keys(first: int, count: int = KEYS) -> list[str]:
    return [f"user:{index:08}" for index in range(first, first + count)]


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


def calls_on_keys(names: list[str], keys: list[str]) -> dict[str, Callable[[], object]]:
    ring = keywheel.Ring(names)
    level, grown = ring.rebalance(), ring.with_nodes([*names, "new"])
    copies = keywheel.Ring(names, replicas=3)
    changing, degraded = keywheel.Router(ring), keywheel.Router(ring)
    changing.update(grown)
    for name in names[::10]:
        degraded.mark_down(name)
    loads, hasher = keywheel.BoundedLoads(ring), keywheel.Hasher(ring)
    for name in names:
        hasher.add_node(name)
    numbers = list(range(len(keys)))
    array, column, series = numpy.array(keys), pyarrow.array(keys), pandas.Series(keys)
    shards = ring.assign(keys)

    def each(call: Callable[[Any], object], items: list[Any] = keys) -> Callable[[], object]:
        return partial(one_by_one, call, items)

    return {
        "`locate`, levelled": each(level.locate),
        "`locate`, bytes": each(ring.locate, [key.encode() for key in keys]),
        "`locate`, integers": each(ring.locate, numbers),
        "`owner`": each(ring.owner),
        "`hash`": each(ring.hash),
        "`locate_hash`": each(ring.locate_hash, [ring.hash(key) for key in keys]),
        "`replicas`, 3": each(copies.replicas),
        "`Router.locate`, a tenth down": each(degraded.locate),
        "`Router.route`, during a change": each(changing.route),
        "`acquire` and `release`": each(lambda key: loads.acquire(key).release()),
        "`Hasher.get_node`": each(hasher.get_node),
        "`locate_many`, levelled": lambda: level.locate_many(keys),
        "`locate_many`, iterator": lambda: ring.locate_many(iter(keys)),
        "`locate_many`, NumPy": lambda: ring.locate_many(array),
        "`locate_many`, Arrow": lambda: ring.locate_many(column),
        "`locate_many`, pandas": lambda: ring.locate_many(series),
        "`Router.locate_many`, a tenth down": lambda: degraded.locate_many(keys),
        "`locate_indices`": lambda: ring.locate_indices(keys),
        "`stats`": lambda: ring.stats(keys),
        "`plan`": lambda: ring.plan(grown, keys),
        "`rebalance`, by bytes": lambda: ring.rebalance(keys, numbers, by="bytes"),
        "`assign`, after a join": lambda: grown.assign(keys, shards),
    }


def calls_on_rings(names: list[str]) -> dict[str, Callable[[], object]]:
    ring = keywheel.Ring(names)
    level, grown = ring.rebalance(), ring.with_nodes([*names, "new"])
    text = level.to_json()
    router = keywheel.Router(ring)
    turns = itertools.cycle([grown, ring])

    def change() -> None:
        router.update(next(turns))
        router.finish_change()

    def mark() -> None:
        router.mark_down(names[0])
        router.mark_up(names[0])

    return {
        "`Ring`": lambda: keywheel.Ring(names),
        "`from_json`, levelled": lambda: keywheel.Ring.from_json(text),
        "`to_json`, levelled": level.to_json,
        "`stats`": ring.stats,
        "`plan`": lambda: ring.plan(grown),
        "`rebalance`": ring.rebalance,
        "`with_nodes`, levelled": lambda: level.with_nodes(grown.nodes),
        "`without_pins`": level.without_pins,
        "`update` and `finish_change`": change,
        "`mark_down` and `mark_up`": mark,
    }


def median_ns(call: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=ROUNDS)) * 1e9


def features() -> None:
    by_key: dict[str, list[str]] = {}
    by_ring: dict[str, list[str]] = {}
    for nodes, count in SIZES:
        names = [f"cache-{index}" for index in range(nodes)]
        for name, call in calls_on_keys(names, numbered_keys(0, count)).items():
            by_key.setdefault(name, []).append(f"{median_ns(call) / count:,.1f}")
        for name, call in calls_on_rings(names).items():
            by_ring.setdefault(name, []).append(f"{median_ns(call) / 1e6:,.3f}")
    sizes = [f"{nodes:,} nodes, {count:,} keys" for nodes, count in SIZES]
    table("Python, calls on keys, ns a key", ["Call", *sizes], by_key)
    sizes = [f"{nodes:,} nodes" for nodes, _ in SIZES]
    table("Python, calls on rings, ms", ["Call", *sizes], by_ring)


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
    features()


if __name__ == "__main__":
    main()
