"""The hashes that docs/schemes/ring.md names, from bytes to an unsigned integer."""

import hashlib

import xxhash

MASK32 = 2**32 - 1


def xxh3(data, seed=0):
    return xxhash.xxh3_64_intdigest(data, seed)


def md5(data):
    return int.from_bytes(hashlib.md5(data, usedforsecurity=False).digest()[:4], "little")


def fmix32(h):
    h ^= h >> 16
    h = h * 0x85EBCA6B & MASK32
    h ^= h >> 13
    h = h * 0xC2B2AE35 & MASK32
    return h ^ h >> 16


def rotate_left(x, bits):
    return (x << bits | x >> (32 - bits)) & MASK32


def murmur3(data):
    h = 0
    for start in range(0, len(data), 4):
        block = data[start : start + 4]
        k = int.from_bytes(block, "little") * 0xCC9E2D51 & MASK32
        h ^= rotate_left(k, 15) * 0x1B873593 & MASK32
        if len(block) == 4:
            h = (rotate_left(h, 13) * 5 + 0xE6546B64) & MASK32
    return fmix32(h ^ len(data))


def fnv1a_mix(data):
    h = 0x811C9DC5
    for byte in data:
        h = (h ^ byte) * 0x01000193 & MASK32
    return fmix32(h)


BY_NAME = {"xxh3": xxh3, "md5": md5, "murmur3": murmur3, "fnv1a-mix": fnv1a_mix}
