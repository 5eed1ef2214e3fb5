"""Following a ring on etcd, and the list of the clients that do."""

import signal
import threading
import time
from pathlib import Path

import pytest
from etcd import eventually
from etcd_proxy import once
from stores import document, environment


@pytest.mark.parametrize("compact", [False, True])
def test_a_publish_between_the_read_and_the_watch(etcd, key, watch, proxy, compact):
    slipped = []

    def slip(request):
        slipped.append(etcd.put(key, document("a", "b")))
        if compact:
            etcd.compact()
        request.forward()

    etcd.put(key, document("a"))
    relay = proxy(etcd, once(lambda request: request.is_watch, slip))
    watcher = watch(etcd.url(key, [relay.port]))
    watcher.reaches(eventually(lambda: slipped)[0])
    # It did not need the check of the version that follows ten seconds of silence.
    assert not any(b'"keys_only":true' in request.body for request in relay.seen)
    assert not watcher.problems()


def test_a_watch_that_goes_silent_is_replaced(etcd, key, watch, proxy):
    silent, over = threading.Event(), threading.Event()

    def stall(request):
        request.answer(200, b'{"result":{"created":true}}\n')
        silent.set()
        over.wait(60)

    etcd.put(key, document("a"))
    port = proxy(etcd, once(lambda request: request.is_watch, stall)).port
    watcher = watch(etcd.url(key, [port]), env=environment(timeout=3))
    assert silent.wait(30)
    watcher.reaches(etcd.put(key, document("a", "b")))
    over.set()


def test_a_deleted_key_is_reported(etcd, key, watch):
    first = etcd.put(key, document("a"))
    watcher = watch(etcd.url(key))
    watcher.reaches(first)
    etcd.delete(key)
    watcher.complains("deleted")
    watcher.reaches(etcd.put(key, document("b")))


def test_an_idle_watcher_uses_no_cpu(etcd, key, watch):
    first = etcd.put(key, document("a"))
    watcher = watch(etcd.url(key))
    watcher.reaches(first)

    def ticks():
        return sum(map(int, Path(f"/proc/{watcher.process.pid}/stat").read_text().split()[13:15]))

    def ticks_in_a_second():
        before = ticks()
        time.sleep(1)
        return ticks() - before

    eventually(lambda: etcd.keys(f"{key}/clients/"))
    # One second may hold the end of its start, or a renewal of its lease.
    assert any(ticks_in_a_second() <= 2 for _ in range(5))


def test_starting_from_the_cache_while_etcd_is_down(start_etcd, key, watch):
    cluster = start_etcd(size=1)
    first = cluster.put(key, document("a"))
    watcher = watch(cluster.url(key), "--cache", "cache")
    watcher.reaches(first)
    eventually(lambda: cluster.keys(f"{key}/clients/"))
    # A frozen server must not hold up the exit.
    cluster.running[0].process.send_signal(signal.SIGSTOP)
    watcher.stop()
    cluster.kill(0)

    watcher = watch(cluster.url(key), "--cache", "cache")
    watcher.reaches(first)
    watcher.complains("cannot reach etcd")
    cluster.start(0)
    watcher.reaches(cluster.put(key, document("a", "b")))


# The list of clients


def clients(keywheel, url):
    return keywheel.json("status", url)["clients"]


def test_status_lists_clients_while_they_live(keywheel, etcd, key, watch):
    # With one endpoint, the second that a client spends on leaving is not divided.
    url = etcd.url(key, etcd.ports[:1])
    etcd.put(key, document("a"))
    stopped, killed, _ = (watch(url, "--name", name) for name in ("twin", "twin", "stays"))
    keywheel("status", url, "--wait", "20", "--clients", "3")
    version = etcd.put(key, document("a", "b"))
    status = keywheel.json("status", url, "--wait", "20", "--clients", "3")
    assert status["clients"] == [
        {"name": name, "version": version, "fingerprint": status["fingerprint"]}
        for name in ("stays", "twin", "twin")
    ]
    staying = etcd.keys(f"{key}/clients/stays/")

    stopped.stop()
    # Sooner than its lease, of which at least seven seconds were left, could run out.
    eventually(lambda: len(etcd.keys(f"{key}/clients/")) == 2, timeout=6)
    assert len(clients(keywheel, url)) == 2
    killed.kill()
    eventually(lambda: not etcd.keys(f"{key}/clients/twin/"))
    time.sleep(1)
    assert etcd.keys(f"{key}/clients/") == staying
    keywheel.run("status", url, "--wait", "0.2", "--clients", "2", status=3)


def test_a_client_comes_back_after_losing_its_lease(keywheel, etcd, key, watch):
    version = etcd.put(key, document("a"))
    watch(etcd.url(key))
    (lease,) = eventually(lambda: etcd.keys(f"{key}/clients/")).values()
    etcd.call("lease/revoke", ID=lease)
    assert eventually(lambda: clients(keywheel, etcd.url(key)))[0]["version"] == version
