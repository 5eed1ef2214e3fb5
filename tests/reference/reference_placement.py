"""keywheel's own schemes, as docs/schemes/ and docs/placement.md state them, with no tables.

This is written from those pages and not from the C++, so that it checks both. A ring is the parsed
JSON of a ring file, and a node is its index in "nodes".
"""

import bisect
import decimal
import functools
import heapq
from fractions import Fraction

from reference_hashes import BY_NAME, fmix32, xxh3


@functools.cache
def log_table(i):
    if i == 1024:
        return 2**32  # The one whole number, which a rounded quotient could fall short of.
    with decimal.localcontext(prec=50):
        return int(2**32 * (1 + decimal.Decimal(i) / 1024).ln() / decimal.Decimal(2).ln())


def wheel_score(name, weight, slot, m):
    k1, k2, k3 = (xxh3(name, seed) for seed in (1, 2, 3))
    rank = slot
    for k in (k1, k2):
        rank = (rank * (k % 2**32 | 1) + (k >> 32)) % 2**m
        rank ^= rank >> ((m + 1) // 2)
    u = rank << (32 - m) | fmix32(slot ^ k3 % 2**32) >> m
    return exponential_score(u, weight)


def exponential_score(u, weight):
    v = 2**33 - 2 * u - 1
    b = v.bit_length() - 1
    i, t = divmod((v << (32 - b)) - 2**32, 2**22)
    low, high = log_table(i), log_table(i + 1)
    e = ((33 - b) << 38) - (low << 6) - ((high - low) * t >> 16)
    return (e << 20) // weight


def weighted_nodes(ring):
    for index, node in enumerate(ring["nodes"]):
        if weight := node.get("weight", 1):
            yield index, node["name"].encode(), weight


def wheel_candidates(ring, options):
    m = options.get("slots", 262144).bit_length() - 1

    def candidates(key):
        slot = xxh3(key) >> (64 - m)
        scored = [(wheel_score(name, w, slot, m), name, i) for i, name, w in weighted_nodes(ring)]
        return [index for _, _, index in sorted(scored)]

    return candidates


def ring_candidates(ring, options):
    digest = BY_NAME[options.get("hash", "xxh3")]
    points = []
    for index, name, weight in weighted_nodes(ring):
        hashed = (digest(b"%s#%d" % (name, i)) for i in range(options.get("points", 128) * weight))
        points += [(value, name, index) for value in ring["nodes"][index].get("points") or hashed]
    points.sort()

    def candidates(key):
        start = bisect.bisect_left(points, (digest(key),))
        return list(dict.fromkeys(index for _, _, index in points[start:] + points[:start]))

    return candidates


def splitmix64(state):
    while True:
        state = z = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        yield z ^ z >> 31


def jump_classic(h, n):
    b = 0
    while True:
        h = (h * 2862933555777941757 + 1) % 2**64
        j = (b + 1) * (2.0**31 / ((h >> 33) + 1))
        if j >= n:
            return b
        b = int(j)


def jump_back(h, n):
    draws = splitmix64(h)
    high, low = divmod(next(draws), 2**32)
    x = (low ^ high) % 2 ** (n - 1).bit_length()
    while x:
        q = 2 ** (x.bit_length() - 1)
        b = q + (high if x.bit_count() % 2 else low) % q
        while b >= n:
            t = next(draws)
            b = t % (2 * q) if t % (2 * q) < n else (t >> 32) % (2 * q)
        if b >= q:
            return b
        x -= q
    return 0


def jump_candidates(ring, options):
    owner = jump_back if options.get("variant") == "back" else jump_classic

    def candidates(key):
        h = xxh3(key)
        order = []
        for j, t in zip(range(len(ring["nodes"])), splitmix64(h ^ 2**64 - 1), strict=False):
            order.insert(0 if owner(h, j + 1) == j else 1 + ((t >> 32) * j >> 32), j)
        return order

    return candidates


def maglev_candidates(ring, options):
    size = options.get("table_size", 65537)
    table = [None] * size
    turns = [(0, name, i, w, xxh3(name, 1) % size) for i, name, w in weighted_nodes(ring)]
    heapq.heapify(turns)
    for _ in range(size):
        time, name, index, weight, entry = heapq.heappop(turns)
        skip = xxh3(name, 2) % (size - 1) + 1
        while table[entry] is not None:
            entry = (entry + skip) % size
        table[entry] = index
        heapq.heappush(turns, (time + Fraction(1, weight), name, index, weight, entry))

    def candidates(key):
        start = xxh3(key) * size >> 64
        return list(dict.fromkeys(table[start:] + table[:start]))

    return candidates


def rendezvous_candidates(ring, _options):
    def score(h, k, weight):
        u = fmix32((((h ^ k) % 2**32) * (k >> 32 | 1) + (h >> 32)) % 2**32)
        return exponential_score(u, weight)

    def candidates(key):
        scored = [
            (score(xxh3(key), xxh3(name, 1), w), name, i) for i, name, w in weighted_nodes(ring)
        ]
        return [index for _, _, index in sorted(scored)]

    return candidates


def modulo_candidates(ring, _options):
    members = [index for index, _, _ in weighted_nodes(ring)]

    def candidates(key):
        start = xxh3(key) % len(members)
        return members[start:] + members[:start]

    return candidates


SCHEMES = {
    "wheel": wheel_candidates,
    "ring": ring_candidates,
    "jump": jump_candidates,
    "maglev": maglev_candidates,
    "rendezvous": rendezvous_candidates,
    "modulo": modulo_candidates,
}


def hashed_part(key, tag):
    if not tag:
        return key
    _, opened, rest = key.partition(tag[:1])
    inside, closed, _ = rest.partition(tag[1:])
    return inside if opened and closed and inside else key


def in_zone_rounds(candidates, nodes):
    taken = []
    while candidates:
        first_of_zone = {}
        for index in candidates:
            first_of_zone.setdefault(nodes[index].get("zone") or index, index)
        taken += first_of_zone.values()
        candidates = [index for index in candidates if index not in first_of_zone.values()]
    return taken


def replica_lists(ring, keys, count):
    """The first `count` replicas of each key."""
    options = ring.get("options", {})
    candidates = SCHEMES[ring.get("scheme", "wheel")](ring, options)
    tag = options.get("hash_tag", "").encode()
    return [
        in_zone_rounds(candidates(hashed_part(key.encode(), tag)), ring["nodes"])[:count]
        for key in keys
    ]
