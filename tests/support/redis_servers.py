"""The `redis_fleet` fixture: real Redis servers on 127.0.0.1, and a plain client for each.

KEYWHEEL_TEST_REDIS names another redis-server or valkey-server to run.
"""

import os

import pytest
from servers import HOST, connect

PROGRAM = os.environ.get("KEYWHEEL_TEST_REDIS") or "redis-server"


class RedisError(Exception):
    pass


class Redis:
    """Call it with a command's words. Strings come back as bytes, and errors are raised."""

    def __init__(self, port, server=None):
        self.port = port
        self.address = f"{HOST}:{port}"
        self.server = server
        self._stream = None

    def __call__(self, *words):
        return self.pipeline([words])[0]

    def pipeline(self, commands):
        if not self._stream:
            with connect(self.port) as connection:
                self._stream = connection.makefile("rwb")
        commands = list(commands)
        for words in commands:
            words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
            self._stream.write(b"*%d\r\n" % len(words))
            self._stream.writelines(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)
        self._stream.flush()
        replies = [self._read() for _ in commands]
        for reply in replies:
            if isinstance(reply, RedisError):
                raise reply
        return replies

    def keys(self):
        """Those of the selected database, less keywheel's own."""
        return {key for key in self("KEYS", "*") if not key.startswith(b"__keywheel__:")}

    def info(self, field):
        """One field of INFO, as text."""
        lines = self("INFO").decode().splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)[field]

    def close(self):
        if self._stream:
            self._stream.close()
        self._stream = None

    def _read(self):
        line = self._stream.readline()
        kind, rest = line[:1], line[1:-2]
        if kind == b"-":
            return RedisError(rest.decode())
        if kind == b"+":
            return rest
        number = int(rest)
        if kind == b":":
            return number
        if number < 0:
            return None
        if kind == b"$":
            return self._stream.read(number + 2)[:-2]
        return [self._read() for _ in range(number)]


@pytest.fixture
def redis_fleet(servers):
    """`redis_fleet(count, *flags)` starts that many servers, and returns a Redis for each."""
    started = []

    def start(count, *flags, program=PROGRAM):
        for _ in range(count):
            port = servers.free_port()
            own = ["--bind", HOST, "--port", port, "--save", "", "--dbfilename", f"{port}.rdb"]
            started.append(Redis(port, servers.start(program, *own, *flags, ready=port)))
        return started[-count:]

    yield start
    for redis in started:
        redis.close()
        # Asked politely, each takes up to a tenth of a second to end.
        redis.server.process.kill()
