"""Fleets and moves, with the writers stopped and online."""

import contextlib
import subprocess

import pytest
from memcached_servers import Memcached
from stopped_move import Move


@pytest.fixture
def memcached_fleet(servers):
    with contextlib.ExitStack() as stack:
        yield lambda count, *flags, **options: [
            stack.enter_context(contextlib.closing(Memcached(servers, *flags, **options)))
            for _ in range(count)
        ]


# With the writers stopped


@pytest.fixture(params=["redis", "memcached"])
def fleet(request):
    return request.getfixturevalue(f"{request.param}_fleet")


@pytest.fixture
def move(keywheel, write_ring):
    return lambda old, new: Move(keywheel, write_ring, old, new)


@pytest.fixture
def grow(fleet, move):
    """Two servers that hold KEYS become three."""
    three = fleet(3)
    return move(three[:2], three).fill()


# Online


@pytest.fixture
def ring_of(write_ring):
    def write(name, servers, **fields):
        nodes = [{"name": f"n{i}", "address": server.address} for i, server in enumerate(servers)]
        return write_ring(name, nodes, **{"options": {"hash_tag": "{}"}, **fields})

    return write


@pytest.fixture
def client(keywheel_bin):
    """Starts examples/redis_shell.cpp, and returns a function that asks it a line."""
    started = []

    def start(store="store.json", database=0):
        command = [keywheel_bin.with_name("example_redis_shell"), store, str(database)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        assert process.stdout.readline() == "ready\n"

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        return ask

    yield start
    for process in started:
        process.communicate(timeout=30)
        assert process.returncode == 0


@pytest.fixture
def guard(keywheel, ring_of):
    def put_under_guard(servers):
        keywheel("publish", ring_of("old.json", servers), "store.json")
        keywheel("guard", "store.json")

    return put_under_guard


@pytest.fixture
def guarded(redis_fleet, guard, ring_of):
    """Three servers. store.json has the first two, and new.json all three."""
    servers = redis_fleet(3)
    guard(servers[:2])
    ring_of("new.json", servers)
    return servers
