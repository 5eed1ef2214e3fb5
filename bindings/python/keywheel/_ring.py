"""A cluster, and the placement of keys on it."""

import json
from array import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, SupportsIndex, overload

from . import _level, _native
from ._checks import checked_count, checked_hash, expect
from ._cluster import Cluster, Node, Nodes, Options, checked_nodes
from ._keys import Array, Key, is_array, name_array, name_table, native_keys
from ._level import Measure, Shard
from ._reports import Plan, Stats, plan_from, stats_from
from ._stores import Location, Source


class Ring(_native.Placement):
    """Says which node owns a key. It never changes, so threads may share it.

    `nodes` maps names to weights, or lists names, Nodes and dicts of a Node's fields. A set is
    taken in name order, since some schemes depend on the order and a set's varies by process.
    With no `scheme`, the ring has the library's default one.
    """

    def __init__(
        self,
        nodes: Nodes,
        *,
        scheme: str | None = None,
        options: Options | None = None,
        replicas: int = 1,
        backend: str | None = None,
        databases: Iterable[int] | None = None,
        data: str = "durable",
    ) -> None:
        cluster = Cluster(
            nodes,
            scheme=scheme,
            options=options,
            replicas=replicas,
            backend=backend,
            databases=databases,
            data=data,
        )
        super().__init__(_native.build(cluster))

    @classmethod
    def load(cls, location: Location) -> Self:
        """The ring in a file or at an etcd:// or etcds:// URL, read once.

        `LOCATION@VERSION` names a version in the store's history.
        """
        return cls._of(_native.load(Source(location)))

    @classmethod
    def from_json(cls, text: str | bytes | bytearray) -> Self:
        """The ring that a ring file's text or bytes describe."""
        if not isinstance(text, str | bytes | bytearray):
            raise TypeError(f"expected str or bytes, not {type(text).__name__}")
        return cls._of(text.encode() if isinstance(text, str) else bytes(text))

    @classmethod
    def _of(cls, source: bytes | _native.Placement) -> Self:
        ring = cls.__new__(cls)
        _native.Placement.__init__(ring, source)
        return ring

    def to_json(self) -> str:
        """The text of a ring file, with the scheme's options spelled out."""
        return self._text()

    @cached_property
    def _document(self) -> Any:
        return json.loads(self._text())

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """In the order given."""
        return tuple(
            Node(**node | {"points": tuple(map(int, node.get("points", ())))})
            for node in self._document["nodes"]
        )

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def _name_table(self) -> Any:
        return name_table([node.name for node in self.nodes])

    def node(self, name: str) -> Node:
        """KeyError if it is not listed."""
        return self._by_name[name]

    def owner(self, key: Key) -> Node | None:
        """The node that `locate` names."""
        name = self.locate(key)
        return None if name is None else self._by_name[name]

    def hash(self, key: Key) -> int:
        """The scheme's hash of the key: `locate(key) == locate_hash(hash(key))`.

        InvalidError if the scheme hashes a key only together with a node.
        """
        return self._hash(key)

    def locate_hash(self, hash: SupportsIndex) -> str | None:
        return self._locate_hash(checked_hash(hash))

    @property
    def scheme(self) -> str:
        return str(self._document["scheme"])

    @property
    def options(self) -> Options:
        return dict(self._document.get("options", {}))

    @property
    def replica_count(self) -> int:
        """How many copies of each key the cluster keeps."""
        return int(self._document.get("replicas", 1))

    @property
    def backend(self) -> str | None:
        """What runs on the nodes, if the ring says."""
        return self._document.get("backend") or None

    @property
    def databases(self) -> tuple[int, ...] | None:
        """The Redis databases that belong to the ring, or None for all of them."""
        return tuple(self._document.get("databases", ())) or None

    @property
    def data(self) -> str:
        """Either "durable", or "cache" if values may be lost but must never be stale."""
        return str(self._document.get("data", "durable"))

    @property
    def fingerprint(self) -> str:
        """Sixteen hex digits that cover all that decides placement, in every language."""
        return self._fingerprint()

    @overload
    def locate_many(self, keys: Array) -> Any: ...
    @overload
    def locate_many(self, keys: Iterable[Key]) -> list[str | None]: ...
    def locate_many(self, keys: Any) -> Any:
        """Each key's owner: a list, or for a NumPy array an object array of the same shape."""
        if is_array(keys):
            return name_array(self._ids(native_keys(keys)), self._name_table, keys)
        return self._names(native_keys(keys))

    def locate_indices(self, keys: Iterable[Key] | Array) -> "array[int]":
        """Each key's owner as a position in `nodes`, or -1."""
        return array("i", self._ids(native_keys(keys)))

    def replicas(self, key: Key, count: int | None = None) -> list[str]:
        """Up to `count` (by default `replica_count`) nodes spread over zones, the owner first."""
        return self._replicas(key, checked_count(count))

    def stats(self, keys: Iterable[Key] | Array | None = None) -> Stats:
        """How the keys, or else the whole hash space, are shared out."""
        return stats_from(json.loads(self._stats(None if keys is None else native_keys(keys))))

    def plan(self, after: "Ring", keys: Iterable[Key] | Array | None = None) -> Plan:
        """What changing to `after` would move, of the keys or else of the whole hash space."""
        expect(Ring, after)
        return plan_from(json.loads(self._plan(after, None if keys is None else native_keys(keys))))

    def rebalance(
        self,
        keys: Iterable[Key] | Array | None = None,
        amounts: Iterable[SupportsIndex] | None = None,
        *,
        by: Measure = "keys",
        max_moved: float = 1.0,
    ) -> Self:
        """This ring with pins that level the load of `keys`, or else the hash space.

        Each key counts as its amount, or as 1. A mapping brings its own amounts. `max_moved` is
        the most that may move, as a fraction.
        """
        return self._of(_level.rebalance(self, keys, amounts, by, max_moved))

    def without_pins(self) -> Self:
        return self._of(_native.without_pins(self))

    def with_nodes(self, nodes: Nodes) -> Self:
        """This ring with these nodes in place of its own. A levelled ring stays level."""
        unpinned = [replace(node, pins="") for node in checked_nodes(nodes)]
        return self._of(_native.with_nodes(self, unpinned))

    def keep_level(self, edited: "Ring") -> Self:
        """`edited`, with pins that keep it as level as this ring, in place of any that it has."""
        return self._of(_native.keep_level(self, expect(Ring, edited)))

    def assign(
        self, shards: Iterable[Shard], previous: Mapping[Any, str] | None = None
    ) -> dict[Shard, str]:
        """Each shard's node. Every node gets its share by weight, to within one shard.

        As few as possible leave the node that they have in `previous`. 7 and "7" are one shard.
        """
        return _level.assign(self, shards, previous)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ring):
            return NotImplemented
        return self._fingerprint() == other._fingerprint() and self._text() == other._text()

    def __hash__(self) -> int:
        return hash(self._fingerprint())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_json, (self._text(),)

    def __repr__(self) -> str:
        names = [repr(node.name) for node in self.nodes[:4]]
        if len(self.nodes) > len(names):
            names.append(f"and {len(self.nodes) - len(names)} more")
        return f"<Ring {self.scheme} {self.fingerprint} [{', '.join(names)}]>"
