"""Online moves of caches: the latest value or a miss, whatever the servers forget."""

import contextlib
import itertools
import json
import random
from pathlib import Path

import pytest
from mishaps import kill
from online_move import EPOCH, phase, stop_in_move
from proxies import is_error
from tap import Tap
from test_moves_under_proxies import KEYS, Writer, fill, migrate, paused, repeating, values

MARKS = ("__keywheel__:cache:moved", "__keywheel__:cache:reverted")


@pytest.fixture
def cache(keywheel, store_of, ring_of, start_proxy):
    """Guards all but the last of the servers as a cache, and returns a proxy. new.json has all."""

    def start(fleet):
        keywheel("guard", store_of(fleet[:-1], guarded=False), "--data", "cache")
        ring_of("new.json", fleet)
        return start_proxy("store.json")

    return start


def overwrite(client):
    """Leaves the KEYS that were "old" a third new, a third deleted and a third untouched."""
    fill(client, "new", KEYS[0::3])
    assert client("DEL", *KEYS[1::3]) >= 0


def check_nothing_is_stale(client):
    assert values(client, KEYS[0::3]) <= {b"new", None}
    assert values(client, KEYS[1::3]) == {None}
    assert values(client, KEYS[2::3]) <= {b"old", None}


@pytest.mark.parametrize(
    "policy", ["allkeys-lru", "allkeys-random", "allkeys-lfu", "volatile-lru", "noeviction"]
)
def test_a_full_cache_moves(keywheel, redis_fleet, cache, policy):
    fleet = redis_fleet(3, "--maxmemory-policy", policy)
    proxy = cache(fleet)
    client = proxy.connect()
    for server, room in zip(fleet, (1_200_000, 1_200_000, 700_000), strict=True):
        server("CONFIG", "SET", "maxmemory", int(server.info("used_memory")) + room)
    keys = [b"%d:key" % i for i in range(1500)]
    latest, numbers, choose = {}, itertools.count(), random.Random(1).sample

    def write(some):
        value = (b"%d" % next(numbers)).ljust(2000)
        replies = client.pipeline(("SET", key, value, "EX", 3600) for key in some)
        for key, reply in zip(some, replies, strict=True):
            assert reply == b"OK" or ("allkeys" not in policy and is_error(reply, "OOM")), reply
            if reply == b"OK":
                latest[key] = value

    def check(some):
        found = client.pipeline(("GET", key) for key in some)
        for key, value in zip(some, found, strict=True):
            assert value in {latest.get(key), None}, key
        return len(some) - found.count(None)

    def step():
        write(choose(keys, 5))
        check(choose(keys, 10))

    for start in range(0, len(keys), 20):
        write(keys[start : start + 20])
    assert check(keys) < len(keys)
    with repeating(step):
        migrate(keywheel, "new.json", "--rate", "2000")
    assert check(keys) > len(keys) / 10


@pytest.mark.parametrize("victim", [0, 2], ids=["source", "target"])
@pytest.mark.parametrize("when", ["move", "clean", "revert", "revert-clean"])
@pytest.mark.parametrize("mishap", ["eviction", "restart"])
def test_the_mover_carries_on(keywheel, redis_fleet, cache, restart, mishap, when, victim):
    fleet = redis_fleet(3)
    server = fleet[victim]

    def strike():
        restart(server) if mishap == "restart" else server("DEL", EPOCH, *MARKS)

    with Tap(server) as tap:
        client = cache(fleet).connect()
        fill(client, "old")
        stop_in_move(keywheel)
        overwrite(client)
        with tap.at(lambda: phase() == when, strike):
            migrate(keywheel, "--revert" if "revert" in when else "new.json")
        check_nothing_is_stale(client)
        assert phase() == "stable"
        fill(client, "last")
        assert values(client) == {b"last"}


@pytest.mark.parametrize("when", ["stable", "move", "clean", "revert", "revert-clean"])
def test_proxies_heal_with_no_mover(keywheel, redis_fleet, cache, start_proxy, when):
    fleet = redis_fleet(3)
    ending = "--revert" if "revert" in when else "new.json"
    with contextlib.ExitStack() as stack:
        taps = [stack.enter_context(Tap(server)) for server in fleet]
        client, late = cache(fleet).connect(), start_proxy("store.json")
        sleeper = late.connect()
        fill(sleeper, "old")
        with paused(late.process):
            if when != "stable":
                stop_in_move(keywheel)
            overwrite(client)
            if when != phase():
                with taps[0].at(lambda: phase() == when, lambda: mover.kill()):
                    mover = keywheel.start("migrate", "store.json", ending)
                    mover.communicate(timeout=60)
            assert phase() == when
            for server in fleet:
                server("DEL", EPOCH, *MARKS)
            sleeper.send("MGET", *KEYS[:2], *KEYS[3::3])
        assert set(sleeper.read()) <= {b"new", None}
        for each in (sleeper, client):
            check_nothing_is_stale(each)
        fleet[2]("FLUSHALL")
        check_nothing_is_stale(client)
        fill(client, "last")
        assert values(sleeper) == {b"last"}
        migrate(keywheel, "store.json")
        assert values(client) <= {b"last", None}


def test_what_a_target_without_marks_does_not_take_is_reported(keywheel, redis_fleet, cache):
    fleet = redis_fleet(3)
    client = cache(fleet).connect()
    fill(client, "old")
    stop_in_move(keywheel)
    fleet[2]("DEL", *MARKS)
    summary = keywheel.json("migrate", "store.json", "new.json")
    assert summary["dropped"] == client("MGET", *KEYS).count(None) > 0
    assert "lost its marks" in summary["dropped_examples"][0]["cause"]


@pytest.mark.parametrize("ending", ["new.json", "--revert"])
def test_with_room_to_spare_nothing_is_missed(keywheel, redis_fleet, cache, ending):
    proxy = cache(redis_fleet(3, "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"))
    fill(proxy.connect(), "old")
    writer = Writer("a", proxy.connect())
    with repeating(writer):
        stop_in_move(keywheel)
        migrate(keywheel, ending)
    writer.check(client := proxy.connect())
    assert values(client) == {b"old"}
    assert json.loads(Path("store.json").read_text())["data"] == "cache"


@pytest.mark.parametrize("ending", ["new.json", "--revert"])
def test_a_flush_in_mid_move_is_final(keywheel, redis_fleet, cache, ending):
    client = cache(redis_fleet(3)).connect()
    fill(client, "old")
    stop_in_move(keywheel)
    overwrite(client)
    assert client("FLUSHDB") == b"OK"
    assert values(client) == {None}
    fill(client, "new", KEYS[::2])
    migrate(keywheel, ending)
    assert (values(client, KEYS[::2]), values(client, KEYS[1::2])) == ({b"new"}, {None})


@pytest.mark.parametrize("victim", [0, 2], ids=["source", "target"])
@pytest.mark.parametrize("way", ["--drop", "--replace"])
def test_a_server_is_given_up_in_mid_move(keywheel, redis_fleet, cache, way, victim):
    *fleet, spare = redis_fleet(4)
    client = cache(fleet).connect()
    fill(client, "old")
    stop_in_move(keywheel)
    overwrite(client)
    kill(fleet[victim])
    address = ("--address", spare.address) if way == "--replace" else ()
    keywheel("guard", "store.json", way, f"n{victim}", *address)
    check_nothing_is_stale(client)
    migrate(keywheel, "store.json")
    check_nothing_is_stale(client)
    fill(client, "last")
    assert values(client) == {b"last"}
