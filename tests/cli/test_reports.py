"""stats and plan."""

import json
from collections import Counter
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
KEYS = "".join(f"key{i}\n" for i in range(4000)).encode()


@pytest.fixture
def grown(write_ring):
    return write_ring("grown.json", "abcd", options={"slots": 4096})


@pytest.fixture
def reweighted(write_ring):
    """Two rings, between which Q drops from weight 3 to 1."""

    def write(name, q):
        nodes = [{"name": n, "weight": w} for n, w in zip("PQRS", (1, q, 1, 2), strict=True)]
        return write_ring(name, nodes, scheme="ring", options={"hash": "fnv1a-mix"})

    return write("old.json", 3), write("new.json", 1)


def located(keywheel, ring):
    return dict(line.split("\t") for line in keywheel("locate", ring, stdin=KEYS).splitlines())


def test_stats_by_node_and_zone(keywheel, write_ring):
    nodes = [{"name": f"n{w}", "weight": w, "zone": "xy"[w // 3]} for w in (1, 2, 3)]
    report = keywheel.json("stats", write_ring("r.json", nodes))
    assert report["basis"] == "exact"
    shares = [node["share"] for node in report["nodes"]]
    assert shares == pytest.approx([1 / 6, 1 / 3, 1 / 2], abs=0.005)
    assert {zone["name"]: zone["weight"] for zone in report["zones"]} == {"x": 3, "y": 3}
    assert report["peak_to_fair"] == max(node["to_fair"] for node in report["nodes"])


def test_stats_on_keys_match_locate(keywheel, ring):
    report = keywheel.json("stats", ring, "--keys", "-", stdin=KEYS)
    counts = {node["name"]: node["keys"] for node in report["nodes"]}
    assert counts == Counter(located(keywheel, ring).values())


def test_long_tables_keep_their_largest_rows(keywheel, write_ring):
    ring = write_ring("r.json", [f"n{i}" for i in range(30)], options={"slots": 4096})
    busiest = max(keywheel.json("stats", ring)["nodes"], key=lambda node: node["to_fair"])
    assert "10 more rows" in keywheel("stats", ring)
    assert keywheel("stats", ring, "--all").count("\nn") == 30
    *_, row, more = keywheel("stats", ring, "--top", "1").splitlines()
    assert row.split()[0] == busiest["name"]
    assert "29 more rows" in more


def test_plan_counts_keys_by_node_pair(keywheel, reweighted):
    report = keywheel.json("plan", *reweighted, "--keys", "-", stdin=KEYS)
    moves = [(move["from"], move["to"], move["keys"]) for move in report["moves"]]
    assert moves == [("Q", "S", 455), ("Q", "R", 276), ("Q", "P", 217)]
    assert (report["moved"], report["between_unchanged"]) == (948 / 4000, 0)
    assert "(948 of 4,000)" in keywheel("plan", *reweighted, "--keys", "-", stdin=KEYS)


def test_the_list_is_what_locate_says(keywheel, ring, grown):
    old, new = located(keywheel, ring), located(keywheel, grown)
    expected = [[key, old[key], new[key]] for key in old if old[key] != new[key]]
    words = ["plan", ring, grown, "--keys", "-", "--list"]
    result = keywheel.run(*words, stdin=KEYS)
    assert [line.split("\t") for line in result.stdout.decode().splitlines()] == expected
    assert b"of keys change owner" in result.stderr
    rows = map(json.loads, keywheel(*words, "--json", stdin=KEYS).splitlines())
    assert [[row["key"], row["from"], row["to"]] for row in rows] == expected


def test_slot_ranges_add_up_to_the_moved_share(keywheel, ring, grown):
    report = keywheel.json("plan", ring, grown, "--ranges")
    rows = [(r["first_slot"], r["last_slot"], r["from"], r["to"]) for r in report["ranges"]]
    assert sum(last - first + 1 for first, last, *_ in rows) / 4096 == report["moved"] > 0
    lines = keywheel("plan", ring, grown, "--ranges").splitlines()
    assert lines == ["\t".join(map(str, row)) for row in rows]


def test_hash_ranges_on_a_ring(keywheel, write_ring):
    a, b = {"name": "a", "points": [100]}, {"name": "b", "points": [2**63 + 1]}
    rings = write_ring("old", [a], scheme="ring"), write_ring("new", [a, b], scheme="ring")
    assert keywheel.json("plan", *rings, "--ranges")["ranges"] == [
        {"first_hash": "101", "last_hash": str(2**63 + 1), "from": "a", "to": "b"}
    ]


def test_an_estimate_is_labelled_and_has_no_ranges(keywheel, ring, reweighted):
    assert "estimate" in keywheel("plan", ring, reweighted[0])
    assert keywheel.json("plan", ring, reweighted[0])["basis"] == "estimated"
    assert "no ranges" in keywheel.error("plan", ring, reweighted[0], "--ranges")


def test_no_owner_is_null(keywheel, ring, write_ring):
    empty = write_ring("empty.json", [], options={"slots": 4096})
    assert {move["to"] for move in keywheel.json("plan", ring, empty)["moves"]} == {None}
    assert "NONE" in keywheel("plan", empty, ring)


@pytest.mark.parametrize(("limit", "status"), [("23.7", 0), ("24%", 0), ("23.6%", 3), ("0", 3)])
def test_max_moved_is_a_gate(keywheel, reweighted, limit, status):
    words = ["plan", *reweighted, "--keys", "-", "--max-moved", limit]
    assert keywheel.json(*words, stdin=KEYS, status=status)["moved_keys"] == 948


def test_max_moved_counts_copies(keywheel, ring, write_ring):
    doubled = write_ring("doubled.json", "abc", options={"slots": 4096}, replicas=2)
    result = keywheel.run("plan", ring, doubled, "--max-moved", "10", status=3)
    assert b"No key changes owner" in result.stdout
    assert b"50.00% of copies" in result.stderr


def test_an_empty_key_file_cannot_pass_the_gate(keywheel, ring, grown):
    assert "no keys" in keywheel.error("plan", ring, grown, "--keys", "-", "--max-moved", "1")


def test_the_example_moves_close_to_the_minimum(keywheel):
    report = keywheel.json("plan", EXAMPLES / "before.json", EXAMPLES / "after.json")
    assert report["moved"] == pytest.approx(report["minimum"], abs=0.03)
    assert report["moved"] > 0.2
    assert report["between_unchanged"] == 0


@pytest.mark.parametrize(
    ("keys", "flags"), [(b"a\nb\nc\n", ["-0"]), (b"ab\0cd\0\n", []), (b"a\rb\rc\n", [])]
)
def test_a_wrong_separator_cannot_pass_a_gate(keywheel, ring, keys, flags):
    words = ["plan", ring, ring, "--keys", "-", "--max-moved", "5", *flags]
    assert "one key" in keywheel.error(*words, stdin=keys)


def test_a_bound_spreads_a_hot_key(keywheel, ring):
    words = ["stats", ring, "--keys", "-", "--bound"]
    log = b"hot\n" * 900
    report = keywheel.json(*words, "1.5", stdin=log)
    assert sorted(node["keys"] for node in report["nodes"]) == [0, 450, 450]
    assert (report["diverted"], report["unbounded"]["peak_to_fair"]) == (0.5, 3)
    assert "50.00% of requests" in keywheel(*words, "1.5", stdin=log)
    assert "from 1" in keywheel.error(*words, "0.9", stdin=log, status=2)
