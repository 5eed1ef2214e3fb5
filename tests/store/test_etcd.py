"""The etcd store in detail: its keys, requests, leases and secrets. Outages are in test_faults."""

import contextlib
import json
import os
import signal
import socket
import ssl
import subprocess
import threading
import time
import uuid
from pathlib import Path

import pytest
from etcd import eventually
from etcd_proxy import Proxy, Request
from servers import HOST

PASSWORD = "correct-horse-battery"


def document(*names):
    nodes = [{"name": name} for name in names]
    return json.dumps({"keywheel": 1, "options": {"slots": 4096}, "nodes": nodes}).encode()


def environment(**settings):
    return {
        **os.environ,
        **{f"KEYWHEEL_ETCD_{name.upper()}": str(v) for name, v in settings.items()},
    }


def versions(keywheel, url):
    return [entry["version"] for entry in keywheel.json("history", url)["versions"]]


def clients(keywheel, url):
    return keywheel.json("status", url)["clients"]


def node_names(keywheel, url, **options):
    return [node["name"] for node in json.loads(keywheel("pull", url, **options))["nodes"]]


@contextlib.contextmanager
def within(seconds):
    start = time.monotonic()
    yield
    assert time.monotonic() - start < seconds


class Watcher:
    """A running `keywheel watch`."""

    def __init__(self, keywheel, args, env):
        name = uuid.uuid4().hex
        self._out, self._err = Path(f"{name}.out").resolve(), Path(f"{name}.err").resolve()
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = keywheel.start(
                "watch", *args, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env
            )

    def versions(self):
        return [int(line.split()[1]) for line in self._out.read_text().split("\n")[:-1]]

    def problems(self):
        return self._err.read_text()

    def reaches(self, version, timeout=30):
        eventually(lambda: version in self.versions() or self.process.poll() is not None, timeout)
        assert version in self.versions(), self.problems()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(3) == 0


@pytest.fixture
def key():
    return f"/{uuid.uuid4().hex}/ring"


@pytest.fixture
def watch(keywheel):
    started = []

    def start(*args, **settings):
        started.append(Watcher(keywheel, args, environment(**settings)))
        return started[-1]

    yield start
    for watcher in started:
        watcher.process.kill()
        watcher.process.wait()


@pytest.fixture
def proxy():
    with contextlib.ExitStack() as cleanup:

        def start(cluster, intercept=Request.forward):
            started = Proxy(cluster.ports[0], intercept)
            cleanup.callback(started.close)
            return started

        yield start


@pytest.fixture
def silent_port():
    """Accepts connections, and never answers."""
    with socket.create_server((HOST, 0)) as listener:
        yield listener.getsockname()[1]


def once(matches, action):
    """An interceptor that gives the first matching request to `action`, and forwards the rest."""
    pending = [action]
    return lambda request: (pending.pop() if pending and matches(request) else Request.forward)(
        request
    )


# Reading and publishing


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
    port = proxy(
        etcd, lambda request: request.apply() if request.is_swap else request.forward()
    ).port
    with within(5):
        message = keywheel.error(
            "publish", ring, etcd.url(key, [port]), "--json", env=environment(timeout=1)
        )
    assert "may or may not" in message


# Endpoints


def test_dead_and_silent_endpoints_are_passed_over(keywheel, etcd, key, ring, servers, silent_port):
    url = etcd.url(key, [servers.free_port(), silent_port, *etcd.ports])
    # A publish makes four requests. Were each to try the silent one, that would take 4 s.
    with within(3):
        keywheel("publish", ring, url, env=environment(timeout=5))
    assert node_names(keywheel, etcd.url(key)) == ["a", "b", "c"]


def test_no_endpoint_answers(keywheel, servers, silent_port):
    dead, silent = f"{HOST}:{servers.free_port()}", f"{HOST}:{silent_port}"
    with within(3):
        assert f"{dead}: could not connect" in keywheel.error("pull", f"etcd://{dead}/k")
    with within(3):
        message = keywheel.error("pull", f"etcd://{silent},{dead}/k", env=environment(timeout=1))
    assert "within 1 s" in message
    assert f"{silent}: no answer" in message


