"""Real etcd clusters on 127.0.0.1: `etcd` is shared, and `start_etcd` makes one for a test."""

import base64
import contextlib
import http.client
import json
import os
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest
from servers import HOST, Servers


def eventually(condition, timeout=30):
    """The first true value of `condition()`. Fails the test if none comes."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def with_enough_time(attempt, shortest):
    """The first true value of `attempt(seconds)`, which gets four times as long each time.

    For a test that must wait a time limit out, but shows nothing if the limit comes too soon.
    """
    for seconds in (shortest, 4 * shortest, 16 * shortest):
        if value := attempt(seconds):
            return value
    pytest.fail(f"{seconds} s was not enough")


def _base64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def _path(key):
    return "/" + key.removeprefix("/")


def _range(prefix):
    start = _path(prefix).encode()
    return {"key": _base64(start), "range_end": _base64(start + b"\xff")}


class Cluster:
    """Members are numbered from 0. A key is given with or without its leading slash.

    With `tls`, an SSLContext that the members accept, clients must use TLS. A member that
    hears nothing from its leader for `election_ms` calls an election.
    """

    def __init__(self, servers, size=3, flags=(), tls=None, election_ms=500):
        self._servers = servers
        self._flags = [f"--election-timeout={election_ms}", *flags]
        self._tls = tls
        self._name = uuid.uuid4().hex
        self.ports = [servers.free_port() for _ in range(size)]
        self._peer_ports = [servers.free_port() for _ in range(size)]
        self.running = {}
        self.start(*range(size))

    def start(self, *members):
        """Starts members, with any data they had, and waits until they serve reads."""
        peers = [f"http://{HOST}:{port}" for port in self._peer_ports]
        for member in members:
            client = f"{'https' if self._tls else 'http'}://{HOST}:{self.ports[member]}"
            self.running[member] = self._servers.start(
                "etcd",
                f"--name=m{member}",
                f"--data-dir={self._name}-{member}",
                f"--listen-client-urls={client}",
                f"--advertise-client-urls={client}",
                f"--listen-peer-urls={peers[member]}",
                f"--initial-advertise-peer-urls={peers[member]}",
                "--initial-cluster=" + ",".join(f"m{i}={peer}" for i, peer in enumerate(peers)),
                f"--initial-cluster-token={self._name}",
                "--heartbeat-interval=50",
                # A busy disk can hold a sync up for seconds. Only a power cut would miss it.
                "--unsafe-no-fsync",
                *self._flags,
                ready=self._peer_ports[member],
            )
        for member in members:
            eventually(lambda member=member: self._is_serving(member))

    def kill(self, *members):
        for member in members:
            process = self.running.pop(member).process
            process.kill()
            process.wait()

    def url(self, key, ports=None):
        """The store at `key`, reached through all members or through `ports`."""
        endpoints = ",".join(f"{HOST}:{port}" for port in ports or self.ports)
        return f"{'etcds' if self._tls else 'etcd'}://{endpoints}{_path(key)}"

    def put(self, key, value):
        """Writes the key by hand. Returns its version."""
        reply = self.call("kv/put", key=_base64(_path(key)), value=_base64(value))
        return int(reply["header"]["revision"])

    def delete(self, key):
        self.call("kv/deleterange", key=_base64(_path(key)))

    def keys(self, prefix):
        """The keys that begin with `prefix`, each with its lease, or None."""
        pairs = self.call("kv/range", **_range(prefix), keys_only=True).get("kvs", [])
        return {base64.b64decode(pair["key"]).decode(): pair.get("lease") for pair in pairs}

    def permit(self, role, key):
        """Lets the role read and write the key, and the folder of that name."""
        for keys in ({"key": _base64(_path(key))}, _range(f"{key}/")):
            self.call("auth/role/grant", name=role, perm={"permType": "READWRITE", **keys})

    def compact(self):
        """Discards every revision so far but the newest value of each key."""
        self.call("kv/compaction", revision=self.put("compacted", b""), physical=True)

    def leader(self):
        def find():
            for member in self.running:
                status = self._post(member, "maintenance/status", {})
                if status.get("leader") == status["header"]["member_id"]:
                    return [member]
            return None

        return eventually(find)[0]

    def call(self, method, **fields):
        """The gateway's reply, from a running member, once there is a leader."""
        member = min(self.running)
        eventually(lambda: self._is_serving(member))
        reply = self._post(member, method, fields)
        assert "error" not in reply, reply
        return reply

    def etcdctl(self, *args):
        """What etcdctl prints, as bytes."""
        endpoints = ",".join(f"{HOST}:{self.ports[member]}" for member in self.running)
        return subprocess.run(
            ["etcdctl", f"--endpoints={endpoints}", *args],
            env={"PATH": os.environ["PATH"], "ETCDCTL_API": "3"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            check=True,
            timeout=30,
        ).stdout

    def _is_serving(self, member):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return "header" in self._post(member, "kv/range", {"key": _base64("/")}, timeout=1)
        return False

    def _post(self, member, method, fields, timeout=30):
        address = (HOST, self.ports[member])
        if self._tls:
            connection = http.client.HTTPSConnection(*address, timeout=timeout, context=self._tls)
        else:
            connection = http.client.HTTPConnection(*address, timeout=timeout)
        with contextlib.closing(connection):
            connection.request("POST", f"/v3/{method}", json.dumps(fields))
            return json.load(connection.getresponse())


@contextlib.contextmanager
def _clusters():
    """Yields a function that starts clusters, all of which end with the block."""
    started = []
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-"))
        servers = Servers(Path(folder), cleanup)

        def start(**options):
            started.append(Cluster(servers, **options))
            return started[-1]

        try:
            yield start
        finally:
            # Asked politely, a leader takes seconds to hand over to members that have gone.
            for cluster in started:
                cluster.kill(*cluster.running)


@pytest.fixture(scope="session")
def etcd():
    """Three members. Tests use keys of their own, and leave the members running."""
    with _clusters() as start:
        # So long that a busy machine does not unseat the leader, which would fail calls in flight.
        yield start(election_ms=5000)


@pytest.fixture
def start_etcd():
    """Starts a Cluster that the test may break."""
    with _clusters() as start:
        yield start
