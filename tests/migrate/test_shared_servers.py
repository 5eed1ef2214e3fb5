"""Rings that share servers, nodes that share one, and servers that only look like one."""

import json
import re
from pathlib import Path

import pytest
from advice import follow
from memcached_servers import Memcached
from online_move import as_filled, read
from stopped_move import KEYS, get, put

NAMES = ("oak", "elm", "ash")


class Pools:
    """Two twemproxy pools, in databases 0 and 1 of the same two servers. Both hold KEYS."""

    def __init__(self, keywheel, servers):
        self.keywheel = keywheel
        self.named = dict(zip(NAMES, servers, strict=True))
        members = "".join(f"   - {self.named[name].address}:1 {name}\n" for name in NAMES[:2])
        Path("pools.yml").write_text(
            "".join(
                f"{pool}:\n  listen: 127.0.0.1:2211{database}\n  redis: true\n  hash: md5\n"
                f"  redis_db: {database}\n  servers:\n{members}"
                for database, pool in enumerate(("sessions", "carts"))
            )
        )
        for database, pool in enumerate(("sessions", "carts")):
            Path(f"{pool}.json").write_text(keywheel("import", "pools.yml", "--pool", pool))
            for server, keys in self._shares(f"{pool}.json", database):
                put(server, as_filled(keys))

    def _shares(self, ring, database):
        lines = self.keywheel("locate", ring, stdin=b"\n".join(KEYS)).splitlines()
        for name, server in self.named.items():
            server("SELECT", database)
            yield server, {key for key, at in zip(KEYS, lines, strict=True) if at.endswith(name)}

    def grown(self, ring):
        Path("new.json").write_text(Path(ring).read_text())
        self.keywheel("add", "new.json", f"ash,address={self.named['ash'].address}", "--force")
        return "new.json"

    def is_on(self, ring, database):
        return all(server.keys() == keys for server, keys in self._shares(ring, database))


@pytest.fixture
def pools(keywheel, redis_fleet):
    return Pools(keywheel, redis_fleet(3))


@pytest.mark.parametrize(
    ("pool", "other", "own"), [("sessions", "carts", 0), ("carts", "sessions", 1)]
)
def test_a_stopped_move_leaves_the_other_pool_alone(keywheel, pools, pool, other, own):
    words = ("migrate", f"{pool}.json", pools.grown(f"{pool}.json"), "--writers-stopped")
    copied = keywheel.json(*words)["copied"]
    assert keywheel.json(*words, "--finish")["deleted"] == copied > 0
    assert pools.is_on("new.json", own)
    assert pools.is_on(f"{other}.json", 1 - own)


def test_each_pool_is_guarded_and_moved_on_its_own(keywheel, pools, client):
    for pool in ("sessions", "carts"):
        keywheel("publish", f"{pool}.json", f"{pool}-store.json")
        keywheel("guard", f"{pool}-store.json")
    sessions, carts = client("sessions-store.json", 0), client("carts-store.json", 1)
    assert keywheel.json("migrate", "carts-store.json", pools.grown("carts.json"))["strays"] == 0
    assert pools.is_on("new.json", 1)
    assert pools.is_on("sessions.json", 0)
    assert read(sessions, KEYS) == read(carts, KEYS) == as_filled(KEYS)
    keywheel("guard", "sessions-store.json", "--off")
    assert carts("SET still guarded") == "OK"


def test_a_pool_that_names_no_database_is_refused_where_several_are_in_use(keywheel, pools):
    ring = json.loads(Path("sessions.json").read_text())
    del ring["databases"]
    Path("older.json").write_text(json.dumps({**ring, "keywheel": 1}))
    words = ("migrate", "older.json", pools.grown("older.json"), "--writers-stopped")
    assert "names none" in keywheel.error("guard", "older.json")
    message = keywheel.error(*words)
    assert "names none" in message
    follow(keywheel, message, "database 0")
    keywheel(*words)
    keywheel(*words, "--finish")
    assert pools.is_on("new.json", 0)
    assert pools.is_on("carts.json", 1)


def test_some_of_a_servers_nodes_move_to_another(way, keywheel, write_ring):
    first, second = way.fleet(2)
    backend = {"backend": "memcached"} if isinstance(first, Memcached) else {}
    for name, homes in (("old.json", [first] * 4), ("new.json", [first, first, second, second])):
        nodes = [{"name": f"n{i}", "address": home.address} for i, home in enumerate(homes)]
        write_ring(name, nodes, options={"slots": 4096}, **backend)
    put(first, as_filled(KEYS))
    if way.is_online:
        keywheel("publish", "old.json", "store.json")
        keywheel("guard", "store.json")
        keywheel("migrate", "store.json", "new.json")
    else:
        for flags in ((), ("--finish",)):
            keywheel("migrate", "old.json", "new.json", "--writers-stopped", *flags)
    lines = keywheel("locate", "new.json", *KEYS).splitlines()
    moved = {key for key, line in zip(KEYS, lines, strict=True) if line.endswith(("n2", "n3"))}
    assert (first.keys(), second.keys()) == (set(KEYS) - moved, moved)
    assert all(get(second, key) == key for key in moved)


def test_two_containers_with_one_process_id_are_two_servers(memcached_fleet, move, tap):
    def in_container(reply):
        now = re.search(rb"STAT time (\d+)", reply)
        if not now:
            return reply
        reply = re.sub(rb"STAT uptime \d+", b"STAT uptime %d" % (int(now[1]) - 10**9), reply)
        return re.sub(rb"STAT pid \d+", b"STAT pid 1", reply)

    two = memcached_fleet(2)
    for server in two:
        tap(server, on_reply=in_container)
    change = move(two[:1], two).fill()
    change.complete()
    assert change.is_done()


def test_a_target_with_extstore_takes_more_than_its_memory(memcached_fleet, move, servers):
    disk = f"ext_page_size=8,ext_wbuf_size=2,ext_path={servers.folder}/extstore:64m"
    [old], [new] = memcached_fleet(1), memcached_fleet(1, "-m", 16, "-o", disk)
    values = {key: key.ljust(30_000) for key in KEYS}
    put(old, values)
    change = move([old], [new])
    assert not change.survey()["refused"]
    # How much more it can take depends on how fast the disk is, so only this much really moves.
    values = {key: key.ljust(2000) for key in KEYS}
    put(old, values)
    change.complete()
    assert {key: get(new, key) for key in KEYS} == values
    assert not old.keys()
