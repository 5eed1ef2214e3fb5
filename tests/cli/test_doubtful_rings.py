"""Rings that parse, but that an edit or a publish refuses or warns of."""

from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "address",
    [
        "127.0.0.1:230O2",
        "cache:0",
        "cache:65536",
        "cache:",
        "cache: 6379",
        ":6379",
        "cache.lan 6379",
        "10.0.0.1.6379",
        "10.0.0.256:6379",
        "10.0.0.1:6379:1",
        "[::1:6379",
        "[::1]:63x9",
        "redis://cache:63T9/0",
    ],
)
def test_a_ring_with_a_backend_needs_real_addresses(keywheel, write_ring, address):
    bad = write_ring("bad.json", ["a:1", {"name": "b", "address": address}], backend="redis")
    good = write_ring("good.json", ["a:1"], backend="memcached")
    plain = write_ring("plain.json", [address])
    before = good.read_bytes()
    for words in (
        ["init", "new.json", address, "--backend", "valkey"],
        ["add", good, address],
        ["set", good, "a:1", "--address", address, "--dry-run"],
        ["set", plain, "--backend", "redis"],
        ["publish", bad, "new.json", "--force"],
    ):
        assert f'the address "{address}"' in keywheel.error(*words), words
    assert good.read_bytes() == before
    assert not Path("new.json").exists()

    keywheel("add", plain, "c")
    keywheel("locate", bad, "key")
    keywheel("set", bad, "b", "--address", "b:1")


def test_every_form_of_an_address_is_taken(keywheel):
    names = ["cache-1", "shard 7", "db_1.lan.:6379", "10.0.0.1", "10.0.0.1:65535", "cache:011211"]
    names += ["[::1]", "[fe80::1%eth0]:6379", "::1:6379", "[::ffff:10.0.0.1]:1", "h:6379@16379"]
    names += ["/run/a b:c.sock", "unix:/run/redis.sock", "unix:///run/r.sock", "redis://h:6379/0"]
    keywheel("init", "ring.json", *names, "--backend", "redis")


def test_every_bad_address_is_named_at_once(keywheel):
    names = [f"n{i}:x" for i in range(7)]
    message = keywheel.error("init", "ring.json", *names, "--backend", "redis")
    assert all(name in message for name in names[:5])
    assert "and 2 more" in message


def zoned(**sizes):
    return [f"{zone}{i},zone={zone}" for zone, size in sizes.items() for i in range(size)]


@pytest.mark.parametrize(
    ("nodes", "replicas", "warning"),
    [
        (["a", "b"], "3", "3 replicas but has only 2 usable nodes"),
        (["a", "b", "c,weight=0"], "3", "only 2 usable nodes"),
        (["a,address=h:1", "b,address=h:1"], "2", "only 1 server"),
        (zoned(x=1, y=4), "2", 'node "x0" holds a copy of every key'),
        (["lone", *zoned(y=4)], "2", 'node "lone" holds a copy of every key'),
        (zoned(x=2, y=8), "2", 'zone "x" holds a copy of every key'),
        (zoned(x=1, y=4), "1", None),
        (zoned(x=3, y=4), "2", None),
        (zoned(x=1, y=1, z=1), "3", None),
        (["x0,zone=x,weight=4", *zoned(y=4)], "2", None),
    ],
)
def test_replicas_that_cannot_be_spread_are_warned_of(keywheel, nodes, replicas, warning):
    keywheel("init", "edited.json", *nodes)
    for words in (
        ["init", "ring.json", *nodes, "--replicas", replicas],
        ["set", "edited.json", "--replicas", replicas],
        ["publish", "ring.json", "store.json"],
    ):
        lines = keywheel.run(*words).stderr.decode().splitlines()
        assert [warning in line for line in lines] == ([True] if warning else []), words
