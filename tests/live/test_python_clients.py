"""The uhashring and pymemcache schemes against those packages. Neither makes a connection."""

import pytest
from pymemcache.client.hash import HashClient
from pymemcache.client.rendezvous import RendezvousHash
from uhashring import HashRing


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"vnodes": 7},
        {"hash_fn": "ketama"},
        {"hash_fn": "ketama", "vnodes": 13},
        {"hash_fn": "ketama", "replicas": 1},
        {"hash_fn": "ketama", "replicas": 3},
    ],
    ids=str,
)
def test_uhashring(rng, keys, write_ring, owners, options):
    for count, heaviest in [(1, 1), (25, 1), (7, 9), (rng.randint(2, 60), 4)]:
        weights = {
            rng.choice([f"10.0.0.{i}:11211", f"nœud-{i}"]): rng.randint(1, heaviest)
            for i in range(count)
        }
        if heaviest > 1:
            weights["idle"] = 0
        real = HashRing({name: {"weight": weight} for name, weight in weights.items()}, **options)
        nodes = [{"name": name, "weight": weight} for name, weight in weights.items()]
        ring = write_ring("ring.json", nodes, scheme="uhashring", options=options)
        # A key that is a point's own label lands exactly on that point.
        asked = [*keys, "", *(f"{name}-0" for name in weights)]
        assert owners(ring, asked) == [real.get_node(key) for key in asked], weights


@pytest.mark.parametrize("seed", [0, 1, 2**32 - 1])
def test_pymemcache(rng, keys, write_ring, owners, seed):
    names = [
        *(f"10.0.0.{i}:{rng.choice([11211, 11212])}" for i in range(rng.randint(1, 4))),
        *("no-port.example", "büro-中.example:11213", "leading-zero.example:011212"),
        *("[2001:db8::1]", "[2001:db8::2]:11212", "/run/a.sock", "unix:/run/b.sock"),
    ]
    rng.shuffle(names)
    real = HashClient(names, hasher=lambda: RendezvousHash(seed=seed))
    name_of = dict(zip(real.hasher.nodes, names, strict=True))
    ring = write_ring("ring.json", names, scheme="pymemcache", options={"seed": seed})
    assert owners(ring, keys) == [name_of[real.hasher.get_node(key)] for key in keys]
