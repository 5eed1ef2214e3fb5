"""`wheel` and `ring`, as docs/schemes/ and docs/placement.md state them, with no tables.

This is written from those pages and not from the C++, so that it checks both. A ring is the parsed
JSON of a ring file, and a node is its index in "nodes".
"""

import bisect
import decimal
import functools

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


SCHEMES = {"wheel": wheel_candidates, "ring": ring_candidates}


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