def test_proxies_and_redirects_are_not_followed(keywheel, etcd, key, proxy):
    etcd.put(key, document("a"))
    elsewhere = proxy(etcd)
    target = f"http://{HOST}:{elsewhere.port}"
    env = {**os.environ, "http_proxy": target, "ALL_PROXY": target, "no_proxy": "", "NO_PROXY": ""}
    assert node_names(keywheel, etcd.url(key), env=env) == ["a"]
    port = proxy(etcd, lambda request: request.answer(307, Location=target + request.path)).port
    assert "HTTP 307" in keywheel.error("pull", etcd.url(key, [port]))
    assert not elsewhere.seen


@pytest.mark.parametrize("body", [b"", b"<html>", b"{}", b"[" * 100_000], ids=len)
def test_a_reply_that_is_not_etcds(keywheel, etcd, key, proxy, body):
    port = proxy(etcd, lambda request: request.answer(200, body)).port
    assert "JSON gateway" in keywheel.error("pull", etcd.url(key, [port]))


def test_an_endless_reply_is_cut_off(keywheel, etcd, key, proxy):
    def flood(request):
        request.answer(200)
        while True:
            request.wfile.write(b" " * 2**20)

    url = etcd.url(key, [proxy(etcd, flood).port])
    assert "larger than 64 MiB" in keywheel.error("pull", url, env=environment(timeout=2))


# Watching


@pytest.mark.parametrize("compact", [False, True])
def test_a_publish_between_the_read_and_the_watch(etcd, key, watch, proxy, compact):
    slipped = []

    def slip(request):
        slipped.append(etcd.put(key, document("a", "b")))
        if compact:
            etcd.compact()
        request.forward()

    etcd.put(key, document("a"))
    watcher = watch(etcd.url(key, [proxy(etcd, once(lambda request: request.is_watch, slip)).port]))
    # Sooner than the read that follows ten seconds of silence.
    watcher.reaches(eventually(lambda: slipped)[0], timeout=5)
    assert not watcher.problems()


def test_a_watch_that_goes_silent_is_replaced(etcd, key, watch, proxy):
    silent, over = threading.Event(), threading.Event()

    def stall(request):
        request.answer(200, b'{"result":{"created":true}}\n')
        silent.set()
        over.wait(30)

    etcd.put(key, document("a"))
    port = proxy(etcd, once(lambda request: request.is_watch, stall)).port
    watcher = watch(etcd.url(key, [port]), timeout=1)
    assert silent.wait(30)
    watcher.reaches(etcd.put(key, document("a", "b")), timeout=5)
    over.set()


def test_a_deleted_key_is_reported(etcd, key, watch):
    first = etcd.put(key, document("a"))
    watcher = watch(etcd.url(key))
    watcher.reaches(first)
    etcd.delete(key)
    eventually(lambda: "deleted" in watcher.problems())
    watcher.reaches(etcd.put(key, document("b")))


def test_an_idle_watcher_uses_no_cpu(etcd, key, watch):
    first = etcd.put(key, document("a"))
    watcher = watch(etcd.url(key))
    watcher.reaches(first)

    def ticks():
        return sum(map(int, Path(f"/proc/{watcher.process.pid}/stat").read_text().split()[13:15]))

    eventually(lambda: etcd.keys(f"{key}/clients/"))
    before = ticks()
    time.sleep(1)
    assert ticks() - before <= 2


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
    eventually(lambda: "cannot reach etcd" in watcher.problems())
    cluster.start(0)
    watcher.reaches(cluster.put(key, document("a", "b")))


# The list of clients


def test_status_lists_clients_while_they_live(keywheel, etcd, key, watch):
    url = etcd.url(key)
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
    assert len(clients(keywheel, url)) == 2
    killed.process.kill()
    eventually(lambda: not etcd.keys(f"{key}/clients/twin/"), timeout=20)
    time.sleep(1)
    assert etcd.keys(f"{key}/clients/") == staying
    keywheel.run("status", url, "--wait", "0.2", "--clients", "2", status=3)


def test_a_client_comes_back_after_losing_its_lease(keywheel, etcd, key, watch):
    version = etcd.put(key, document("a"))
    watch(etcd.url(key))
    (lease,) = eventually(lambda: etcd.keys(f"{key}/clients/")).values()
    etcd.call("lease/revoke", ID=lease)
    assert eventually(lambda: clients(keywheel, etcd.url(key)), timeout=8)[0]["version"] == version


# Passwords and certificates


