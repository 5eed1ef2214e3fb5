"""Drives an online migration of store.json, in the current folder, from old.json to new.json."""

import json
import signal
from pathlib import Path

from etcd import eventually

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


def phase():
    return json.loads(Path("store.json").read_text())["guard"]["phase"]


def stop_in_move(keywheel):
    mover = keywheel.start("migrate", "store.json", "new.json", "--rate", "2", "--json")
    eventually(lambda: phase() == "move")
    mover.send_signal(signal.SIGINT)
    summary = json.loads(mover.communicate(timeout=30)[0])
    assert (mover.returncode, summary["complete"], phase()) == (1, False, "move")
