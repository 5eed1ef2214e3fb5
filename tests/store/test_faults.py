"""A real etcd, and what can go wrong with it."""

import json
import signal
import socket
import ssl
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from certificates import make_certificates
from etcd import eventually
from relay import Relay
from servers import HOST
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


@pytest.mark.parametrize("compact", [False, True])
def test_a_publish_between_the_read_and_the_watch_is_seen(etcd, grow, watch, key, compact):
    grow(etcd.url(key))
    slipped = []

    def slip_in(request):
        if b"/v3/watch" in request and not slipped:
            line = grow(etcd.url(key))
            if compact:
                etcd.compact()
            slipped.append(line)

    with Relay(etcd.ports[0], slip_in) as relay:
        watcher = watch(etcd.url(key, [relay.port]))
        line_with(watcher.stdout, eventually(lambda: slipped)[0])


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


def test_status_shows_who_is_behind(keywheel, etcd, grow, watch, key):
    url = etcd.url(key)
    grow(url)
    prompt, paused = watch(url, "--name", "prompt"), watch(url, "--name", "paused")
    keywheel("status", url, "--wait", "30", "--clients", "2")
    paused.send_signal(signal.SIGSTOP)
    line_with(prompt.stdout, grow(url))
    report = keywheel.json("status", url, "--wait", "1", status=3)
    on_newest = {
        client["name"]: client["version"] == report["version"] for client in report["clients"]
    }
    assert (report["agreed"], on_newest) == (False, {"paused": False, "prompt": True})

    paused.kill()
    paused.communicate()
    report = keywheel.json("status", url, "--wait", "30")
    assert [client["name"] for client in report["clients"]] == ["prompt"]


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


def test_dead_endpoints_are_passed_over_or_named(keywheel, etcd, servers, ring, key, monkeypatch):
    monkeypatch.setenv("KEYWHEEL_ETCD_TIMEOUT", "3")
    with socket.create_server((HOST, 0)) as silent:
        dead = [servers.free_port(), silent.getsockname()[1]]
        keywheel("publish", ring, etcd.url(key, [*dead, etcd.ports[0]]))
        message = keywheel.error("pull", etcd.url(key, dead))
    assert "within 3 s" in message
    assert f"{dead[0]}: could not connect" in message


def test_a_ring_past_the_size_limit_is_refused(keywheel, etcd, write_ring, key):
    for count in (1700, 2500):
        large = write_ring(
            "large.json", [f"{i}{'x' * 1000}" for i in range(count)], scheme="modulo"
        )
        assert "too large for etcd" in keywheel.error("publish", large, etcd.url(key), "--json")
    assert not etcd.keys(key)


def test_passwords_and_expired_tokens(keywheel, start_etcd, grow, watch, key, monkeypatch):
    private, public = Path("jwt.key").resolve(), Path("jwt.pub").resolve()
    subprocess.run(["openssl", "genrsa", "-traditional", "-out", private], check=True)
    subprocess.run(["openssl", "rsa", "-in", private, "-pubout", "-out", public], check=True)
    token = f"--auth-token=jwt,priv-key={private},pub-key={public},sign-method=RS256,ttl=1s"
    etcd = start_etcd(flags=[token, "--bcrypt-cost=4"])
    etcd.etcdctl("user", "add", "root:hunter2")
    etcd.etcdctl("auth", "enable")
    assert "KEYWHEEL_ETCD_USER" in keywheel.error("pull", etcd.url(key))
    monkeypatch.setenv("KEYWHEEL_ETCD_USER", "root")
    monkeypatch.setenv("KEYWHEEL_ETCD_PASSWORD_FILE", "password")
    Path("password").write_text("hunter3\n")
    message = keywheel.error("pull", etcd.url(key))
    assert "password" in message
    assert "hunter" not in message

    Path("password").write_bytes(b"\xef\xbb\xbfhunter2\r\n")
    first = grow(etcd.url(key))
    logins = []
    with Relay(etcd.ports[0], lambda request: logins.append(b"/authenticate" in request)) as relay:
        watcher = watch(etcd.url(key, [relay.port]))
        line_with(watcher.stdout, first)
        relay.cut()
        time.sleep(2.1)
        before = sum(logins)
        newest = grow(etcd.url(key))
        relay.refusing = False
        line_with(watcher.stdout, newest)
        assert sum(logins) > before


def test_tls_is_verified_both_ways(keywheel, start_etcd, ring, key, tmp_path, monkeypatch):
    files, others = make_certificates(tmp_path), make_certificates(tmp_path, "other")
    context = ssl.create_default_context(cafile=files.ca)
    context.load_cert_chain(files.cert, files.key)
    flags = [
        f"--cert-file={files.cert}",
        f"--key-file={files.key}",
        f"--trusted-ca-file={files.ca}",
    ]
    url = start_etcd(flags=[*flags, "--client-cert-auth"], tls=context).url(key)
    assert "could not be verified" in keywheel.error("pull", url)
    monkeypatch.setenv("KEYWHEEL_ETCD_CA", others.ca)
    assert "could not be verified" in keywheel.error("pull", url)
    monkeypatch.setenv("KEYWHEEL_ETCD_CA", files.ca)
    keywheel.error("pull", url)
    monkeypatch.setenv("KEYWHEEL_ETCD_CERT", files.cert)
    monkeypatch.setenv("KEYWHEEL_ETCD_KEY", files.key)
    keywheel("publish", ring, url)
    assert len(json.loads(keywheel("pull", url))["nodes"]) == 3
