"""`--data cache`: full fleets move, and doubt about a key drops that key."""

import json
from pathlib import Path

import pytest
from advice import follow
from memcached_servers import Memcached
from mishaps import flush
from online_move import as_filled, phase, read
from stopped_move import KEYS, MARKER, delete, get, put

MANY = [b"key:%d" % i for i in range(15_000)]
# About the size of the mover's record, so that memcached evicts that too.
VALUE_BYTES = 450


def value_of(key):
    return key.ljust(VALUE_BYTES)


def evictions(server):
    is_memcached = isinstance(server, Memcached)
    return int(server.stats()["evictions"] if is_memcached else server.info("evicted_keys"))


def holders(servers):
    """Each key with a server that holds it."""
    held = [(server, server.keys()) for server in servers]
    return [(key, server) for server, keys in held for key in keys]


def as_cache(change):
    for ring in change.rings:
        change.keywheel("set", ring, "--data", "cache")
    return change


@pytest.fixture(params=["allkeys-lru", "allkeys-lfu", "memcached"])
def small_fleet(request, redis_fleet, memcached_fleet):
    """Each server has room for about 2 MB of values."""

    def start(count):
        if request.param == "memcached":
            return memcached_fleet(count, "-m", 2)
        started = redis_fleet(count, "--maxmemory-policy", request.param)
        for server in started:
            server("CONFIG", "SET", "maxmemory", int(server.info("used_memory")) + 2_000_000)
        return started

    return start


def overfill(change):
    owners = change.owners(change.rings[0], MANY)
    for server in change.old:
        put(server, {key: value_of(key) for key in MANY if owners[key] is server})
        assert evictions(server) > 0
    return owners


@pytest.mark.parametrize("shape", ["grows", "shrinks", "is reweighted"])
def test_a_full_fleet_moves_and_keeps_no_stale_value(keywheel, small_fleet, move, shape):
    three = small_fleet(3)
    old, new = {"grows": (2, 3), "shrinks": (3, 2), "is reweighted": (3, 3)}[shape]
    change = as_cache(move(three[:old], three[:new]))
    if shape == "is reweighted":
        keywheel("set", "new.json", "n0", "--weight", "2")
    source, target = overfill(change), change.owners(change.rings[1], MANY)
    before = [server.keys() for server in three]
    moving = sorted(key for keys in before for key in keys if source[key] is not target[key])
    for key in moving[:5]:
        put(target[key], {key: b"stale"})

    assert change.run()["complete"]
    # A client that is slow to switch.
    late = sorted(key for key, server in holders(three) if source[key] is not server)[:10]
    for key in late[:5]:
        put(source[key], {key: b"late"})
    for key in late[5:]:
        if get(source[key], key):
            delete(source[key], key)
    assert change.run("--finish")["complete"]

    after = dict(holders(three))
    assert sum(len(server.keys()) for server in three) == len(after)
    assert all(server is target[key] for key, server in after.items())
    assert len(late) == 10
    assert not after.keys() & set(late)
    assert all(get(after[key], key) in {value_of(key), None} for key in after.keys() & set(moving))
    assert len(after.keys() & set(moving)) > len(moving) / 10
    assert len(after) > min(old, new) * min(map(len, before[:old])) / 2


def test_an_earlier_version_of_a_store_is_made_a_cache_in_a_copy(keywheel, small_fleet, move):
    two = small_fleet(2)
    change = move(two, two[:1])
    overfill(change)
    keywheel("publish", "new.json", "store.json")
    message = keywheel.error("migrate", "old.json", "store.json@1", "--writers-stopped")
    follow(keywheel, message, "If it is a cache")
    keywheel("migrate", "old.json", "version-1.json", "--writers-stopped", "--finish")
    assert not two[1].keys()


def test_a_full_fleet_that_is_not_a_cache_is_told_of_the_setting(keywheel, small_fleet, move):
    two = small_fleet(2)
    change = move(two, two[:1])
    overfill(change)
    follow(keywheel, change.error(), "If it is a cache")
    change.run("--finish")
    assert not two[1].keys()


@pytest.mark.parametrize(
    ("policy", "measure", "hot", "cold"),
    [("allkeys-lru", "IDLETIME", 1000, 100_000), ("allkeys-lfu", "FREQ", 200, 1)],
    ids=["lru", "lfu"],
)
def test_the_target_evicts_its_coldest_keys(redis_fleet, move, policy, measure, hot, cold):
    two = redis_fleet(2, "--maxmemory-policy", policy, "--maxmemory-samples", 20)
    change = as_cache(move(two, two[:1]))
    keys = MANY[:4000]
    owners = change.owners(change.rings[0], keys)
    two[0]("SET", "model", bytes(2000))
    payload = two[0]("DUMP", "model")
    two[0]("DEL", "model")
    # Hot and cold keys on both, so that an order of arrival cannot pass for an order of use.
    hot_keys = set(keys[::4])
    for server in two:
        server.pipeline(
            ("RESTORE", key, 0, payload, measure, hot if key in hot_keys else cold)
            for key in keys
            if owners[key] is server
        )
    two[0]("CONFIG", "SET", "maxmemory", int(two[0].info("used_memory")) + 500_000)
    change.complete()
    assert evictions(two[0]) > 0
    assert len(two[0].keys() & hot_keys) > 0.95 * len(hot_keys)


