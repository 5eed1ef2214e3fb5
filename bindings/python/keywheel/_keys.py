"""Hands collections of keys to the extension module, without ever importing NumPy first."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, SupportsIndex, cast

Key = str | bytes | bytearray | memoryview | SupportsIndex


class Array(Protocol):
    """A NumPy array, for type checkers that may not have NumPy."""

    @property
    def __array_interface__(self) -> Any: ...


def is_array(keys: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(keys, numpy.ndarray)


def native_keys(keys: Any) -> Iterable[Any]:
    """A memoryview if the keys can be read in place, and otherwise an iterable of them."""
    if isinstance(keys, str | bytes | bytearray | memoryview):
        raise TypeError("expected a collection of keys, not one key")
    if not is_array(keys):
        return cast(Iterable[Any], keys)
    flat = sys.modules["numpy"].asarray(keys).reshape(-1)
    kind = flat.dtype.kind
    if kind in "SU":
        return memoryview(flat.astype(flat.dtype.newbyteorder("="), copy=False))
    if kind in "iu":
        return memoryview(flat.astype(f"={kind}8", copy=False))
    return cast(Iterable[Any], flat)


def name_array(ids: bytearray, names: Sequence[str], like: Any) -> Any:
    """An object array of the names that the packed ids stand for, in the shape of `like`."""
    numpy = sys.modules["numpy"]
    table = numpy.array([*names, None], dtype=object)
    return table[numpy.frombuffer(ids, numpy.int32)].reshape(like.shape)
