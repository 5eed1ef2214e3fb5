"""Moves that were left half done by the release whose servers hold records of format 1."""

import json

import pytest
from advice import follow, ways
from memcached_servers import Memcached
from online_move import as_filled, phase, read
from stopped_move import KEYS, MARKER, delete, get, put

# What that release wrote on the servers of `grow`, after the move's id, the stage and the server's
# run: a count of writes, and once the copy was complete, a digest of the keys that leave.
TAILS = {
    "redis": [
        ("319", "1798901172548 9223372036854775807 113 2904166164202142492"),
        ("285", "1798901172548 9223372036854775807 89 8051898045698776272"),
        ("1", ""),
    ],
    "memcached": [("325", "317"), ("291", "283"), ("212", "")],
}
LEDGER = b"__keywheel__:ledger:0"


def leave_stopped(grow, stage):
    grow.run()
    tails = TAILS["memcached" if isinstance(grow.old[0], Memcached) else "redis"]
    for server, (writes, digest) in zip(grow.all, tails, strict=True):
        record = json.loads(get(server, MARKER).split(maxsplit=2)[2])
        words = (record["move"], stage, record["boot"], writes, digest * (stage != "copying"))
        put(server, {MARKER: " ".join(words).encode()})
    delete(grow.new[2], LEDGER)
    for key in grow.moving[::2] if stage != "copied" else ():
        delete((grow.target if stage == "copying" else grow.source)[key], key)


def test_a_copy_goes_on(grow):
    leave_stopped(grow, "copying")
    assert "not complete" in grow.error("--finish")
    grow.complete()
    assert grow.is_done()


@pytest.mark.parametrize("stage", ["copying", "copied"])
def test_a_copy_is_abandoned(grow, stage):
    leave_stopped(grow, stage)
    grow.run("--abandon")
    assert grow.originals_intact()
    assert not grow.new[2].keys()


@pytest.mark.parametrize("stage", ["copied", "finishing"])
def test_a_move_is_finished_with_the_writes_made_since_the_switch(grow, stage):
    leave_stopped(grow, stage)
    target = grow.new[2]
    written, deleted = grow.moving[1], grow.moving[3]
    put(target, {written: b"newer"})
    delete(target, deleted)
    grow.error("--abandon")
    grow.run("--finish")
    assert [get(target, key) for key in (written, deleted)] == [b"newer", None]
    put(target, as_filled([written, deleted]))
    assert grow.is_done()


def test_a_late_write_to_an_old_copy_is_still_seen(grow):
    leave_stopped(grow, "copied")
    key = grow.moving[0]
    put(grow.source[key], {key: b"late"})
    assert key.decode() in grow.error("--finish")
    assert (grow.count(), get(grow.source[key], key)) == (len(KEYS), b"late")


@pytest.mark.parametrize(
    ("left_in", "ending"),
    [
        ("move", "new.json"),
        ("move", "--revert"),
        ("the start of clean", "new.json"),
        ("clean", "new.json"),
        ("revert", "--revert"),
    ],
)
def test_an_online_move_goes_on(keywheel, redis_fleet, online_move, tap, client, left_in, ending):
    old, new = redis_fleet(2)
    source, target = tap(old), tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(target, new.keys)
    copied, waiting = sorted(new.keys()), sorted(set(change.moving) - new.keys())
    written, deleted = {copied[0], waiting[0]}, {copied[1], waiting[1]}
    ask = client()
    assert [ask(f"SET {key.decode()} newer") for key in written] == ["OK", "OK"]
    assert [ask(f"DEL {key.decode()}") for key in deleted] == ["1", "1"]
    if left_in == "revert":
        change.words = ("migrate", "store.json", "--revert")
        change.kill_at(source, lambda: phase() == "revert")
    elif left_in == "clean":
        change.kill_at(target, lambda: change.count() < len(KEYS))
    elif left_in != "move":
        change.kill_at(source, lambda: phase() == "clean")
    assert phase() == left_in.split()[-1]
    # That release kept only the epoch and the marks.
    for server in (old, new):
        server("DEL", MARKER, LEDGER, "__keywheel__:ring")

    keywheel("migrate", "store.json", ending)
    expected = as_filled(set(KEYS) - deleted) | dict.fromkeys(written, b"newer")
    assert (phase(), read(client(), KEYS)) == ("stable", expected)
    assert len(old.keys()) + len(new.keys()) == len(expected)
    assert bool(new.keys()) == (ending == "new.json")


def test_a_delete_during_clean_is_not_taken_for_a_loss(
    keywheel, redis_fleet, online_move, tap, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [new]).fill()
    change.kill_at(target, lambda: change.count() < len(KEYS))
    assert phase() == "clean"
    for server in (old, new):
        server("DEL", MARKER, LEDGER, "__keywheel__:ring")
    deleted = max(old.keys())
    assert client()(f"DEL {deleted.decode()}") == "1"
    message = change.error()
    assert "nothing says whether clients deleted them" in message
    assert "lost its record" not in message
    follow(keywheel, message, next(iter(ways(message))))
    assert (phase(), read(client(), KEYS)) == ("stable", as_filled(set(KEYS) - {deleted}))
