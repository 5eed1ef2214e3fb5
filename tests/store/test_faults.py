"""Lost leaders, quorums, links and replies, on a real etcd."""

import uuid
from pathlib import Path

import pytest
from etcd import eventually
from relay import Relay
from stores import environment


@pytest.fixture
def grow(keywheel, ring):
    """Publishes a ring with one more node, and returns its version."""

    def publish(url):
        keywheel("add", ring, uuid.uuid4().hex)
        return keywheel.json("publish", ring, url)["version"]

    return publish


def test_a_watcher_outlives_the_leader_and_the_quorum(keywheel, start_etcd, grow, watch, key):
    etcd = start_etcd()
    leader = etcd.leader()
    url = etcd.url(key, etcd.ports[leader:] + etcd.ports[:leader])
    first = grow(url)
    watcher = watch(url, "--cache", "cache", env=environment(timeout=6))
    watcher.reaches(first)
    etcd.kill(leader)
    newest = grow(url)
    watcher.reaches(newest)

    second = min(etcd.running)
    etcd.kill(second)
    watcher.complains("cannot reach etcd")
    assert "cannot reach etcd" in keywheel.error("pull", url, env=environment(timeout=1))
    cached = watch(url, "--cache", "cache", env=environment(timeout=3))
    cached.reaches(newest)
    etcd.start(second)
    newest = grow(url)
    for process in (watcher, cached):
        process.reaches(newest)
    assert keywheel.json("status", url, "--wait", "30", "--clients", "2")["agreed"]


def test_a_watcher_catches_up_after_a_compaction(keywheel, etcd, grow, watch, key):
    first = grow(etcd.url(key))
    with Relay(etcd.ports[0]) as relay:
        watcher = watch(etcd.url(key, [relay.port]))
        watcher.reaches(first)
        relay.cut()
        grow(etcd.url(key))
        newest = grow(etcd.url(key))
        etcd.compact()
        relay.refusing = False
        watcher.reaches(newest)
    assert len(keywheel.json("history", etcd.url(key))["versions"]) == 3


def test_a_follower_never_goes_back(start_etcd, etcd, grow, watch, key):
    for _ in range(5):
        etcd.put(key + "-filler", b"")
    newest = grow(etcd.url(key))
    first = watch(etcd.url(key), "--cache", "cache")
    first.reaches(newest)
    eventually(Path("cache").exists)

    rebuilt = start_etcd(size=1)
    grow(rebuilt.url(key))
    second = watch(rebuilt.url(key, [*rebuilt.ports, etcd.ports[0]]), "--cache", "cache")
    second.reaches(newest)
    second.complains("this client has had")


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
