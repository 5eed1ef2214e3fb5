"""Times the keywheel command against `cut -f1` on files of ten million keys."""

import itertools
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import key_kinds
from tables import at_least, row, table

LINES = 10_000_000
ROUNDS = 7


def fixed_keys() -> Iterator[str]:
    return (f"user:{i:08}\n" for i in range(LINES))


def mixed_keys() -> Iterator[str]:
    """Keys of 13 to 40 bytes."""
    chance = random.Random(1)
    filler = "/session/cart/items/recent/"
    return (f"user:{i:08}{filler[: chance.randrange(28)]}\n" for i in range(LINES))


def keys_of_kind(kind: str) -> Iterator[str]:
    lines = [key + "\n" for key in key_kinds.keys_of(kind)]
    return itertools.islice(itertools.cycle(lines), LINES)


def run(command: list[str], keys: Path, report: Path) -> tuple[float, float]:
    """Returns nanoseconds a line and peak megabytes."""
    with keys.open() as stdin:
        start = time.perf_counter()
        subprocess.run(
            ["/usr/bin/time", "-f", "%M", "-o", str(report), *command],
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            check=True,
        )
        seconds = time.perf_counter() - start
    return seconds * 1e9 / LINES, int(report.read_text()) / 1024


def commands(keywheel: str, folder: Path) -> dict[str, list[str]]:
    """Rings of 100 nodes; the plan adds ten."""
    for replicas in (1, 3):
        for name, count in (("old", 100), ("new", 110)):
            nodes = [f"cache-{i},zone={i % 3}" for i in range(count)]
            ring = str(folder / f"{name}{replicas}")
            subprocess.run(
                [keywheel, "init", ring, *nodes, f"--replicas={replicas}"],
                capture_output=True,
                check=True,
            )
    old, new, old3, new3 = (str(folder / name) for name in ("old1", "new1", "old3", "new3"))
    return {
        "`cut -f1`": ["cut", "-f1"],
        "`locate`": [keywheel, "locate", old],
        "`plan --keys`": [keywheel, "plan", old, new, "--keys", "-"],
        "`plan --keys --list`": [keywheel, "plan", old, new, "--keys", "-", "--list"],
        "`stats --keys`": [keywheel, "stats", old, "--keys", "-"],
        "`locate --replicas 3`": [keywheel, "locate", old3, "--replicas", "3"],
        "`plan --keys`, 3 replicas": [keywheel, "plan", old3, new3, "--keys", "-"],
    }


def main(keywheel: str) -> None:
    print("\n## command-line")
    columns = ("Keys", "Command", "ns a line", "Peak MB (32)", "`cut` over it (1.5x)")
    table("Ten million lines, 100 nodes", *columns)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        every_job = commands(keywheel, folder)
        first_jobs = dict(itertools.islice(every_job.items(), 3))
        for label, lines, jobs in (
            ("fixed", fixed_keys(), every_job),
            ("mixed", mixed_keys(), every_job),
            *((kind, keys_of_kind(kind), first_jobs) for kind in key_kinds.KINDS),
        ):
            with (folder / "keys").open("w", encoding="utf-8") as keys:
                keys.writelines(lines)
            rounds = [
                [run(command, folder / "keys", folder / "report") for command in jobs.values()]
                for _ in range(ROUNDS)
            ]
            times = [statistics.median(r[i][0] for r in rounds) for i in range(len(jobs))]
            for i, job in enumerate(jobs):
                verdict = at_least(times[0] / times[i], 1.5) if i else ""
                peak = max(r[i][1] for r in rounds)
                row(label, job, f"{times[i]:.1f}", f"{peak:.0f}", verdict)


if __name__ == "__main__":
    main(sys.argv[1])
