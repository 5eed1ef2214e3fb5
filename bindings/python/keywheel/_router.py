"""The current ring, as it changes."""

import os
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple, Self, SupportsIndex, overload

from . import _native
from ._checks import checked_count, checked_hash, expect
from ._cluster import Node
from ._keys import Array, Key, is_array, name_array, name_table, native_keys
from ._ring import Ring
from ._stores import Location, Source
from .errors import Error, InvalidError


class Route(NamedTuple):
    owner: str | None
    previous: str | None
    """During a change, the owner before it, if that is another node."""


class Router(_native.Router):
    """Holds the current ring for any number of threads, and routes around nodes that are down."""

    def __init__(self, ring: Ring | None = None) -> None:
        super().__init__()
        self._follower: _native.Follower | None = None
        self._served: tuple[int, Ring] | None = None
        self._left: tuple[int, Ring | None] | None = None
        if ring is not None:
            self.update(ring)

    @classmethod
    def follow(
        cls,
        location: Location,
        *,
        cache_file: Location | None = None,
        client_name: str = "",
        registered: bool = True,
    ) -> Self:
        """A router that keeps to the newest valid ring of a file or etcd URL, until it is closed.

        `cache_file` lets it start while the store is down. If `registered`, `keywheel status`
        lists it as `client_name`, by default the host's name and the process id.
        """
        router = cls()
        source = Source(location, cache_file, client_name, registered)
        router._follower = _native.Follower(router, source)
        _following[id(router)] = router
        return router

    @property
    def ring(self) -> Ring:
        """The ring in use now. It knows nothing of nodes that are down."""
        # Read first, so that a ring that arrives meanwhile is never missed.
        version, served = self._version(), self._served
        if served is None or served[0] != version:
            served = self._served = version, Ring._of(self._placement())
        return served[1]

    @property
    def previous(self) -> Ring | None:
        """During a change, the ring before it."""
        # Kept, since `node` asks for it for each key that is leaving a node.
        changes, left = self._changes(), self._left
        if left is None or left[0] != changes:
            placement = self._previous()
            left = self._left = changes, None if placement is None else Ring._of(placement)
        return left[1]

    @property
    def down(self) -> frozenset[str]:
        """The nodes of the ring in use that are marked down."""
        return frozenset(self._down())

    @property
    def version(self) -> int:
        """Rises with each ring that this router takes.

        On etcd it is the store's version. A file's versions can repeat, so there it may run ahead.
        """
        return self._version()

    @property
    def problem(self) -> Error | None:
        """Why the router may not be on its store's newest ring."""
        return self._follower.problem() if self._follower else None

    @overload
    def locate_many(self, keys: Array) -> Any: ...
    @overload
    def locate_many(self, keys: Iterable[Key]) -> list[str | None]: ...
    def locate_many(self, keys: Any) -> Any:
        """As `Ring.locate_many`. All the answers come from one ring."""
        if is_array(keys):
            ids, names = self._ids(native_keys(keys))
            return name_array(ids, name_table(names), keys)
        return self._names(native_keys(keys))

    def hash(self, key: Key) -> int:
        """As `Ring.hash`, on the ring in use."""
        return self.ring.hash(key)

    def locate_hash(self, hash: SupportsIndex) -> str | None:
        """As `locate`, for a key that has this hash in the ring in use."""
        return self._locate_hash(checked_hash(hash))

    def replicas(self, key: Key, count: int | None = None) -> list[str]:
        """As `Ring.replicas`, on the ring in use. Nodes that are down still hold their copies."""
        return self._replicas(key, checked_count(count))

    def node(self, name: str) -> Node:
        """From the ring in use, or else the previous one. KeyError if neither lists it."""
        if node := self.ring._by_name.get(name):
            return node
        if previous := self.previous:
            return previous.node(name)
        raise KeyError(name)

    def owner(self, key: Key) -> Node | None:
        """The node that `locate` names."""
        while True:
            ring = self.ring
            name = self.locate(key)
            if self.ring is ring:
                return None if name is None else ring.node(name)

    def route(self, key: Key) -> Route:
        return Route(*self._route(key))

    def update(self, ring: Ring) -> None:
        """Begins a change: the ring in use becomes the previous one."""
        if self._follower:
            raise InvalidError("this router follows a store; publish the ring there")
        self._update(expect(Ring, ring))

    def finish_change(self) -> None:
        """Forgets the previous ring, once its data has moved."""
        self._finish_change()
        self._left = None

    def mark_down(self, name: str) -> None:
        """Sends this node's keys, and no others, elsewhere. KeyError if it is not listed."""
        if not self._mark(expect(str, name), True):
            raise KeyError(name)

    def mark_up(self, name: str) -> None:
        if not self._mark(expect(str, name), False):
            raise KeyError(name)

    def refresh(self) -> None:
        """Reads the store now, rather than wait to be told of a change."""
        if not self._follower:
            raise InvalidError("this router follows no store")
        self._follower.refresh()

    def close(self) -> None:
        """Stops following. Lookups go on, on the last ring."""
        follower, self._follower = self._follower, None
        if follower:
            follower.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a Router is live state; pickle its ring")

    def __repr__(self) -> str:
        following = "following, " if self._follower else ""
        return f"<Router {following}version {self.version}: {self.ring!r}>"


_following: weakref.WeakValueDictionary[int, Router] = weakref.WeakValueDictionary()


def _follow_again() -> None:
    """At once, since a lookup never waits: a child's first one may come long after the fork."""
    for router in list(_following.values()):
        if router._follower:
            router._follower.resume()


os.register_at_fork(after_in_child=_follow_again)
