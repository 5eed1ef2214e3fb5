"""Kinds of keys that every interface is timed on. Run with a folder, it writes a file of each."""

import random
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

COUNT = 131_072
PATH_WORDS = ("catalog", "items", "v2", "reviews", "images", "search", "en-GB", "checkout", "cart")
FOREIGN_WORDS = ("café", "größe", "корзина", "заказ", "用户", "注文", "παραγγελία", "주문", "🛒")


def a_uuid(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


def a_url(chance: random.Random) -> str:
    """Of 160 to 240 bytes."""
    path = "/".join(chance.choices(PATH_WORDS, k=40))
    query = f"?session={chance.getrandbits(64):016x}"
    return f"https://shop.example.com/{path}"[: chance.randint(160, 240) - len(query)] + query


def foreign_text(chance: random.Random) -> str:
    """Of about 30 bytes."""
    return ":".join([*chance.choices(FOREIGN_WORDS, k=2), str(chance.getrandbits(32))])


KINDS: dict[str, Callable[[random.Random], str]] = {
    "UUID": a_uuid,
    "URL": a_url,
    "non-ASCII": foreign_text,
}


def keys_of(kind: str) -> list[str]:
    chance = random.Random(kind)
    return [KINDS[kind](chance) for _ in range(COUNT)]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in KINDS:
        (folder / name).write_text("\n".join(keys_of(name)) + "\n", encoding="utf-8")