@pytest.mark.parametrize(
    ("policy", "measure", "use"),
    [("allkeys-lru", "IDLETIME", 5000), ("allkeys-lfu", "FREQ", 200)],
    ids=["lru", "lfu"],
)
def test_how_much_a_key_is_used_travels_with_it(redis_fleet, move, policy, measure, use):
    old, new = redis_fleet(2, "--maxmemory-policy", policy)
    change = as_cache(move([old], [new])).fill()
    old.pipeline([("RESTORE", key, 0, old("DUMP", key), "REPLACE", measure, use) for key in KEYS])
    change.complete()
    usage = new.pipeline(("OBJECT", measure, key) for key in KEYS)
    # Preflight reads one key, to learn the format of the source's payloads.
    assert usage.count(pytest.approx(use, rel=0.1)) >= len(KEYS) - 1


@pytest.mark.parametrize("deed", ["write", "delete"])
def test_a_write_during_the_copy_drops_that_key(fleet, move, tap, deed):
    old, new = fleet(2)
    target = tap(new)
    change = as_cache(move([old], [old, new])).fill()
    late = []

    def write():
        late.append(key := min(new.keys()))
        put(old, {key: b"late"}) if deed == "write" else delete(old, key)

    with target.at(new.keys, write):
        summary = change.run()
    assert [example["key"].encode() for example in summary["dropped_examples"]] == late
    assert new.keys() == set(change.moving) - set(late)
    change.run("--finish")
    assert new.keys() == set(change.moving) - set(late)


def test_a_late_write_drops_one_key(fleet, move):
    old, new = fleet(2)
    change = as_cache(move([old], [old, new])).fill()
    change.run()
    key, *others = change.moving
    put(old, {key: b"late"})
    summary = change.run("--finish")
    assert (get(old, key), new.keys()) == (None, set(others))
    assert summary["dropped"] == 1


def test_a_source_that_is_flushed_takes_its_copies_with_it(fleet, move):
    old, new = fleet(2)
    change = as_cache(move([old], [old, new])).fill()
    change.run()
    flush(old)
    change.run("--finish")
    assert not new.keys()


def test_a_target_that_restarts_does_not_stop_the_finish(fleet, move, restart):
    old, new = fleet(2)
    change = as_cache(move([old], [old, new])).fill()
    change.run()
    restart(new)
    change.run("--finish")
    assert old.keys() == set(KEYS) - set(change.moving)


def test_guard_sets_the_kind_of_data(keywheel, redis_fleet, online_move, client):
    def data():
        return json.loads(Path("store.json").read_text()).get("data", "durable")

    two = redis_fleet(2)
    online_move(two, two).fill()
    assert data() == "durable"
    for flags, kind in (
        (("--data", "cache"), "cache"),
        ((), "cache"),
        (("--data", "durable"), "durable"),
        (("--off",), "durable"),
        (("--data", "cache"), "cache"),
    ):
        keywheel("guard", "store.json", *flags)
        assert data() == kind
        if flags != ("--off",):
            assert read(client(), KEYS) == as_filled(KEYS)


@pytest.mark.parametrize("step", ["--abandon", "--restart"])
@pytest.mark.parametrize("also_lost", [(), (MARKER.encode(),)], ids=["ledger", "record too"])
def test_going_back_with_the_ledger_gone_revives_no_old_value(fleet, move, step, also_lost):
    old, new = fleet(2)
    change = as_cache(move([old], [new])).fill()
    change.run()
    written, evicted, deleted, *others = KEYS
    put(new, dict.fromkeys((written, evicted), b"newer"))
    for key in (evicted, deleted, b"__keywheel__:ledger:0", *also_lost):
        delete(new, key)
    change.run(step)
    if step == "--restart":
        change.run("--finish")
    owner = old if step == "--abandon" else new
    assert get(owner, written) in {b"newer", None}
    assert owner.keys() - {written} == set(others)


def test_a_ring_that_became_a_cache_in_its_move_is_reverted_as_one(
    keywheel, redis_fleet, online_move, tap, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    keywheel("set", "new.json", "--data", "cache")
    change.kill_at(target, new.keys)
    change.words = ("migrate", "store.json", "--revert")
    change.kill_at(target, lambda: phase() == "revert")
    assert read(client(), KEYS) == as_filled(KEYS)
    change.run()
    assert old.keys() == set(KEYS)


@pytest.mark.parametrize("kind", ["redis", "memcached"])
def test_another_pools_server_does_not_join_unasked(keywheel, request, move, kind):
    old, other = request.getfixturevalue(f"{kind}_fleet")(2)
    change = as_cache(move([old], [old, other]).fill())
    theirs = {b"theirs:%d" % i: b"kept" for i in range(16)}
    put(other, theirs)
    message = change.error()
    assert other.keys() == set(theirs)
    follow(keywheel, message, "If they are left over")
    assert set(theirs) - other.keys()
