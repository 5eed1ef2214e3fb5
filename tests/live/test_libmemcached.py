"""The libmemcached scheme against the library itself. Placing a key makes no connection."""

import ctypes
from collections import Counter
from ctypes import c_char_p, c_int, c_size_t, c_uint16, c_uint32, c_uint64, c_void_p

import pytest

# From libmemcached-1.0/types/behavior.h and hash.h.
BEHAVIOR_HASH, BEHAVIOR_KETAMA, BEHAVIOR_KETAMA_WEIGHTED = 2, 3, 16
HASHES = {
    "default": 0,
    "md5": 1,
    "crc": 2,
    "fnv1_64": 3,
    "fnv1a_64": 4,
    "fnv1_32": 5,
    "fnv1a_32": 6,
    "murmur": 8,
    "jenkins": 9,
}

both_modes = pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])


@pytest.fixture(scope="module")
def library():
    library = ctypes.CDLL("libmemcached.so.11")
    for name, result, *arguments in [
        ("create", c_void_p, c_void_p),
        ("free", None, c_void_p),
        ("behavior_set", c_int, c_void_p, c_int, c_uint64),
        ("server_add_with_weight", c_int, c_void_p, c_char_p, c_uint16, c_uint32),
        ("server_add_unix_socket_with_weight", c_int, c_void_p, c_char_p, c_uint32),
        ("generate_hash", c_uint32, c_void_p, c_char_p, c_size_t),
    ]:
        function = getattr(library, f"memcached_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def real_owners(library, hosts, keys, weighted, hash_name=None):
    """Indexes into `hosts`, which are (host, port, weight). A Unix socket's port is None."""
    client = library.memcached_create(None)
    try:
        mode = BEHAVIOR_KETAMA_WEIGHTED if weighted else BEHAVIOR_KETAMA
        assert library.memcached_behavior_set(client, mode, 1) == 0
        if hash_name:
            assert library.memcached_behavior_set(client, BEHAVIOR_HASH, HASHES[hash_name]) == 0
        for host, port, weight in hosts:
            if port is None:
                add, where = library.memcached_server_add_unix_socket_with_weight, ()
            else:
                add, where = library.memcached_server_add_with_weight, (port,)
            assert add(client, host.encode(), *where, weight) == 0
        return [library.memcached_generate_hash(client, k, len(k)) for k in map(str.encode, keys)]
    finally:
        library.memcached_free(client)


def random_hosts(rng, count, heaviest):
    return [
        (
            rng.choice([f"10.{rng.randrange(256)}.0.{i}", f"cache-{i}.example"]),
            rng.choice([11211, rng.randrange(1, 65536)]),
            rng.randint(1, heaviest),
        )
        for i in range(count)
    ]


@pytest.fixture
def ring_of(imported, tmp_path):
    def run(hosts, weighted, hash_name=None):
        listing = tmp_path / "servers.txt"
        listing.write_text("".join(f"{host}:{port}:{weight}\n" for host, port, weight in hosts))
        options = ["--option", f"weighted={str(weighted).lower()}"]
        options += ["--option", f"hash={hash_name}"] if hash_name else []
        return imported(listing, "--scheme", "libmemcached", *options)

    return run


@both_modes
@pytest.mark.parametrize("hash_name", [None, *HASHES])
def test_random_server_lists(library, rng, keys, ring_of, owners, weighted, hash_name):
    # At 25 and 100 equal servers, rounding costs each of them a digest.
    for count, heaviest in [(1, 1), (25, 1), (100, 1), (7, 3), (rng.randint(2, 100), 1000)]:
        hosts = random_hosts(rng, count, heaviest)
        real = real_owners(library, hosts, keys, weighted, hash_name)
        expected = [f"{hosts[i][0]}:{hosts[i][1]}" for i in real]
        assert owners(ring_of(hosts, weighted, hash_name), keys) == expected, hosts


@both_modes
@pytest.mark.parametrize("weights", [(0, 1), (0, 1, 3)], ids=["equal", "unequal"])
def test_unusual_names(library, rng, keys, write_ring, owners, weighted, weights):
    places = {
        "/run/memcached/a.sock": ("/run/memcached/a.sock", None),
        "/run/memcached/b.sock": ("/run/memcached/b.sock", None),
        "[2001:db8::1]:11211": ("[2001:db8::1]", 11211),
        "[2001:db8::2]:11212": ("[2001:db8::2]", 11212),
        "2001:db8::3:11211": ("2001:db8::3", 11211),
        "2001:db8::4:11212": ("2001:db8::4", 11212),
        "no-port.example": ("no-port.example", 0),
        "port-zero.example:0": ("port-zero.example", 0),
        "leading-zero.example:011212": ("leading-zero.example", 11212),
        "Büro.example:11213": ("Büro.example", 11213),
    }
    names = rng.sample(list(places), len(places))
    nodes = [{"name": name, "weight": weights[i % len(weights)]} for i, name in enumerate(names)]
    hosts = [(*places[node["name"]], node["weight"]) for node in nodes]
    ring = write_ring("ring.json", nodes, scheme="libmemcached", options={"weighted": weighted})
    keys = [*keys, ""]
    assert owners(ring, keys) == [names[i] for i in real_owners(library, hosts, keys, weighted)]


@both_modes
def test_two_names_for_one_server(library, rng, keys, write_ring, owners, weighted):
    # The second copy loses every tie, but as the 25th server it costs the others a digest.
    hosts = [("twice", 11211, 1), *random_hosts(rng, 23, 1), ("twice", 0, 1)]
    names = [f"{host}:{port}" for host, port, _ in hosts]
    ring = write_ring("ring.json", names, scheme="libmemcached", options={"weighted": weighted})
    assert owners(ring, keys) == [names[i] for i in real_owners(library, hosts, keys, weighted)]


@both_modes
def test_a_101st_server_works_where_the_library_aborts(library, rng, ring_of, owners, weighted):
    hosts = random_hosts(rng, 101, 1)
    names = [f"{host}:{port}" for host, port, _ in hosts]
    keys = [f"key{i}" for i in range(10_000)]
    before = [names[i] for i in real_owners(library, hosts[:100], keys, weighted)]
    after = owners(ring_of(hosts, weighted), keys)
    assert set(after) == set(names)
    gained = Counter(new for old, new in zip(before, after, strict=True) if old != new)
    assert 50 < gained.pop(names[100]) < 200
    # Weighted, the other servers go from 39 digests to 40, which moves about a key in 40.
    assert gained.total() <= (400 if weighted else 0)
