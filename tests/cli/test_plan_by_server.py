"""plan, where a key's server is not simply its owner's name: addresses, hash tags and replicas."""

import json
from pathlib import Path

import pytest

SMALL = {"slots": 4096}
KEYS = "".join(f"key{i}\n" for i in range(2000)).encode()


@pytest.fixture
def on_servers(write_ring):
    """Writes a ring of the nodes a, b, c and so on, whose ports are the digits of `ports`."""

    def write(ports, **fields):
        nodes = [{"name": chr(97 + i), "address": f"h:{port}"} for i, port in enumerate(ports)]
        name = f"{ports}-{fields.get('replicas')}.json"
        return write_ring(name, nodes, options=SMALL, **fields)

    return write


@pytest.fixture
def tagged(write_ring):
    return write_ring("tagged.json", "abc", options={**SMALL, "hash_tag": "{}"})


def addresses(ring):
    return {node["name"]: node["address"] for node in json.loads(ring.read_text())["nodes"]}


def servers_by_key(keywheel, ring):
    replicas, address = str(json.loads(ring.read_text())["replicas"]), addresses(ring)
    lines = keywheel("locate", ring, "--replicas", replicas, stdin=KEYS).splitlines()
    return {key: [address[node] for node in nodes] for key, *nodes in map(str.split, lines)}


def test_swapped_addresses_move_data_but_no_owner(keywheel, on_servers):
    rings = on_servers("123"), on_servers("213")
    report = keywheel.json("plan", *rings)
    a, b, _ = (node["share"] for node in report["before"]["nodes"])
    assert (report["moved"], report["moves"], report["by_server"]["minimum"]) == (0, [], 0)
    assert report["by_server"]["moved"] == pytest.approx(a + b)
    result = keywheel.run("plan", *rings, "--max-moved", "0", status=3)
    assert result.stdout.decode().startswith(f"{a + b:.2%} of keys change server")
    assert b"No key" not in result.stdout


def test_a_node_added_to_the_only_server_moves_no_data(keywheel, on_servers):
    rings = on_servers("11"), on_servers("111")
    assert keywheel("plan", *rings, "--max-moved", "0").startswith("No key changes server.")
    assert keywheel.json("plan", *rings)["moved"] == pytest.approx(1 / 3, abs=0.03)


def test_a_changed_hash_tag_is_judged_as_if_every_key_held_one(keywheel, ring, tagged, write_ring):
    other = write_ring("other.json", "abc", options={**SMALL, "hash_tag": "[]"})
    for rings in ((tagged, ring), (ring, tagged), (tagged, other)):
        result = keywheel.run("plan", *rings, "--max-moved", "0", status=3)
        assert result.stdout.startswith(b"The hash tag changes")
        assert b"--keys FILE" in result.stderr
        report = keywheel.json("plan", *rings)
        assert report["by_server"]["assumes_tags"]
        assert report["by_server"]["moved"] == pytest.approx(2 / 3, abs=0.01)
        assert report["moves"] == []


def test_real_keys_settle_what_a_hash_tag_moves(keywheel, ring, tagged):
    words = ["plan", tagged, ring, "--max-moved", "0", "--keys", "-"]
    assert not keywheel.json(*words, stdin=KEYS)["by_server"]["assumes_tags"]
    keywheel(*words, stdin=KEYS.replace(b"key", b"{key}"), status=3)


@pytest.mark.parametrize(
    ("old", "old_replicas", "new", "new_replicas"),
    [
        ("123", 1, "213", 1),
        ("1122", 1, "11223", 1),
        ("1234", 3, "12345", 3),
        ("12345", 2, "1234", 2),
        ("123", 1, "123", 3),
        ("1234", 3, "1234", 2),
        ("11223", 3, "12334", 3),
    ],
)
def test_the_list_and_the_figures_are_what_locate_says(
    keywheel, on_servers, old, old_replicas, new, new_replicas
):
    rings = on_servers(old, replicas=old_replicas), on_servers(new, replicas=new_replicas)
    was, now = (servers_by_key(keywheel, ring) for ring in rings)
    drops = sorted((key, server) for key in was for server in {*was[key]} - {*now[key]})
    fetches = sorted((key, server) for key in was for server in {*now[key]} - {*was[key]})
    assert drops or fetches

    words = ["plan", *rings, "--keys", "-"]
    rows = [line.split("\t") for line in keywheel(*words, "--list", stdin=KEYS).splitlines()]
    for column, address, expected in zip(
        (1, 2), map(addresses, rings), (drops, fetches), strict=True
    ):
        listed = [(row[0], address[row[column]]) for row in rows if row[column] != "NONE"]
        assert sorted(listed) == expected

    figures = keywheel.json(*words, stdin=KEYS)["by_server"]
    assert figures["moved_keys"] == sum(was[key][0] != now[key][0] for key in was)
    assert figures["copies_moved"] == pytest.approx(len(fetches) / len(was) / new_replicas)
    exact = keywheel.json("plan", *rings)["by_server"]
    assert exact == pytest.approx({**figures, "moved_keys": 0}, abs=0.04)


@pytest.mark.parametrize(("limit", "outcome", "status"), [("70", "passes", 0), ("5", "fails", 3)])
def test_the_page_shows_the_gate(keywheel, on_servers, limit, outcome, status):
    words = ["plan", on_servers("123"), on_servers("213"), "--html", "plan.html"]
    printed = keywheel(*words, "--max-moved", limit, status=status)
    page = Path("plan.html").read_text()
    assert f"The gate {outcome}." in page
    assert f"--max-moved {limit}%" in page
    assert f"<dt>Keys that move</dt><dd>{printed.split()[0]}</dd>" in page
    keywheel(*words)
    assert "The gate" not in Path("plan.html").read_text()


def test_a_store_refuses_needless_changes_of_server(keywheel, on_servers, ring, tagged):
    keywheel("publish", on_servers("123"), "store.json")
    assert "more than twice" in keywheel.error("publish", on_servers("213"), "store.json", "--json")
    # A server that is replaced has to hand over all that it holds.
    keywheel("set", "store.json", "a", "--address", "h:4")

    keywheel("publish", tagged, "other.json")
    assert "hash tag" in keywheel.error("publish", ring, "other.json", "--json")
    assert "hash tag" in keywheel.error("set", "other.json", "--option", "hash_tag=")
