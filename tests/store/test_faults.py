"""Lost leaders, quorums, links and replies, on a real etcd. test_etcd.py has the finer cases."""

import uuid
from pathlib import Path

import pytest
from etcd import eventually
from relay import Relay
from watchers import line_with


@pytest.fixture(autouse=True)
def short_timeout(monkeypatch):
    monkeypatch.setenv("KEYWHEEL_ETCD_TIMEOUT", "6")


@pytest.fixture
def key():
    return f"/{uuid.uuid4()}"


@pytest.fixture
def grow(keywheel, ring):
    """Publishes a ring with one more node, and returns the start of a watcher's line for it."""

    def publish(url):
        keywheel("add", ring, uuid.uuid4().hex)
        return f"version {keywheel.json('publish', ring, url)['version']} "

    return publish


def test_a_watcher_outlives_the_leader_and_the_quorum(
    keywheel, start_etcd, grow, watch, key, monkeypatch
):
    etcd = start_etcd()
    leader = etcd.leader()
    url = etcd.url(key, etcd.ports[leader:] + etcd.ports[:leader])
    first = grow(url)
    watcher = watch(url, "--cache", "cache")
    line_with(watcher.stdout, first)
    etcd.kill(leader)
    newest = grow(url)
    line_with(watcher.stdout, newest)

    second = min(etcd.running)
    etcd.kill(second)
    line_with(watcher.stderr, "cannot reach etcd")
    with monkeypatch.context() as brief:
        brief.setenv("KEYWHEEL_ETCD_TIMEOUT", "1")
        assert "cannot reach etcd" in keywheel.error("pull", url)
        cached = watch(url, "--cache", "cache")
        line_with(cached.stdout, newest)
    etcd.start(second)
    newest = grow(url)
    for process in (watcher, cached):
        line_with(process.stdout, newest)
    assert keywheel.json("status", url, "--wait", "30", "--clients", "2")["agreed"]


def test_a_watcher_catches_up_after_a_compaction(keywheel, etcd, grow, watch, key):
    first = grow(etcd.url(key))
    with Relay(etcd.ports[0]) as relay:
        watcher = watch(etcd.url(key, [relay.port]))
        line_with(watcher.stdout, first)
        relay.cut()
        grow(etcd.url(key))
        newest = grow(etcd.url(key))
        etcd.compact()
        relay.refusing = False
        line_with(watcher.stdout, newest)
    assert len(keywheel.json("history", etcd.url(key))["versions"]) == 3


def test_a_follower_never_goes_back(start_etcd, etcd, grow, watch, key):
    for _ in range(5):
        etcd.put(key + "-filler", b"")
    newest = grow(etcd.url(key))
    first = watch(etcd.url(key), "--cache", "cache")
    line_with(first.stdout, newest)
    eventually(Path("cache").exists)

    rebuilt = start_etcd(size=1)
    grow(rebuilt.url(key))
    second = watch(rebuilt.url(key, [*rebuilt.ports, etcd.ports[0]]), "--cache", "cache")
    line_with(second.stdout, newest)
    line_with(second.stderr, "this client has had")


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_publish_whose_reply_is_lost_is_settled(keywheel, etcd, ring, key, overtaken):
    keywheel("publish", ring, etcd.url(key))
    keywheel("add", ring, "d")
    lost = []

    def lose_the_swap(request):
        if lost == [True] and overtaken:
            keywheel("add", etcd.url(key), "e")
        if lost or request.count(b'"target"') == 2:  # Only the swap has two conditions.
            lost.append(not lost)
        return lost == [True]

    with Relay(etcd.ports[0], lose_the_swap) as relay:
        published = keywheel.json("publish", ring, etcd.url(key, [relay.port]))
    assert len(lost) > 1
    versions = keywheel.json("history", etcd.url(key))["versions"]
    assert [version["nodes"] for version in versions] == [5, 4, 3][not overtaken :]
    assert versions[-2]["version"] == published["version"]
