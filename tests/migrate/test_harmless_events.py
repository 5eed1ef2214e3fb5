"""What may happen during a move, or before its finish, without stopping it."""

import contextlib
import json
import time

import pytest
from etcd import eventually
from mishaps import SMALL_MEMCACHED, crowd_out, evict_expiring
from online_move import as_filled
from servers import connect
from stopped_move import DAY, KEYS, MARKER, get, put


def has_field_expiry(server):
    return server("COMMAND", "INFO", "HPEXPIRE") != [None]


def finish_with_a_write_on_the_new_ring(change):
    key = change.moving[-1]
    put(change.target[key], {key: b"newer"})
    change.run("--finish")
    assert get(change.target[key], key) == b"newer"
    put(change.target[key], {key: key})


def test_an_old_copy_is_evicted_from_redis(redis_fleet, move):
    old, new = redis_fleet(2)
    change = move([old], [old, new]).fill()
    put(old, as_filled(change.moving[:20]), seconds=DAY)
    change.run()
    evict_expiring(old)
    finish_with_a_write_on_the_new_ring(change)
    assert change.is_done()


def test_an_old_copy_is_evicted_from_memcached(memcached_fleet, move):
    old, new = memcached_fleet(2, *SMALL_MEMCACHED)
    change = move([old], [old, new]).fill()
    key = change.moving[0]
    put(old, {key: bytes(5000)})
    change.run()
    crowd_out(old, key.decode())
    finish_with_a_write_on_the_new_ring(change)
    assert (get(new, key), new.keys()) == (bytes(5000), set(change.moving))
    assert old.keys() == set(KEYS) - set(change.moving)


@pytest.mark.parametrize("losers", [[0], [1], [0, 1]], ids=["source", "target", "both"])
def test_memcached_evicts_the_record_of_the_move(memcached_fleet, move, keywheel, losers):
    two = memcached_fleet(2, *SMALL_MEMCACHED)
    change = move(two[:1], two).fill()
    change.run()
    for number in losers:
        crowd_out(two[number], MARKER)
    change.run("--finish")
    assert change.is_done()
    assert keywheel.json("migrate", *reversed(change.rings), "--writers-stopped")["complete"]


def test_a_source_restarts_with_its_data(redis_fleet, move, restart):
    old, new = redis_fleet(2)
    change = move([old], [old, new]).fill()
    # A hash table comes back in another order, and a small one in another encoding.
    members = [f"member{i}" for i in range(1000)]
    for key, kept in zip(change.moving, (1000, 3), strict=False):
        old.pipeline([("DEL", key), ("SADD", key, *members), ("SREM", key, "", *members[kept:])])
    change.run()
    old("SAVE")
    restart(old)
    finish_with_a_write_on_the_new_ring(change)
    assert (old.keys(), new.keys()) == (set(KEYS) - set(change.moving), set(change.moving))
    assert [new("SCARD", key) for key in change.moving[:2]] == [1000, 3]


def test_a_source_restarts_empty(fleet, move, restart):
    old, new = fleet(2)
    change = move([old], [new]).fill()
    change.run()
    restart(old)
    finish_with_a_write_on_the_new_ring(change)
    assert change.is_done()


def test_a_large_hash_is_read_and_its_fields_expire(redis_fleet, move):
    """Only newer servers have fields that expire."""
    old, new = redis_fleet(2)
    change = move([old], [new]).fill()
    fields = [f"field{i}" for i in range(1030)]
    for key in ("read", "fading"):
        old("HSET", key, *(word for field in fields for word in (field, field)))
    expires = has_field_expiry(old)
    if expires:
        old("HEXPIRE", "read", DAY, "FIELDS", 1, fields[0])
        old("HEXPIRE", "fading", 2, "FIELDS", 1, fields[0])
    change.run()
    old.pipeline(("HGET", "read", field) for field in fields)
    if expires:
        eventually(lambda: not any(s("HEXISTS", "fading", fields[0]) for s in (old, new)))
    finish_with_a_write_on_the_new_ring(change)
    assert not old.keys()
    assert [len(new("HKEYS", key)) for key in ("read", "fading")] == [1030, 1030 - expires]
    assert not expires or new("HTTL", "read", "FIELDS", 1, fields[0])[0] > 0


@pytest.mark.parametrize(
    "command",
    [("GEORADIUS", "places", 1, 1, 5, "km"), ("SORT", "list")],
    ids=lambda words: words[0],
)
def test_a_command_that_could_write_and_does_not(redis_fleet, redis_move, tap, command):
    old, new = redis_fleet(2)
    target = tap(new)
    change = redis_move([old], [new]).fill()
    old.pipeline([("GEOADD", "places", 1, 1, "here"), ("RPUSH", "list", 2, 1)])
    with target.at(new.keys, lambda: old(*command)):
        assert change.complete()["copied"] == len(KEYS) + 2
    assert (old.keys(), len(new.keys())) == (set(), len(KEYS) + 2)


def test_a_write_to_a_server_that_has_no_part_in_the_move(fleet, move, tap):
    bystander, old, new = fleet(3)
    target = tap(new)
    change = move([bystander, old], [bystander, old])
    ring = json.loads(change.rings[1].read_text())
    ring["nodes"][1]["address"] = new.address
    change.rings[1].write_text(json.dumps(ring))
    change.fill()
    held, key = old.keys(), min(bystander.keys())
    with target.at(new.keys, lambda: put(bystander, {key: b"newer"})):
        change.complete()
    assert (old.keys(), new.keys(), get(bystander, key)) == (set(), held, b"newer")


@pytest.mark.parametrize("busy", [0, 1], ids=["source", "target"])
def test_a_server_is_busy_with_a_script_for_a_moment(redis_fleet, redis_move, tap, busy):
    spin = (
        "local function now() local t = redis.call('TIME') return t[1] + t[2] / 1e6 end "
        "local stop = now() + 0.7 while now() < stop do end"
    )
    two = redis_fleet(2, "--busy-reply-threshold", 1)
    held = tap(two[busy])
    change = redis_move(two[:1], two).fill()
    with contextlib.closing(connect(two[busy].port)) as other:

        def begin_script():
            other.sendall(f'EVAL "{spin}" 0\r\n'.encode())
            # Only so that the script is likely to be first; either order must work.
            time.sleep(0.05)

        with held.at(two[1].keys, begin_script):
            change.complete("--rate", "4000")
        assert other.recv(100) == b"$-1\r\n"
    assert change.is_done()
