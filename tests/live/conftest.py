"""Fixtures for comparing keywheel's answers with those of the real tools."""

import random
import string

import pytest


@pytest.fixture
def rng(request):
    """Random numbers that depend only on the test's name."""
    return random.Random(request.node.name)


@pytest.fixture
def keys(rng):
    """Keys of each length up to 70 characters, some of them not ASCII, some with braces."""
    plain = string.ascii_letters + string.digits + ":_-./"
    alphabets = [plain, plain + "{}" * 4, plain + "éßÿЖק中文😀" * 2]
    return [
        "".join(rng.choices(alphabet, k=length))
        for length in range(1, 71)
        for alphabet in alphabets * 2
    ]


@pytest.fixture
def imported(keywheel, tmp_path):
    """Turns a tool's config file into a ring file, and returns its path."""

    def run(config, *options):
        ring = tmp_path / "imported.json"
        ring.write_text(keywheel("import", config, *options))
        return ring

    return run


@pytest.fixture
def owners(keywheel):
    """The name of each key's owner, from `keywheel locate`."""

    def locate(ring, keys):
        lines = keywheel("locate", ring, stdin="".join(f"{key}\n" for key in keys).encode())
        return [line.split("\t")[1] for line in lines.splitlines()]

    return locate
