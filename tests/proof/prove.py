"""Migrates a fleet of local servers under load and faults, and prints the checker's verdict."""

import argparse
import contextlib
import shutil
import sys
import tempfile
import time
from pathlib import Path

from etcd import Cluster
from servers import Servers
from trial import FAULTS, Trial

# The long form fails rather than run for longer.
MOST_SECONDS = 1200


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keywheel", type=Path, help="the command; keywheel_load is beside it")
    parser.add_argument("--demo", action="store_true", help="only grow three servers to four")
    parser.add_argument("--server", default="redis-server", help="or the path of valkey-server")
    parser.add_argument("--store", choices=["file", "etcd"], default="file")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--operations", type=int, default=5_000_000, help="at least this many")
    parser.add_argument("--kills", type=int, default=100, help="at least this many")
    parser.add_argument("--unguarded", action="store_true", help="clients ignore the protocol")
    return parser.parse_args()


def demo(trial):
    print("Three servers, nine writers. Adding a fourth, and killing the mover on the way.")
    time.sleep(1)
    trial.grow()
    time.sleep(1)


def prove(trial, operations, kills):
    start = time.monotonic()
    done = 0
    while done < operations or trial.kills.total() < kills:
        assert time.monotonic() - start < MOST_SECONDS, "out of time"
        trial.every_change()
        done = trial.loads.counts()["operations"]
        seconds = time.monotonic() - start
        print(f"{seconds:4.0f} s: {done:,} operations, {trial.kills.total()} kills", flush=True)


def main():
    arguments = parse_arguments()
    server = shutil.which(arguments.server)
    if not server:
        sys.exit(f"{arguments.server}: no such program")
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-")))
        servers = Servers(folder, cleanup)
        store = folder / "store.json"
        if arguments.store == "etcd":
            store = Cluster(servers, size=1).url("ring")
        keywheel = arguments.keywheel.resolve()
        trial = Trial(keywheel, servers, store, arguments.seed, Path(server).absolute(), 3)
        with trial.running(guarded=not arguments.unguarded):
            if arguments.demo:
                demo(trial)
            else:
                prove(trial, arguments.operations, arguments.kills)
            verdict = trial.verdict()

    print()
    for name, count in sorted(verdict.items(), key=lambda entry: entry[0] in FAULTS):
        print(f"{name.replace('_', ' '):16}{count:>12,}")
    print("\nKills by phase:", ", ".join(f"{phase} {n}" for phase, n in trial.kills.items()))
    failed = any(verdict[fault] for fault in FAULTS)
    print("FAILED" if failed else "PASSED: no write lost, no stale read, no key revived")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
