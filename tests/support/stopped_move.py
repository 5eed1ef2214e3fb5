"""Drives `migrate --writers-stopped` on Redis or memcached servers."""

import contextlib
import signal
import threading

from memcached_servers import Memcached
from relay import Relay
from tap import LOCK

MARKER = "__keywheel__:migration"
DAY = 86400
KEYS = [b"key:%d" % i for i in range(600)]
# A rate at which the moving part of KEYS takes several batches.
IN_BATCHES = ("--rate", "1000")


def put(server, values, seconds=0):
    if isinstance(server, Memcached):
        server.store(values, ttl=seconds)
    else:
        expiry = ("EX", seconds) if seconds else ()
        server.pipeline(("SET", key, value, *expiry) for key, value in values.items())


def get(server, key):
    if isinstance(server, Memcached):
        return (server.item(key) or [None])[0]
    return server("GET", key)


def delete(server, key):
    if isinstance(server, Memcached):
        assert server(f"delete {key.decode()}") == "DELETED"
    else:
        assert server("DEL", key) == 1


class Move:
    """From a ring of the servers `old` to one of the servers `new`."""

    def __init__(self, keywheel, write_ring, old, new):
        self.keywheel = keywheel
        self.old, self.new = old, new
        self.all = list(dict.fromkeys([*old, *new]))
        self.named = {f"n{i}": server for i, server in enumerate(self.all)}
        backend = {"backend": "memcached"} if isinstance(old[0], Memcached) else {}
        self.rings = [
            write_ring(name, self._nodes(servers), options={"slots": 4096}, **backend)
            for name, servers in (("old.json", old), ("new.json", new))
        ]
        self.words = ("migrate", *self.rings, "--writers-stopped")

    def _nodes(self, servers):
        return [{"name": n, "address": s.address} for n, s in self.named.items() if s in servers]

    def run(self, *flags, **options):
        return self.keywheel.json(*self.words, *flags, **options)

    def complete(self, *flags):
        """Runs every step, and returns the summary of the one that copies."""
        summary = self.run(*flags)
        self.run("--finish")
        return summary

    def survey(self):
        return self.keywheel.json(*self.words[:3], "--dry-run")

    def error(self, *flags):
        return self.keywheel.error(*self.words, *flags)

    @contextlib.contextmanager
    def slowly(self, *flags):
        """A run that is too slow to end by itself. It is killed with the block."""
        with self.keywheel.start(*self.words, "--rate", "5", *flags) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def meddling(self, joining, action):
        """Holds the mover up once the server `joining` has a copy, and calls `action` with its key.

        Yields a list that then holds the key. The new ring is of use only inside the block.
        """
        meddled, lock = [], threading.Lock()

        def meddle(_):
            with lock:
                if not meddled and (keys := joining.keys()):
                    meddled.append(min(keys))
                    action(meddled[0])

        with Relay(joining.port, meddle) as relay:
            ring = self.rings[1]
            ring.write_text(ring.read_text().replace(f'{joining.address}"', f'{relay.address}"'))
            yield meddled

    def kill_at(self, tap, condition, *flags):
        """Runs it in small batches, and kills it at the first request for which `condition()`."""

        def kill():
            process.kill()
            process.wait()
            tap.hang_up()

        with tap.at(condition, kill):
            with LOCK:
                process = self.keywheel.start(*self.words, *IN_BATCHES, *flags)
            complaint = process.communicate(timeout=120)[1]
            assert process.returncode == -signal.SIGKILL, complaint

    def owners(self, ring, keys=KEYS):
        lines = self.keywheel("locate", ring, stdin=b"\n".join(keys)).splitlines()
        return {key: self.named[line.split()[-1]] for key, line in zip(keys, lines, strict=True)}

    def count(self):
        """The keys on the old ring's servers."""
        return sum(len(server.keys()) for server in self.old)

    def fill(self):
        """Gives each of KEYS its own name as its value."""
        self.source, self.target = map(self.owners, self.rings)
        self.moving = [key for key in KEYS if self.source[key] is not self.target[key]]
        for server in self.old:
            put(server, {key: key for key in KEYS if self.source[key] is server})
        return self

    def originals_intact(self):
        return all(get(self.source[key], key) == key for key in KEYS)

    def is_done(self):
        expected = [{key for key in KEYS if self.target[key] is server} for server in self.all]
        return [server.keys() for server in self.all] == expected and all(
            get(self.target[key], key) == key for key in KEYS
        )
