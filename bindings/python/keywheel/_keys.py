"""Hands collections of keys to the extension module, and never imports NumPy, pandas or Arrow."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, SupportsIndex, cast

from . import _native

Key = str | bytes | bytearray | memoryview | SupportsIndex
NativeKeys = Iterable[Any] | _native.ArrowColumn


class Array(Protocol):
    """A NumPy array, for type checkers that may not have NumPy."""

    @property
    def __array_interface__(self) -> Any: ...


def is_array(keys: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(keys, numpy.ndarray)


def native_keys(keys: Any) -> NativeKeys:
    """A memoryview or ArrowColumn if the keys can be read in place, or else an iterable of them."""
    if type(keys) is list:
        return keys
    if isinstance(keys, str | bytes | bytearray | memoryview):
        raise TypeError("expected a collection of keys, not one key")
    if keys is None:
        raise TypeError("expected a collection of keys, not None")
    if is_array(keys):
        return _numpy_keys(keys)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(keys, pandas.DataFrame):
        # Iterating over it would give the names of its columns.
        raise TypeError('expected one column of keys, such as frame["key"], not a DataFrame')
    if pandas and isinstance(keys, pandas.Series | pandas.Index):
        keys = keys.to_numpy() if isinstance(keys, pandas.MultiIndex) else keys.array
    if pandas and isinstance(keys, pandas.api.extensions.ExtensionArray):
        if not isinstance(keys, pandas.arrays.ArrowExtensionArray):
            return _numpy_keys(keys)
        keys = keys.__arrow_array__()
    if hasattr(keys, "__arrow_c_array__"):
        return _native.arrow_array(*keys.__arrow_c_array__()) or _elements(keys)
    if hasattr(keys, "__arrow_c_stream__"):
        return _native.arrow_stream(keys.__arrow_c_stream__()) or _elements(keys)
    return cast(Iterable[Any], keys)


def _elements(column: Any) -> Iterable[Any]:
    """Iterating over one of pyarrow's columns would give its own scalars, which are not keys."""
    return cast(Iterable[Any], column.to_pylist() if hasattr(column, "to_pylist") else column)


def _numpy_keys(keys: Any) -> Iterable[Any]:
    flat = sys.modules["numpy"].asarray(keys).reshape(-1)
    kind = flat.dtype.kind
    if kind in "SU":
        return memoryview(flat.astype(flat.dtype.newbyteorder("="), copy=False))
    if kind in "iu":
        return memoryview(flat.astype(f"={kind}8", copy=False))
    return cast(Iterable[Any], flat.tolist() if kind == "O" else flat)


def name_table(names: Sequence[str]) -> Any:
    """An object array of each id's name, in which -1 finds None."""
    return sys.modules["numpy"].array([*names, None], dtype=object)


def name_array(ids: bytearray, table: Any, like: Any) -> Any:
    """An object array of the names that the packed ids stand for, in the shape of `like`."""
    numpy = sys.modules["numpy"]
    return table[numpy.frombuffer(ids, numpy.int32)].reshape(like.shape)
