"""Whatever would stop a move is refused before it begins, and `--dry-run` says so."""

import os
import re
from pathlib import Path

import pytest
from advice import follow
from memcached_servers import Memcached
from redis_servers import PROGRAM, RedisError
from stopped_move import KEYS, put

LIBRARY = "#!lua name=tools\nredis.register_function('answer', function() return %d end)"


def writes(change):
    """Figures that any write to a server or to a ring changes."""
    counts = [
        [server.stats()[name] for name in ("total_items", "delete_hits")]
        if isinstance(server, Memcached)
        else server.info("rdb_changes_since_last_save")
        for server in change.all
    ]
    return counts, [ring.read_bytes() for ring in sorted(Path().glob("*.json"))]


def refusal(change, *causes):
    """The message. Both a dry run and a real one must give every cause, and write nothing."""
    before = writes(change)
    survey = change.survey()
    message = change.error()
    assert survey["refused"]
    for cause in causes:
        assert cause in message
        assert cause in "\n".join(survey["notes"])
    assert writes(change) == before
    return message


def test_a_dry_run_of_a_sound_move_writes_nothing(way):
    two = way.fleet(2)
    change = way.move(two[:1], two).fill()
    before = writes(change)
    survey = change.survey()
    assert (survey["refused"], survey["keys"]) == (False, len(change.moving))
    assert writes(change) == before


@pytest.mark.parametrize("setting", ["proto-max-bulk-len", "client-query-buffer-limit"])
def test_a_value_over_the_targets_limit(keywheel, redis_fleet, redis_move, setting):
    [old], [new] = redis_fleet(1), redis_fleet(1, f"--{setting}", "1mb")
    change = redis_move([old], [new]).fill()
    old("RPUSH", "long", *(os.urandom(10_000) for _ in range(300)))
    # It takes as much memory, but its payload is small.
    old("SET", "compressible", bytes(3_000_000))
    message = refusal(change, '"long"', f"too much for its {setting}")
    assert "compressible" not in message
    new("CONFIG", "SET", setting, "8mb")
    follow(keywheel, message, "Once that is mended")
    assert (new("LLEN", "long"), new("STRLEN", "compressible")) == (300, 3_000_000)


def test_a_value_over_the_default_limit(redis_fleet, redis_move, tap):
    old, new = redis_fleet(2)
    tap(old, on_reply=lambda reply: re.sub(rb"(?m)^:\d{7}\r$", b":550000000\r", reply))
    change = redis_move([old], [new])
    old("SET", "huge", os.urandom(3_000_000))
    refusal(change, '"huge"', "550000000 bytes", "proto-max-bulk-len")


def test_every_cause_is_given_at_once_on_redis(redis_fleet, redis_move):
    (old,) = redis_fleet(1, "--databases", 64)
    (new,) = redis_fleet(1, "--proto-max-bulk-len", "1mb", "--maxmemory", "4mb")
    change = redis_move([old], [new]).fill()
    put(new, {KEYS[0]: b"left over"})
    old("SET", "large", os.urandom(4_000_000))
    old.pipeline([("SELECT", 40), ("SET", "far", 1)])
    for number, server in enumerate((old, new)):
        server("FUNCTION", "LOAD", LIBRARY % number)
    refusal(change, "database 40", '"large"', "over its limit", '"tools"', "does not own yet")


def test_every_cause_is_given_at_once_on_memcached(memcached_fleet, move):
    [old], [new] = memcached_fleet(1, "-I", "4m", "-C"), memcached_fleet(1, "-m", 2)
    put(old, {b"large": bytes(3_000_000)})
    put(new, {b"left": b"over"})
    refusal(move([old], [new]), "no CAS ids", '"large"', "would evict", "does not own yet")


def test_a_source_that_dumps_in_a_later_format(redis_fleet, redis_move, tap):
    old, new = redis_fleet(2)
    # The mover asks for the two bytes of a payload that give its version.
    tap(old, on_reply=lambda reply: re.sub(rb"(?s)\A\$2\r\n.\0", b"$2\r\n\xf0\0", reply))
    change = redis_move([old], [new]).fill()
    refusal(change, f"{new.address}: it cannot restore what {old.address} dumps")


def test_a_move_to_a_later_format_says_that_it_cannot_be_reverted(redis_fleet, online_move, tap):
    old, new = redis_fleet(2)
    tap(new, on_reply=lambda reply: re.sub(rb"(?s)\A\$2\r\n.\0", b"$2\r\n\xf0\0", reply))
    change = online_move([old], [new]).fill()
    assert "cannot be reverted" in change.run()["notes"][0]
    assert change.is_done()


@pytest.mark.parametrize("order", [1, -1], ids=["from it", "to it"])
def test_another_release_is_refused_only_if_it_cannot_restore(redis_fleet, redis_move, order):
    """The server under test, and the system's. These differ if KEYWHEEL_TEST_REDIS is set."""
    old, new = (redis_fleet(1, program=name)[0] for name in (PROGRAM, "redis-server")[::order])
    change = redis_move([old], [new]).fill()
    try:
        new.pipeline([("RESTORE", "probe", 0, old("DUMP", KEYS[0])), ("DEL", "probe")])
    except RedisError:
        refusal(change, "cannot restore")
    else:
        change.complete()
        assert change.is_done()


def test_a_memcached_that_is_too_old(memcached_fleet, move, tap):
    old, new = memcached_fleet(2)
    tap(new, on_reply=lambda reply: re.sub(rb"STAT version \S+", b"STAT version 1.6.9", reply))
    refusal(move([old], [new]).fill(), f"{new.address}: it is memcached 1.6.9")


def test_a_ring_that_does_not_describe_its_servers(way, keywheel):
    four = way.fleet(4)
    change = way.move(four[:3], four)
    # As a client does that adds its prefix after it has chosen the server.
    owners = change.owners(change.rings[0])
    for server in change.old:
        put(server, {b"app:" + key: key for key in KEYS if owners[key] is server})
    message = refusal(change, "does not describe these servers")
    assert "does not describe" in change.error("--delete-strays")
    assert "does not own them" in follow(keywheel, message, "If the ring is right")
    assert len(set().union(*(server.keys() for server in four))) == len(KEYS)


def test_function_libraries_go_with_the_keys(redis_fleet, redis_move):
    two = redis_fleet(2)
    two[0]("FUNCTION", "LOAD", LIBRARY % 42)
    change = redis_move(two[:1], two).fill()
    assert not change.survey()["refused"]
    assert two[1]("FUNCTION", "LIST") == []
    change.complete()
    assert two[1]("FCALL", "answer", 1, change.moving[0]) == 42


@pytest.mark.parametrize("name", ["tools", "other"], ids=["same library", "same function"])
def test_function_libraries_that_conflict(redis_fleet, redis_move, name):
    two = redis_fleet(2)
    two[0]("FUNCTION", "LOAD", LIBRARY % 1)
    two[1]("FUNCTION", "LOAD", LIBRARY.replace("tools", name) % 2)
    refusal(redis_move(two[:1], two).fill(), 'function library "tools"')
    assert two[1]("FCALL", "answer", 0) == 2
