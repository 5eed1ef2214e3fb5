"""The fields of format 2, through each command that sets, copies or rebuilds a ring."""

import json
from pathlib import Path

import pytest


def fields(text):
    ring = json.loads(text)
    return ring["keywheel"], ring.get("databases"), ring.get("data")


def test_they_are_set_kept_and_cleared(keywheel):
    ring = Path("ring.json")
    keywheel("init", ring, "a", "b", "--backend", "redis")
    plain = ring.read_text()
    assert fields(plain) == (1, None, None)
    keywheel("set", ring, "--data", "Cache")
    assert fields(ring.read_text()) == (2, None, "cache")
    keywheel("set", ring, "--databases", "3,0,3")
    keywheel("add", ring, "c")
    keywheel("remove", ring, "c")
    assert fields(ring.read_text()) == (2, [0, 3], "cache")
    keywheel("set", ring, "--databases", "ALL", "--data", "durable")
    assert ring.read_text() == plain
    keywheel("init", ring, "a", "--force", "--databases", "1", "--data", "cache")
    assert fields(ring.read_text()) == (2, [1], "cache")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["--databases", "0,"], 2, "--databases"),
        (["--databases", "0,all"], 2, "--databases"),
        (["--databases", "2147483647"], 2, "2147483646"),
        (["--databases", "0", "--backend", "memcached"], 1, "--databases all"),
        (["--data", "cached"], 1, 'did you mean "cache"'),
    ],
)
def test_a_bad_value_changes_nothing(keywheel, ring, words, status, cause):
    before = ring.read_bytes()
    assert cause in keywheel.error("set", ring, *words, status=status)
    assert ring.read_bytes() == before