def test_passwords_tokens_and_permissions(keywheel, start_etcd, key, ring, watch, proxy):
    cluster = start_etcd(size=1, flags=["--bcrypt-cost=4", "--auth-token-ttl=1"])
    url = cluster.url(key)
    login = {"user": "app", "password": PASSWORD}
    # Clients can be given their passwords before the cluster asks for them.
    first = keywheel.json("publish", ring, url, env=environment(**login))["version"]
    for command in (
        f"user add root:{PASSWORD}",
        "user grant-role root root",
        f"user add app:{PASSWORD}",
        "role add app",
        f"role grant-permission app readwrite {key}",
        f"role grant-permission app --prefix readwrite {key}/",
        "user grant-role app app",
        "auth enable",
    ):
        cluster.etcdctl(*command.split())

    with within(5):
        message = keywheel.error("pull", url, env=environment(user="app", password="wrong-secret"))
    assert 'refused the user "app"' in message
    assert "wrong-secret" not in message
    assert "KEYWHEEL_ETCD_USER" in keywheel.error("pull", url)
    assert "permission denied" in keywheel.error(
        "pull", cluster.url("/other"), env=environment(**login)
    )

    # The first watch is held until its token has expired. Other requests would keep that alive.
    def hold(request):
        time.sleep(2.5)
        request.forward()

    relay = proxy(cluster, once(lambda request: request.is_watch, hold))
    Path("password").write_text(PASSWORD + "\n")
    watcher = watch(cluster.url(key, [relay.port]), user="app", password_file="password")
    watcher.reaches(first)
    eventually(lambda: sum(request.is_watch for request in relay.seen) > 1, timeout=8)
    assert sum(request.path == "/v3/auth/authenticate" for request in relay.seen) > 1
    keywheel("add", url, "d", env=environment(**login))
    status = keywheel.json("status", url, "--wait", "8", env=environment(**login))
    assert status["version"] > first
    watcher.reaches(status["version"])
    assert not watcher.problems()


def test_a_server_that_quotes_secrets_is_not_repeated(keywheel, etcd, key, proxy):
    env = environment(user="app", password=PASSWORD)
    port = proxy(etcd, lambda request: request.answer(400, b"bad request " + request.body)).port
    assert PASSWORD not in keywheel.error("pull", etcd.url(key, [port]), env=env)

    def quote_token(request):
        if token := request.headers["Authorization"]:
            request.answer(400, f"cannot use {token}".encode())
        else:
            request.answer(200, b'{"token":"secret-token.1"}')

    message = keywheel.error("pull", etcd.url(key, [proxy(etcd, quote_token).port]), env=env)
    assert "cannot use" in message
    assert "secret-token" not in message


def certificate(name, signer=None):
    """Writes NAME.crt and NAME.key, and returns their paths. With no signer, it is an authority."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
        f"-subj /CN={name} -keyout {name}.key -out {name}.crt"
    )
    if signer:
        command += (
            f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
            f" -addext subjectAltName=IP:{HOST}"
        )
    subprocess.run(command.split(), check=True, capture_output=True)
    return Path(f"{name}.crt").resolve(), Path(f"{name}.key").resolve()


def test_tls_with_client_certificates(keywheel, start_etcd, key, ring, watch):
    ca, _ = certificate("ca")
    other_ca, _ = certificate("other")
    server = certificate("server", signer="ca")
    client = certificate("client", signer="ca")
    stranger = certificate("stranger", signer="other")
    context = ssl.create_default_context(cafile=ca)
    context.load_cert_chain(*client)
    flags = [f"--cert-file={server[0]}", f"--key-file={server[1]}", f"--trusted-ca-file={ca}"]
    url = start_etcd(size=1, tls=context, flags=[*flags, "--client-cert-auth"]).url(key)

    good = {"ca": ca, "cert": client[0], "key": client[1]}
    version = keywheel.json("publish", ring, url, env=environment(**good))["version"]
    watcher = watch(url, **good)
    watcher.reaches(version)
    keywheel("add", url, "d", env=environment(**good))
    eventually(lambda: len(watcher.versions()) == 2, timeout=5)

    for where, settings, words in (
        (url, {"cert": client[0], "key": client[1]}, "could not be verified"),
        (url, {**good, "ca": other_ca}, "could not be verified"),
        (url.replace(HOST, "localhost"), good, "could not be verified"),
        (url, {"ca": ca}, "client certificate"),
        (url, {"ca": ca, "cert": stranger[0], "key": stranger[1]}, "client certificate"),
        (url, {**good, "key": stranger[1]}, "cannot be used"),
    ):
        with within(5):
            assert words in keywheel.error("pull", where, env=environment(timeout=3, **settings))
