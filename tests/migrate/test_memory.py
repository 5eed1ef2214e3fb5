"""The memory that a move takes, in the mover and on the servers."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest
from advice import follow
from mishaps import SMALL_MEMCACHED, crowd_out, evict_expiring
from online_move import as_filled, calls, read
from stopped_move import DAY, KEYS, get, put

MB = 1_000_000


def peak_memory(keywheel, *words):
    """Runs the command. The kernel's own figure for a child would include this process's."""
    peak = 0
    with keywheel.start(*words) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.002)
        assert process.returncode == 0, process.stderr.read()
    return peak * 1024


def test_large_values_after_small_ones_make_no_source_evict(redis_fleet, redis_move):
    [old], [new] = redis_fleet(1, "--maxmemory-policy", "volatile-lru"), redis_fleet(1)
    change = redis_move([old], [new])
    put(old, {b"small:%d" % i: b"1" for i in range(5000)}, seconds=DAY)
    old("SELECT", 1)
    put(old, dict.fromkeys(KEYS[:30], os.urandom(MB)), seconds=DAY)
    old("CONFIG", "SET", "maxmemory", int(old.info("used_memory")) * 4 // 3)
    assert change.complete()["copied"] == 5030
    assert old.info("evicted_keys") == "0"
    assert len(new.keys()) == 5000
    new("SELECT", 1)
    assert new.keys() == set(KEYS[:30])


@pytest.mark.unsanitized
def test_the_mover_stays_under_64_mb_plus_the_largest_value(way, keywheel):
    flags = ("-m", 256, "-I", "16m") if way.is_memcached else ()
    old, new = way.fleet(2, *flags)
    change = way.move([old], [new])
    values = {b"small:%d" % i: b"1" for i in range(5000)}
    values |= dict.fromkeys(KEYS[:80], os.urandom(MB)) | {b"largest": os.urandom(10 * MB)}
    put(old, values)
    for step in [()] if way.is_online else [(), ("--finish",)]:
        assert peak_memory(keywheel, *change.words, *step) < (64 + 10) * MB
    assert (old.keys(), new.keys()) == (set(), set(values))
    assert get(new, b"largest") == values[b"largest"]


def test_a_source_with_no_room_to_send_a_value_is_refused(redis_fleet, redis_move):
    [old], [new] = redis_fleet(1, "--maxmemory-policy", "volatile-lru"), redis_fleet(1)
    change = redis_move([old], [new]).fill()
    put(old, {b"large": os.urandom(6 * MB)}, seconds=DAY)
    old.close()
    old("CONFIG", "SET", "maxmemory", int(old.info("used_memory")) + 4 * MB)
    assert f"{old.address}: it uses" in change.error()
    assert (old.info("evicted_keys"), new.keys()) == ("0", set())


def test_an_eviction_on_a_source_during_the_copy_stops_the_move(way, keywheel, tap):
    old, new = way.fleet(2, *(SMALL_MEMCACHED if way.is_memcached else ()))
    target = tap(new)
    change = way.move([old], [old, new]).fill()
    staying = next(key for key in KEYS if key not in change.moving)
    put(old, {staying: bytes(5000)}, seconds=DAY)

    def evict():
        crowd_out(old, staying.decode()) if way.is_memcached else evict_expiring(old)

    with target.at(new.keys, evict):
        message = change.error()
    assert f"{old.address}: it evicted keys during the copy" in message
    assert old.keys() == set(KEYS) - {staying}
    put(old, {staying: staying})
    follow(keywheel, message, "that is mended")
    change.complete()
    assert change.is_done()


def test_copies_are_kept_if_their_originals_are_evicted_as_a_move_is_resumed(
    redis_fleet, online_move, keywheel, tap, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(target, new.keys)
    copied = new.keys()
    put(old, as_filled(copied), seconds=DAY)
    scans = calls(new, "scan")
    with target.at(lambda: calls(new, "scan") > scans, lambda: evict_expiring(old)):
        message = change.error()
    assert not copied & old.keys()
    follow(keywheel, message, "that is mended")
    assert read(client(), KEYS) == as_filled(KEYS)


def test_moving_keys_are_read_and_deleted_while_their_target_is_full(
    redis_fleet, online_move, tap, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(target, new.keys)
    new("CONFIG", "SET", "maxmemory", 1)
    ask = client()
    assert read(ask, KEYS) == as_filled(KEYS)
    copied, waiting = min(new.keys()), min(set(change.moving) - new.keys())
    for key in (copied.decode(), waiting.decode()):
        assert ask(f"GET {key} ; DEL {key} ; GET {key}") == f"{key} ; 1 ; nil"
    new("CONFIG", "SET", "maxmemory", 0)
    change.run()
    assert read(ask, KEYS) == as_filled(set(KEYS) - {copied, waiting})
