"""The twemproxy scheme and its importer against nutcracker, in front of stand-in backends."""

import contextlib
import socket
import threading

import pytest
from servers import HOST, connect

HASHES = [
    *("one_at_a_time", "md5", "crc16", "crc32", "crc32a", "hsieh", "murmur", "jenkins"),
    *("fnv1_64", "fnv1a_64", "fnv1_32", "fnv1a_32"),
]


class Backend:
    """Answers each Redis or memcached `get` with its own address."""

    def __init__(self, path=None):
        family, where = (socket.AF_UNIX, str(path)) if path else (socket.AF_INET, (HOST, 0))
        self.listener = socket.create_server(where, family=family)
        self.address = str(path) if path else f"{HOST}:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self.listener.accept()
                threading.Thread(target=self.serve, args=[connection], daemon=True).start()

    def serve(self, connection):
        value = b"%d\r\n%b\r\n" % (len(self.address), self.address.encode())
        with contextlib.suppress(OSError), connection, connection.makefile("rb") as lines:
            for line in lines:
                if line.startswith(b"get "):
                    connection.sendall(b"VALUE %b 0 %bEND\r\n" % (line.split()[1], value))
                else:
                    for _ in range(4):
                        lines.readline()
                    connection.sendall(b"$" + value)


@pytest.fixture
def backends(servers):
    """Addresses: 22 ports, then 3 Unix sockets."""
    paths = [None] * 22 + [servers.folder / f"backend-{i}.sock" for i in range(3)]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(contextlib.closing(Backend(path))).address for path in paths]


def ask(port, keys, redis):
    """The address of the backend that the proxy sends each key to."""
    addresses = []
    with connect(port) as connection, connection.makefile("rb") as replies:
        for key in map(str.encode, keys):
            request = b"*2\r\n$3\r\nGET\r\n$%d\r\n%b\r\n" % (len(key), key)
            connection.sendall(request if redis else b"get %b\r\n" % key)
            header = replies.readline()
            assert header.startswith(b"$" if redis else b"VALUE "), (key, header)
            addresses.append(replies.readline().strip().decode())
            if not redis:
                assert replies.readline() == b"END\r\n"
    return addresses


@pytest.fixture
def compare(servers, imported, owners, rng, keys):
    """Takes pools as (settings, members); a member is (address, weight, name or None)."""

    def run(pools):
        ports = [servers.free_port() for _ in pools]
        text = ""
        for port, (settings, members) in zip(ports, pools, strict=True):
            text += f"pool{port}:\n  listen: {HOST}:{port}\n"
            text += "".join(f"  {name}: {value}\n" for name, value in settings.items())
            text += "  servers:\n"
            for address, weight, name in rng.sample(members, len(members)):
                text += f"    - {address}:{weight} {name or ''}\n"
        config = servers.folder / "nutcracker.yml"
        config.write_text(text)
        stats = ["--stats-addr", HOST, "--stats-port", servers.free_port()]
        proxy = servers.start("nutcracker", "--conf-file", config, *stats, ready=ports[0])

        for port, (settings, members) in zip(ports, pools, strict=True):
            proxy.wait_for(port)
            redis = settings.get("redis") == "true"
            # memcached's protocol has no empty key.
            asked = [*keys, "", "{}", "a{}{b}", "}a{b}", "{a"] if redis else keys
            names = {address: name or address for address, _, name in members}
            expected = [names[address] for address in ask(port, asked, redis)]
            ring = imported(config, "--pool", f"pool{port}")
            assert owners(ring, asked) == expected, (settings, members)

    return run


def random_members(rng, backends):
    """Named and unnamed servers, with names whose order by length is not their order by byte."""
    chosen = [*rng.sample(backends[:-3], rng.randint(1, 8)), *backends[-2:]]
    names = [f"cache{n}" for n in rng.sample(range(5, 15), len(chosen))]
    return [
        (address, rng.randint(1, 9), rng.choice([None, name, f"{name}:11211"]))
        for address, name in zip(chosen, names, strict=True)
    ]


@pytest.mark.parametrize("distribution", ["ketama", "modula"])
def test_every_hash(compare, backends, rng, distribution):
    settings = [{"hash": name, "distribution": distribution, "redis": "true"} for name in HASHES]
    compare([(each, random_members(rng, backends)) for each in settings])


def test_hash_tags(compare, backends, rng):
    settings = [
        {"hash_tag": f'"{tag}"', "distribution": distribution, "redis": "true"}
        for tag in ["{}", "::", "a/"]
        for distribution in ["ketama", "modula"]
    ]
    compare([(each, random_members(rng, backends)) for each in settings])


def test_default_memcached_pools(compare, backends):
    # At 25 equal servers, rounding costs each of them a digest.
    unnamed = [(address, 1, None) for address in backends]
    named = [(address, 1, f"n{i}") for i, address in enumerate(backends)]
    too_light_for_a_point = [(backends[0], 1000, "heavy"), (backends[1], 1, "light")]
    compare([({}, unnamed), ({}, named), ({}, unnamed[-3:]), ({}, too_light_for_a_point)])


def test_an_exported_ring_is_what_the_proxy_serves(
    keywheel, write_ring, servers, backends, owners, keys
):
    nodes = [
        {"name": backends[0], "weight": 2},
        {"name": "cache#2", "address": backends[1]},
        {"name": backends[-1], "weight": 3},
    ]
    ring = write_ring("new.json", nodes, scheme="twemproxy", options={"hash_tag": "{}"})
    port = servers.free_port()
    config = servers.folder / "nutcracker.yml"
    config.write_text(f"pool:\n  listen: {HOST}:{port}\n" + keywheel("export", ring))
    stats = ["--stats-addr", HOST, "--stats-port", servers.free_port()]
    servers.start("nutcracker", "--conf-file", config, *stats, ready=port)
    names = {node.get("address", node["name"]): node["name"] for node in nodes}
    assert [names[address] for address in ask(port, keys, redis=False)] == owners(ring, keys)
