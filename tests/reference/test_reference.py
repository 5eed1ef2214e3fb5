"""The pinned vectors, the Python reference and the command line all give the same answers."""

import json
import random
from pathlib import Path

import pytest
from reference_placement import SCHEMES, replica_lists

ROOT = Path(__file__).resolve().parents[2]


def pinned_cases(schemes=None):
    for path in sorted((ROOT / "tests/vectors").glob("*.json")):
        vectors = json.loads(path.read_text(encoding="utf-8"))
        for case in vectors["cases"]:
            if "ring" in case and (schemes is None or case["ring"]["scheme"] in schemes):
                yield pytest.param(vectors["keys"], case, id=f"{path.stem}-{case['name']}")


def located(keywheel, ring, keys, count):
    """What `keywheel locate` answers, as lists of node indexes."""
    Path("ring.json").write_text(json.dumps({"keywheel": 1} | ring))
    lines = "".join(f"{key}\n" for key in keys).encode()
    output = keywheel("locate", "ring.json", "--replicas", str(count), stdin=lines)
    index = {node["name"]: i for i, node in enumerate(ring["nodes"])}
    lists = []
    for key, line in zip(keys, output.split("\n")[:-1], strict=True):
        assert line.startswith(f"{key}\t")
        lists.append([index[name] for name in line[len(key) + 1 :].split("\t")])
    return lists


@pytest.mark.parametrize(("keys", "case"), list(pinned_cases(SCHEMES)))
def test_reference_gives_the_pinned_answers(keys, case):
    lists = replica_lists(case["ring"], keys, len(case["replicas"][0]))
    assert lists == case["replicas"]
    assert [nodes[0] for nodes in lists] == case["owners"]


@pytest.mark.parametrize(("keys", "case"), list(pinned_cases()))
def test_command_gives_the_pinned_answers(keys, case, keywheel):
    assert located(keywheel, case["ring"], keys, 1) == [[owner] for owner in case["owners"]]
    if "replicas" in case:
        count = len(case["replicas"][0])
        assert located(keywheel, case["ring"], keys, count) == case["replicas"]


def seeded_ring(scheme, seed):
    pick = random.Random(seed)
    if scheme == "wheel":
        options = {"slots": 2 ** (8 + seed)}
        weights = [0, 1, 1, 2, 3, 1000, 1_000_000][: pick.randint(4, 7)]
    elif scheme in ("maglev", "rendezvous"):
        options = {"table_size": [29, 251, 1009][seed % 3]} if scheme == "maglev" else {}
        weights = [0, 1, 1, 2, 3, 1000, 1_000_000][: pick.randint(3, 7)]
    elif scheme in ("jump", "modulo"):
        options = {"variant": ["classic", "back"][seed % 2]} if scheme == "jump" else {}
        weights = [1] if scheme == "jump" else [0, 1, 1]
    else:
        options = {"hash": ["xxh3", "md5", "murmur3", "fnv1a-mix"][seed % 4], "points": 1 + seed}
        weights = [0, 1, 1, 2, 9]
    nodes = [{"name": "always"}]
    for i in range(pick.randint(1, 24)):
        node = {"name": f"n{i}-{pick.random()}", "weight": pick.choice(weights)}
        nodes.append(node | pick.choice([{}, {"zone": "a"}, {"zone": "a"}, {"zone": "b"}]))
    return {"scheme": scheme, "options": options, "replicas": pick.randint(1, 4), "nodes": nodes}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("scheme", SCHEMES)
def test_command_agrees_with_the_reference_on_other_rings(scheme, seed, keywheel):
    ring = seeded_ring(scheme, seed)
    keys = [f"{seed}:{i}" for i in range(200)]
    assert located(keywheel, ring, keys, 6) == replica_lists(ring, keys, 6)
