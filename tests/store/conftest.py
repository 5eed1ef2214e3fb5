"""Keys and proxies for the tests of stores."""

import contextlib
import uuid

import pytest
from etcd_proxy import Proxy, Request


@pytest.fixture(autouse=True)
def long_timeout(monkeypatch):
    """No call times out because the machine is busy. A test of timeouts sets its own."""
    monkeypatch.setenv("KEYWHEEL_ETCD_TIMEOUT", "60")


@pytest.fixture
def key():
    return f"/{uuid.uuid4().hex}/ring"


@pytest.fixture
def proxy():
    with contextlib.ExitStack() as cleanup:

        def start(cluster, intercept=Request.forward):
            started = Proxy(cluster.ports[0], intercept)
            cleanup.callback(started.close)
            return started

        yield start
