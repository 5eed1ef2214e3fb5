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


POOLS = """\
sessions:
  listen: 127.0.0.1:22110
  redis: true
  servers: &servers
   - 127.0.0.1:22101:1 oak
   - 127.0.0.1:22102:1 elm
carts:
  listen: 127.0.0.1:22111
  redis_db: 7
  redis: true
  data: Cache
  servers: *servers
pages:
  listen: 127.0.0.1:22112
  redis_db: 7
  servers: *servers
"""


def imported(keywheel, pool, *words):
    return keywheel("import", "-", "--pool", pool, *words, stdin=POOLS.encode())


def test_a_redis_pool_owns_its_own_database(keywheel):
    assert fields(imported(keywheel, "sessions")) == (2, [0], None)
    assert fields(imported(keywheel, "carts")) == (2, [7], "cache")
    assert fields(imported(keywheel, "carts", "--backend", "valkey")) == (2, [7], "cache")
    assert fields(imported(keywheel, "sessions", "--backend", "Memcached")) == (1, None, None)
    assert fields(imported(keywheel, "pages")) == (1, None, None)


@pytest.mark.parametrize("line", ["redis_db: -1", "redis_db: one", "redis_db:", "data: lossy"])
def test_a_bad_value_in_a_pool_is_refused_by_its_line(keywheel, line):
    pool = f"p:\n  redis: true\n  {line}\n  servers:\n   - a:1:1\n"
    assert "line 3" in keywheel.error("import", "-", stdin=pool.encode())


def test_export_gives_twemproxy_only_what_it_reads(keywheel):
    Path("ring.json").write_text(imported(keywheel, "carts"))
    back = keywheel(
        "import", "-", stdin=b"p:\n  redis: true\n" + keywheel.run("export", "ring.json").stdout
    )
    assert fields(back) == (2, [7], None)
    keywheel("set", "ring.json", "--databases", "6,7")
    assert "redis_db" not in keywheel("export", "ring.json")


def test_commands_that_copy_or_rebuild_a_ring_keep_them(keywheel):
    Path("ring.json").write_text(imported(keywheel, "carts"))
    Path("seen.tsv").write_text(keywheel("locate", "ring.json", *map(str, range(200))))
    keywheel("publish", "ring.json", "store.json")
    keywheel("set", "store.json", "--scheme", "wheel", "--force")
    for words in (
        ["import", "ring.json"],
        ["detect", "ring.json", "seen.tsv", "--ring"],
        ["pull", "store.json@1"],
        ["pull", "store.json"],
    ):
        assert fields(keywheel(*words)) == (2, [7], "cache"), words
