"""Placement for pymemcache's HashClient."""

import threading

from ._keys import Key
from ._ring import Options, Ring
from ._router import Router
from .errors import InvalidError


class Hasher:
    """Pass the class, or a functools.partial of it, as HashClient's `hasher`.

    Servers are matched to the addresses of `ring`. Without one, they make a ring of `scheme`, in
    the order first added. A server that is removed is marked down, so only its keys move.
    """

    def __init__(
        self, ring: Ring | None = None, *, scheme: str = "wheel", options: Options | None = None
    ) -> None:
        self._given = ring
        self._scheme = scheme
        self._options = options
        self._is_up: dict[str, bool] = {}
        self._lock = threading.Lock()
        self._ring = ring
        # The router and each name's server; built on first use, as servers come one at a time.
        self._routing: tuple[Router, dict[str | None, str]] | None = None

    def add_node(self, node: str) -> None:
        with self._lock:
            if node not in self._is_up:
                if self._given and all(it.endpoint != node for it in self._given.nodes):
                    raise InvalidError(f"no node of the ring has the address {node}")
                self._ring = self._given
            self._is_up[node] = True
            self._routing = None

    def remove_node(self, node: str) -> None:
        with self._lock:
            if not self._is_up.get(node):
                raise InvalidError(f"there is no server {node} to remove")
            self._is_up[node] = False
            self._routing = None

    def get_node(self, key: Key) -> str | None:
        router, servers = self._routing or self._build()
        return servers.get(router.locate(key))

    def _build(self) -> tuple[Router, dict[str | None, str]]:
        with self._lock:
            if self._ring is None:
                self._ring = Ring(list(self._is_up), scheme=self._scheme, options=self._options)
            router = Router(self._ring)
            for node in self._ring.nodes:
                if not self._is_up.get(node.endpoint):
                    router.mark_down(node.name)
            self._routing = router, {node.name: node.endpoint for node in self._ring.nodes}
            return self._routing

    def __repr__(self) -> str:
        return f"<Hasher {sum(self._is_up.values())} of {len(self._is_up)} servers up>"
