"""The etcd store's keys, its limits, and publishes whose replies are lost."""

import json

import pytest
from etcd import with_enough_time
from etcd_proxy import once
from servers import HOST
from stores import document, environment, node_names, versions


def test_the_key_holds_the_ring_file_for_etcdctl(keywheel, etcd, key, ring):
    version = keywheel.json("publish", ring, etcd.url(key))["version"]
    assert etcd.etcdctl("get", key, "--print-value-only") == (
        keywheel("pull", etcd.url(key)).encode() + b"\n"
    )
    assert json.loads(etcd.etcdctl("get", key, "-w", "json"))["kvs"][0]["mod_revision"] == version
    etcd.etcdctl("put", key, document("x", "y"))
    assert node_names(keywheel, etcd.url(key)) == ["x", "y"]


def test_history_survives_compaction_and_edits_by_hand(keywheel, etcd, key, ring):
    url = etcd.url(key)
    first = keywheel.json("publish", ring, url)["version"]
    by_hand = etcd.put(key, document("x", "y"))
    keywheel("add", url, "z")
    etcd.compact()
    assert versions(keywheel, url)[1:] == [by_hand, first]
    assert keywheel("locate", f"{url}@{first}", "k") == keywheel("locate", ring, "k")


def test_old_copies_and_receipts_are_pruned(keywheel, etcd, key, ring):
    url = etcd.url(key)
    keywheel("publish", ring, url)
    old = [etcd.put(key, document("a", "b", "c")) for _ in range(105)]
    for version in old:
        etcd.put(f"{key}/history/{version:020}", document("a", "b", "c"))
    keywheel("add", url, "d")
    assert versions(keywheel, url)[1:] == old[::-1][:99]
    assert len(etcd.keys(f"{key}/history/")) == 100
    assert len(etcd.keys(f"{key}/receipts/")) == 1


def test_a_publish_that_is_overtaken_fails(keywheel, etcd, key, ring, proxy):
    def overtake(request):
        etcd.put(key, document("theirs"))
        request.forward()

    etcd.put(key, document("a", "b"))
    port = proxy(etcd, once(lambda request: request.is_swap, overtake)).port
    assert b"someone else" in keywheel.run("publish", ring, etcd.url(key, [port]), status=1).stderr
    assert node_names(keywheel, etcd.url(key)) == ["theirs"]


def test_size_limit(keywheel, etcd, key, write_ring):
    def publish(count, **options):
        ring = write_ring("big.json", [f"{i:0200}" for i in range(count)], scheme="jump")
        return keywheel.run("publish", ring, etcd.url(key), "--force", **options)

    publish(6000)
    publish(6001)
    assert len(keywheel("pull", etcd.url(key))) > 1_200_000
    # etcd refuses the first, and the gRPC layer in front of it the second.
    for count in (8000, 12000):
        assert b"too large for etcd" in publish(count, status=1).stderr
    assert len(versions(keywheel, etcd.url(key))) == 2


@pytest.mark.parametrize(
    "url", ["etcd://", "etcd:///k", f"etcd://{HOST}/k", f"etcd://{HOST}:0/k", f"etcd://{HOST}:1"]
)
def test_a_bad_url_is_explained(keywheel, url):
    assert "etcd://host:port" in keywheel.error("pull", url)


def test_a_full_etcd_says_so_and_keeps_its_ring(keywheel, start_etcd, key, ring, write_ring):
    cluster = start_etcd(size=1, flags=["--quota-backend-bytes=1000000"])
    url = cluster.url(key)
    first = keywheel.json("publish", ring, url)["version"]
    big = write_ring("big.json", [f"{i:0200}" for i in range(6000)], scheme="jump")
    assert "etcd is full" in keywheel.error("publish", big, url, "--force", "--json")
    # Its alarm is now raised, and it takes no write of any size.
    assert "etcd is full" in keywheel.error("add", url, "d")
    assert versions(keywheel, url) == [first]
    cluster.etcdctl("alarm", "disarm")
    keywheel("add", url, "d")
    assert node_names(keywheel, url) == ["a", "b", "c", "d"]


# Lost replies


def publish_through(keywheel, etcd, key, ring, proxy, action, status=0):
    """Publishes over a first version, giving the first try at the swap to `action`."""
    etcd.put(key, document("a", "b"))
    port = proxy(etcd, once(lambda request: request.is_swap, action)).port
    return keywheel.run("publish", ring, etcd.url(key, [port]), "--json", status=status)


def test_the_same_text_from_someone_else_is_a_conflict(keywheel, etcd, key, ring, proxy):
    def rival(request):
        keywheel("publish", ring, etcd.url(key))

    result = publish_through(keywheel, etcd, key, ring, proxy, rival, status=1)
    assert b"someone else" in result.stderr


def test_a_lost_request_that_arrives_late_does_nothing(keywheel, etcd, key, ring, proxy):
    held = []
    publish_through(keywheel, etcd, key, ring, proxy, held.append)
    before = versions(keywheel, etcd.url(key))
    assert "succeeded" not in json.loads(held[0].apply())
    assert versions(keywheel, etcd.url(key)) == before
    assert len(before) == 2


def test_an_unsettled_publish_says_so(keywheel, etcd, key, ring, proxy):
    def attempt(seconds):
        lossy = proxy(
            etcd, lambda request: (request.apply if request.is_swap else request.forward)()
        )
        url = etcd.url(key, [lossy.port])
        message = keywheel.error("publish", ring, url, "--json", env=environment(timeout=seconds))
        return any(request.is_swap for request in lossy.seen) and message

    assert "may or may not" in with_enough_time(attempt, 1)


# A cluster that is restored from a snapshot gives out its revisions again.


def test_another_ring_with_the_same_version_is_a_conflict(keywheel, start_etcd, key, ring, proxy):
    lost, restored = start_etcd(size=1), start_etcd(size=1)
    assert lost.put(key, document("a", "b")) == restored.put(key, document("theirs"))

    def restore(request):
        request.server.target = restored.ports[0]
        request.forward()

    # The first request of the publish itself reads the key and lists its history.
    port = proxy(lost, once(lambda it: it.body.count(b'"request_range"') == 2, restore)).port
    assert "someone else" in keywheel.error("publish", ring, lost.url(key, [port]), "--json")
    assert node_names(keywheel, restored.url(key)) == ["theirs"]
