"""`export` gives the lines that `import` reads back as the same ring."""

import json
from pathlib import Path

import pytest

POOL = [
    {"name": "10.0.0.1:6379", "weight": 2},
    {"name": "café#1", "address": "10.0.0.2:6379", "weight": 1},
    {"name": '"quoted"', "address": "::1:6379", "weight": 7},
    {"name": "/run/redis.sock", "weight": 1},
]


@pytest.mark.parametrize(
    "options", [{}, {"hash": "md5", "distribution": "modula", "hash_tag": '"}'}]
)
def test_a_pool_comes_back_the_same(keywheel, write_ring, options):
    ring = write_ring("ring.json", POOL, scheme="twemproxy", options=options, backend="memcached")
    Path("pool.yml").write_text("pool:\n  listen: 127.0.0.1:1\n" + keywheel("export", ring))
    Path("back.json").write_text(keywheel("import", "pool.yml"))
    assert json.loads(Path("back.json").read_text())["nodes"] == POOL
    assert keywheel.json("plan", ring, "back.json")["moved"] == 0


def test_zones_and_replicas_are_left_out(keywheel, write_ring):
    ring = write_ring("ring.json", [{"name": "a:1", "zone": "z"}], scheme="nginx", replicas=2)
    assert keywheel("export", ring) == "    server a:1 weight=1;\n"


def test_an_upstream_comes_back_the_same(keywheel, write_ring):
    nodes = [
        {"name": "b:80", "weight": 3},
        {"name": "[::1]:81", "weight": 1},
        {"name": "a:80", "weight": 0},
    ]
    lines = keywheel("export", write_ring("ring.json", nodes, scheme="nginx"))
    Path("nginx.conf").write_text("upstream u {\n    hash $uri consistent;\n" + lines + "}\n")
    assert json.loads(keywheel("import", "nginx.conf"))["nodes"] == nodes


@pytest.mark.parametrize(
    ("scheme", "node", "words"),
    [
        ("wheel", "a:1", "only twemproxy and nginx"),
        ("twemproxy", "s4", "set its address"),
        ("twemproxy", {"name": "a b", "address": "h:1"}, "no space"),
        ("twemproxy", "10.0.0.1:6379:1", "the weight is a field of its own"),
        ("nginx", {"name": "a", "address": "h:1"}, "must be its name"),
        ("twemproxy", "/run/a:b", "/socket"),
        ("twemproxy", {"name": "a\ufffe", "address": "h:1"}, "place keys differently"),
        ("nginx", "::1", "in brackets"),
        ("nginx", "a:99999", "not the address"),
        ("nginx", "a:1;include", "not the address"),
    ],
)
def test_what_the_tool_would_read_otherwise_is_refused(keywheel, write_ring, scheme, node, words):
    message = keywheel.error("export", write_ring("ring.json", [node], scheme=scheme))
    assert "ring.json" in message
    assert words in message
