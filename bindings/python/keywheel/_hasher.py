"""Placement for pymemcache's HashClient."""

import threading
from collections.abc import Callable

from ._keys import Key
from ._ring import Options, Ring
from ._router import Router
from .errors import InvalidError

_DEFAULT_PORT = 11211
_Routing = tuple[Callable[[Key], str | None], dict[str | None, str]]


def _server_of(address: str) -> str:
    """The address as HashClient writes it: a socket's path, or host:port with no brackets."""
    if address.startswith(("unix:", "/")):
        return address.removeprefix("unix:")
    host, colon, port = address.rpartition(":")
    if colon and port.isdecimal():
        return f"{host.strip('[]')}:{int(port)}"
    return f"{address.strip('[]')}:{_DEFAULT_PORT}"


class Hasher:
    """Pass the class, or a functools.partial of it, as HashClient's `hasher`.

    Servers are matched to the addresses of `ring`. Without one, they make a ring of `scheme`, in
    the order first added. A server that is removed is marked down, so only its keys move.
    """

    def __init__(
        self, ring: Ring | None = None, *, scheme: str = "wheel", options: Options | None = None
    ) -> None:
        self._given = ring
        self._known = {_server_of(node.endpoint) for node in ring.nodes} if ring else None
        self._scheme = scheme
        self._options = options
        self._is_up: dict[str, bool] = {}
        self._lock = threading.Lock()
        self._ring = ring
        # The lookup and each name's server; built on first use, as servers come one at a time.
        self._routing: _Routing | None = None

    def add_node(self, node: str) -> None:
        with self._lock:
            if node not in self._is_up:
                if self._known is not None and _server_of(node) not in self._known:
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
        locate, servers = self._routing or self._build()
        return servers.get(locate(key))

    def _build(self) -> _Routing:
        with self._lock:
            if self._ring is None:
                self._ring = Ring(list(self._is_up), scheme=self._scheme, options=self._options)
            router = Router(self._ring)
            up = {_server_of(server): server for server, is_up in self._is_up.items() if is_up}
            servers: dict[str | None, str] = {}
            for node in self._ring.nodes:
                if server := up.get(_server_of(node.endpoint)):
                    servers[node.name] = server
                else:
                    router.mark_down(node.name)
            if self._ring.scheme == "pymemcache":
                # Its own hasher formats the key as text, so b"k" is the key "b'k'".
                self._routing = (lambda key: router.locate(str(key))), servers
            else:
                self._routing = router.locate, servers
            return self._routing

    def __repr__(self) -> str:
        return f"<Hasher {sum(self._is_up.values())} of {len(self._is_up)} servers up>"
