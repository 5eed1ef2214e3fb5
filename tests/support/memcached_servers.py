"""Real memcached servers on 127.0.0.1, and a plain client for each."""

import base64
import getpass
from urllib.parse import unquote_to_bytes

from servers import HOST, connect


def _named(key):
    """A key and the flag that goes with it."""
    key = key if isinstance(key, bytes) else key.encode()
    return (base64.b64encode(key), b" b") if set(key) & set(b" \r\n\0") else (key, b"")


class Memcached:
    """Call it with a command's lines; it returns the first line of the reply."""

    def __init__(self, servers, *flags, login=None):
        self.port = servers.free_port()
        self.address = f"{HOST}:{self.port}"
        own = ["-l", HOST, "-p", self.port, "-u", getpass.getuser(), "-t", 1]
        self.server = servers.start("memcached", *own, *flags, ready=self.port)
        self._login = login
        self._stream = None

    def __call__(self, *lines):
        self._send(b"".join(line.encode() + b"\r\n" for line in lines))
        return self._stream.readline().strip().decode()

    def store(self, values, ttl=0, flags=0):
        for key, value in values.items():
            name, binary = _named(key)
            head = b"ms %b %d T%d F%d q%b\r\n" % (name, len(value), ttl, flags, binary)
            self._send(head + value + b"\r\n", flush=False)
        assert self("mn") == "MN"

    def item(self, key):
        """Its value, flags and seconds left; or None."""
        self._send(b"mg %b v f t%b\r\n" % _named(key))
        code, *words = self._stream.readline().split()
        if code == b"EN":
            return None
        return self._stream.read(int(words[0]) + 2)[:-2], int(words[1][1:]), int(words[2][1:])

    def keys(self):
        """All but keywheel's own."""
        while (line := self("lru_crawler metadump hash")).startswith(("BUSY", "ERROR locked")):
            pass
        keys = set()
        while line != "END":
            keys.add(unquote_to_bytes(line.split()[0].removeprefix("key=")))
            line = self._stream.readline().strip().decode()
        return {key for key in keys if not key.startswith(b"__keywheel__:")}

    def stats(self):
        stats, line = {}, self("stats")
        while line != "END":
            _, name, stats[name] = line.split(maxsplit=2)
            line = self._stream.readline().strip().decode()
        return stats

    def close(self):
        if self._stream:
            self._stream.close()
        self._stream = None
        # Asked politely, it takes a second to end.
        self.server.process.kill()

    def _send(self, data, flush=True):
        if not self._stream:
            with connect(self.port) as connection:
                self._stream = connection.makefile("rwb")
            if self._login:
                assert self(f"set login 0 0 {len(self._login)}", self._login) == "STORED"
        self._stream.write(data)
        if flush:
            self._stream.flush()
