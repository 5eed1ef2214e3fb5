"""The rights that docs/migrating.md gives the mover are enough, and missing ones are named."""

import re
from pathlib import Path

import pytest
from stopped_move import KEYS

RUNBOOK = Path(__file__).parents[2] / "docs" / "migrating.md"
LIBRARY = "#!lua name=tools\nredis.register_function('answer', function() return 42 end)"


@pytest.fixture
def two(redis_fleet, monkeypatch):
    """Servers on which the command has exactly the documented rights."""
    lines = RUNBOOK.read_text().splitlines()
    (line,) = (line for line in lines if line.startswith("ACL SETUSER mover"))
    servers = redis_fleet(2)
    for server in servers:
        server(*line.replace("PASSWORD", "secret").split())
        server("CONFIG", "SET", "requirepass", "other")
    servers[0]("FUNCTION", "LOAD", LIBRARY)
    monkeypatch.setenv("KEYWHEEL_SERVER_USER", "mover")
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "secret")
    return servers


def nothing_was_denied(servers):
    return all(server("ACL", "LOG") == [] for server in servers)


def test_a_move_needs_no_more(two, redis_move, keywheel):
    change = redis_move(two[:1], two).fill()
    two[0].pipeline([("SELECT", 3), ("SET", change.moving[0], bytes(3_000_000)), ("SELECT", 0)])
    assert not change.survey()["refused"]
    assert change.complete()["copied"] == len(change.moving) + 1
    assert change.is_done()
    assert two[1]("FCALL", "answer", 0) == 42
    keywheel("stats", "new.json", "--live")
    assert nothing_was_denied(two)


def test_going_back_online_needs_no_more(two, online_move, tap, keywheel):
    target = tap(two[1])
    change = online_move(two[:1], two).fill()
    change.kill_at(target, two[1].keys)
    for words in (("status", "--live"), ("migrate", "--revert"), ("guard", "--off")):
        keywheel(words[0], "store.json", words[1])
    assert (two[0].keys(), two[1].keys()) == (set(KEYS), set())
    assert nothing_was_denied(two)


def test_a_cache_that_is_written_to_needs_no_more(two, move, keywheel):
    change = move(two[:1], two).fill()
    keywheel("set", "new.json", "--data", "cache")
    change.run()
    change.run("--abandon")
    change.run()
    two[0]("SET", change.moving[0], "late")
    change.run("--finish")
    assert two[1].keys() == set(change.moving[1:])
    assert nothing_was_denied(two)


def test_all_that_is_missing_is_listed_with_the_line_that_grants_it(two, redis_move):
    change = redis_move(two[:1], two).fill()
    missing = {two[0]: ["scan", "dump", "function|list"], two[1]: ["unlink", "restore"]}
    for server, names in missing.items():
        server("ACL", "SETUSER", "mover", *(f"-{name}" for name in names))
    message = change.error()
    assert not two[1].keys()
    for server, names in missing.items():
        pattern = rf"{server.address}: the login may not run (.*) on every key.*(ACL SETUSER .*)"
        listed, line = re.search(pattern, message).groups()
        assert sorted(listed.split(", ")) == sorted(names)
        server(*line.split())
    change.complete()
    assert change.is_done()


def test_a_dry_run_predicts_a_missing_right(two, redis_move):
    change = redis_move(two[:1], two).fill()
    two[1]("ACL", "SETUSER", "mover", "-restore")
    survey = change.survey()
    assert survey["refused"]
    assert "may not run restore" in "\n".join(survey["notes"])
