"""Checks the arguments of levelling and assignment, and hands them to the extension module."""

import operator
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, Literal, SupportsIndex, TypeVar, get_args

from . import _native
from ._keys import native_keys
from .errors import InvalidError

# In the order of the library's Measure.
Measure = Literal["keys", "bytes", "requests"]
Shard = TypeVar("Shard", bound=str | SupportsIndex)


def _checked_amounts(given: Iterable[SupportsIndex]) -> list[int]:
    amounts = list(map(operator.index, given))
    for amount in min(amounts, default=0), max(amounts, default=0):
        if not 0 <= amount < 2**64:
            raise InvalidError(f"amounts: one is {amount}; each must be from 0 to 2**64 - 1")
    return amounts


def rebalance(
    ring: _native.Placement,
    keys: Any,
    amounts: Iterable[SupportsIndex] | None,
    by: Measure,
    max_moved: float,
) -> _native.Placement:
    measures = get_args(Measure)
    if by not in measures:
        raise InvalidError(f"by is {by!r}; it must be one of {', '.join(measures)}")
    if not isinstance(max_moved, Real):
        raise TypeError(f"max_moved is a fraction from 0 to 1, not {type(max_moved).__name__}")
    if keys is None:
        if amounts is not None or by != "keys":
            raise InvalidError("amounts and by describe a load; give its keys too")
        return _native.rebalance(ring, float(max_moved))
    if amounts is None and isinstance(keys, Mapping):
        amounts = keys.values()
    if amounts is None and by == "bytes":
        raise InvalidError("amounts: give each key's size to level by bytes")
    checked = None if amounts is None else _checked_amounts(amounts)
    return _native.rebalance_load(
        ring, native_keys(keys), checked, measures.index(by), float(max_moved)
    )


def _shard_name(shard: str | SupportsIndex) -> str:
    if isinstance(shard, str):
        # A lone surrogate has no UTF-8, and raises here as it does in a key.
        return shard.encode().decode()
    if isinstance(shard, bool) or not hasattr(shard, "__index__"):
        raise TypeError(f"a shard is a str or an int, not {type(shard).__name__}")
    return str(operator.index(shard))


def assign(
    ring: _native.Placement, shards: Iterable[Shard], previous: Mapping[Any, str] | None
) -> dict[Shard, str]:
    if isinstance(shards, str | bytes | int):
        raise TypeError("expected a collection of shards, such as a list of names or range(256)")
    if previous is None:
        previous = {}
    if not isinstance(previous, Mapping) or not all(isinstance(n, str) for n in previous.values()):
        raise TypeError("previous maps each shard to the name of its node")
    listed = list(shards)
    names = [_shard_name(shard) for shard in listed]
    before = {_shard_name(shard): node for shard, node in previous.items()}
    owners = _native.assign(ring, names, [before.get(name, "") for name in names])
    return dict(zip(listed, owners, strict=True))
