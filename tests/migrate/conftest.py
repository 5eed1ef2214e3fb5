"""Fleets and moves for the tests with the writers stopped."""

import contextlib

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
