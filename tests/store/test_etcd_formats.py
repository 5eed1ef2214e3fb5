"""A newer format of ring file waits for the clients that cannot read it."""

import json

from etcd import eventually
from stores import document, versions


def list_old_client(etcd, key, name):
    """Writes the entry of a client that reads only format 1, and returns its key."""
    entry = f"{key}/clients/{name}/0123"
    etcd.put(entry, json.dumps({"name": name, "version": 1, "fingerprint": "0" * 16}))
    return entry


def test_the_first_ring_in_format_2_waits_for_old_clients(keywheel, etcd, key, ring, watch):
    url = etcd.url(key)
    keywheel("publish", ring, url)
    watcher = watch(url, "--name", "new-1")
    eventually(lambda: keywheel.json("status", url)["clients"])
    entries = [list_old_client(etcd, key, name) for name in ("old-1", "old-2")]
    keywheel("add", url, "d")
    before = versions(keywheel, url)

    keywheel("set", ring, "--databases", "0")
    for words in (
        ["set", url, "--data", "cache"],
        ["publish", ring, url, "--force", "--json"],
        ["init", url, "a", "--data", "cache", "--force"],
    ):
        for dry_run in ([], ["--dry-run"]):
            message = keywheel.error(*words, *dry_run)
            assert '"old-1", "old-2"; upgrade or stop them' in message
            assert "new-1" not in message
    assert versions(keywheel, url) == before

    for entry in entries:
        etcd.delete(entry)
    watcher.reaches(keywheel.json("publish", ring, url)["version"])
    list_old_client(etcd, key, "late")
    keywheel("add", url, "e")


def test_a_store_is_in_the_format_that_its_text_needs(keywheel, etcd, key):
    list_old_client(etcd, key, "old")
    words = ["set", etcd.url(key), "--data", "cache"]
    etcd.put(key, document("a"))
    keywheel.error(*words)
    # The old client has refused this already, so it is no reason to hold the next one back.
    etcd.put(key, document("a").replace(b'"nodes"', b'"data": "durable", "nodes"'))
    keywheel(*words)
