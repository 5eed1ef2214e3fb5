"""Repeats moves under two proxies while clients stall and vanish, and watches what they hold."""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

from fleet import MemcachedFleet, RedisFleet
from hardships import Hardship
from prove import report
from rude_clients import RudeClients
from servers import Servers
from trial import Trial

MOST_GROWTH = 1.25


def holdings(proxies):
    """Their resident kilobytes, leaving out the program's own pages, and their descriptors."""
    memory = descriptors = 0
    for proxy in proxies:
        folder = Path(f"/proc/{proxy.process.pid}")
        memory += int((folder / "status").read_text().split("RssAnon:")[1].split()[0])
        descriptors += len(list((folder / "fd").iterdir()))
    return memory, descriptors


def soak(trial, rude, seconds):
    """Returns the holdings, second by second."""
    samples = []

    def stall_writers(hardship):
        hardship.pause(trial.loads.processes[0], 2)

    strikes = {
        rude.strike: 0.4,
        stall_writers: 0.2,
        lambda _: samples.append(holdings(trial.proxies)): 2,
    }
    start = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        for seed, (strike, longest_wait) in enumerate(strikes.items()):
            cleanup.callback(Hardship(strike, longest_wait, seed).end)
        while time.monotonic() - start < seconds:
            trial.every_change()
            memory, descriptors = samples[-1]
            print(
                f"{time.monotonic() - start:5.0f} s: {trial.changes} moves, "
                f"{trial.loads.counts()['operations']:,} operations, {rude.count:,} rude "
                f"clients, {memory:,} KB, {descriptors} descriptors",
                flush=True,
            )
    return samples


def is_flat(name, figures):
    """Compares the last quarter with the second, since the first is for warming up."""
    quarter = len(figures) // 4
    early, late = map(statistics.median, (figures[quarter : 2 * quarter], figures[-quarter:]))
    print(f"{name}: {early:,.0f} early, {late:,.0f} late, {max(figures):,} at most")
    return late <= MOST_GROWTH * early


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keywheel", type=Path, help="the command; keywheel_load is beside it")
    parser.add_argument("--memcached", action="store_true", help="in place of Redis")
    parser.add_argument("--minutes", type=float, default=30, help="up to 100")
    arguments = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-")))
        servers = Servers(folder, cleanup)
        fleet = MemcachedFleet(servers) if arguments.memcached else RedisFleet(servers)
        trial = Trial(arguments.keywheel.resolve(), servers, folder / "store.json", fleet, seed=1)
        with trial.running(calm=True, proxies=2):
            rude = RudeClients(fleet.backend, [proxy.port for proxy in trial.proxies])
            with contextlib.closing(rude):
                samples = soak(trial, rude, 60 * arguments.minutes)
            flat = list(map(is_flat, ("KB", "Descriptors"), zip(*samples, strict=True)))
            status = report(trial.verdict())
    return status if all(flat) else "FAILED: the proxies' memory or descriptors grew"


if __name__ == "__main__":
    sys.exit(main())
