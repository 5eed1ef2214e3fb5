"""Drives an online migration of store.json, in the current folder, from old.json to new.json."""

import json
import re
import signal
from pathlib import Path
from typing import Any

from etcd import eventually
from stopped_move import Move

EPOCH = "__keywheel__:epoch"


def owners(keywheel, ring, keys):
    lines = keywheel("locate", ring, "-0", "--json", stdin=b"".join(key + b"\0" for key in keys))
    return [int(json.loads(line)["nodes"][0][1:]) for line in lines.splitlines()]


def key_on(keywheel, before, after=None):
    """A key on node `before` of old.json and, if given, on node `after` of new.json."""
    keys = [b"k%d" % i for i in range(200)]
    old = owners(keywheel, "old.json", keys)
    new = old if after is None else owners(keywheel, "new.json", keys)
    wanted = (before, before if after is None else after)
    return keys[list(zip(old, new, strict=True)).index(wanted)].decode()


def fill(ask, count=600):
    ask(" ; ".join(f"SET k{i} {i}" for i in range(count)))


def calls(server: Any, command: str) -> int:
    """How often the server has run it since CONFIG RESETSTAT, in scripts too."""
    stats = server("INFO", "commandstats").decode()
    found = re.search(rf"^cmdstat_{re.escape(command)}:calls=(\d+)", stats, re.MULTILINE)
    return int(found[1]) if found else 0


def phase():
    return json.loads(Path("store.json").read_text())["guard"]["phase"]


def stop_in_move(keywheel):
    mover = keywheel.start("migrate", "store.json", "new.json", "--rate", "2", "--json")
    eventually(lambda: phase() == "move")
    mover.send_signal(signal.SIGINT)
    summary = json.loads(mover.communicate(timeout=30)[0])
    assert (mover.returncode, summary["complete"], phase()) == (1, False, "move")


class OnlineMove(Move):
    """The same move, of a fleet that is guarded in store.json."""

    def __init__(self, keywheel, write_ring, old, new):
        super().__init__(keywheel, write_ring, old, new)
        self.words = ("migrate", "store.json", "new.json")
        keywheel("publish", "old.json", "store.json")
        keywheel("guard", "store.json")

    def complete(self, *flags):
        return self.run(*flags)


def read(ask, keys):
    """Those of `keys` that a client finds, with their values. Any other answer fails the test."""
    answer = ask(f"MGET {b' '.join(keys).decode()}")
    assert answer.startswith("["), answer
    values = answer.encode().split()[1:-1]
    return {key: value for key, value in zip(keys, values, strict=True) if value != b"nil"}


def as_filled(keys):
    return {key: key for key in keys}
