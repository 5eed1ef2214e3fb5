"""Routers and clients, on real stores and servers."""

import contextlib
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy
import pytest
from certificates import make_certificates
from etcd import eventually
from memcached_servers import Memcached
from pymemcache.client.hash import HashClient
from servers import HOST

pytestmark = pytest.mark.unsanitized

KEYS = [f"user:{index}" for index in range(300)]


def test_a_router_routes_around_nodes_and_through_changes(kw):
    before, after = kw.Ring(["a", "b", "c"]), kw.Ring(["d", "c", "b", "a"])
    router = kw.Router(before)
    router.mark_down("a")
    expected = [next(it for it in before.replicas(key, 2) if it != "a") for key in KEYS]
    assert [router.locate(key) for key in KEYS] == router.locate_many(KEYS) == expected
    router.mark_up("a")
    router.update(after)
    assert router.locate_many(numpy.array(KEYS)).tolist() == after.locate_many(KEYS)
    moved = next(key for key in KEYS if after.locate(key) == "d")
    assert router.route(moved) == ("d", before.locate(moved))
    router.finish_change()
    assert router.route(moved) == ("d", None)
    with pytest.raises(KeyError):
        router.mark_down("e")


def test_a_routers_replicas_are_its_rings(kw):
    before, after = kw.Ring(["a", "b", "c"], replicas=2), kw.Ring(list("abcd"), replicas=3)
    router = kw.Router(before)
    router.mark_down("a")
    assert list(map(router.replicas, KEYS)) == list(map(before.replicas, KEYS))
    router.update(after)
    assert list(map(router.replicas, KEYS)) == list(map(after.replicas, KEYS))
    assert router.replicas("k", 2**70) == after.replicas("k", 4)


def test_a_routers_version_rises_though_an_unpublished_files_does_not(
    kw, keywheel, ring, write_ring
):
    with kw.Router.follow(ring) as router:
        write_ring("next.json", "ab").replace(ring)
        router.refresh()
        assert (router.version, keywheel.json("status", ring)["version"]) == (2, 1)


def test_a_router_follows_etcd(kw, etcd):
    key = "python/ring"
    etcd.put(key, kw.Ring(["a"]).to_json())
    assert kw.Ring.load(etcd.url(key)) == kw.Ring(["a"])
    with kw.Router.follow(etcd.url(key), client_name="python") as router:
        assert (router.locate("k"), router.problem) == ("a", None)
        etcd.put(key, kw.Ring(["b"]).to_json())
        eventually(lambda: router.locate("k") == "b")
        etcd.put(key, "{")
        eventually(lambda: isinstance(router.problem, kw.InvalidError))
        with pytest.raises(ValueError, match="follows a store"):
            router.update(kw.Ring(["c"]))
    assert router.ring == kw.Ring(["b"])
    with pytest.raises(ValueError, match="follows no store"):
        router.refresh()


@pytest.mark.parametrize("kind", ["file", "etcd"])
def test_load_takes_an_earlier_version(kw, keywheel, write_ring, request, kind):
    store = "store.json" if kind == "file" else request.getfixturevalue("etcd").url("python/past")
    rings = {}
    for names in ("abc", "abcd"):
        path = write_ring("next.json", names)
        rings[keywheel.json("publish", path, store, "--force")["version"]] = kw.Ring.load(path)
    assert len(rings) == 2
    assert {version: kw.Ring.load(f"{store}@{version}") for version in rings} == rings
    with pytest.raises(kw.NotFoundError, match="no version 999999"):
        kw.Ring.load(f"{store}@999999")


def test_a_process_exits_and_forks_with_routers_open(installed, ring):
    code = """
import keywheel, os, sys, threading, time, warnings
warnings.simplefilter("ignore", DeprecationWarning)
router = keywheel.Router.follow(sys.argv[1])
if os.fork() == 0:
    sys.exit(0 if router.locate("k") else 1)
print(os.wait()[1])
def work():
    while True:
        router.locate_many(range(2000))
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
"""
    assert installed.run(code, ring) == "0\n"


def test_redis_is_sharded_and_shared_between_threads(kw, redis_fleet, write_ring):
    fleet = {redis.address: redis for redis in redis_fleet(3)}
    path = write_ring("fleet.json", fleet, backend="redis")
    ring = kw.Ring.load(path)
    with kw.RedisClient(path, timeout=20) as client, ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda key: client.call("SET", key, key), KEYS)) == {b"OK"}
        for name, redis in fleet.items():
            assert redis.keys() == {key.encode() for key in KEYS if ring.locate(key) == name}
        counts = pool.map(lambda _: client.call("INCRBY", "count", 1), range(500))
        assert sorted(counts) == list(range(1, 501))
        assert client.call("MGET", KEYS[0], "absent") == [KEYS[0].encode(), None]
        failed, added = client.pipeline([("INCR", KEYS[0]), ("INCRBYFLOAT", "sum", 1.5)])
        assert (type(failed), added) == (kw.ServerError, b"1.5")
        with pytest.raises(kw.ServerError, match="WRONGTYPE"):
            client.call("LPOP", "count")
        with pytest.raises(ValueError, match=r"(?i)flushall"):
            client.call("FLUSHALL")
    with pytest.raises(ValueError, match="closed"):
        client.call("GET", "count")


def test_bundled_tls_trusts_the_systems_authorities(
    kw, installed, servers, write_ring, tmp_path, monkeypatch
):
    files, port = make_certificates(tmp_path), servers.free_port()
    servers.start(
        "redis-server",
        "--bind",
        HOST,
        "--port",
        0,
        "--tls-port",
        port,
        "--save",
        "",
        "--tls-cert-file",
        files.cert,
        "--tls-key-file",
        files.key,
        "--tls-auth-clients",
        "no",
        ready=port,
    )
    path = write_ring("tls.json", [f"{HOST}:{port}"], backend="redis")
    monkeypatch.setenv("KEYWHEEL_SERVER_TLS", "1")
    monkeypatch.setenv("SSL_CERT_FILE", files.ca)
    subprocess.run([installed.command, "guard", path], check=True)
    with kw.RedisClient(path) as client:
        assert client.call("INCR", "k") == 1
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(kw.Error, match="certificate"), kw.RedisClient(path, timeout=1) as client:
        client.call("INCR", "k")


def test_the_hasher_places_keys_on_memcached(kw, servers):
    with contextlib.ExitStack() as cleanup:
        fleet = [cleanup.enter_context(contextlib.closing(Memcached(servers))) for _ in range(3)]
        addresses = [(HOST, it.port) for it in fleet]

        def connect(**options):
            client = HashClient(addresses, default_noreply=False, **options)
            return cleanup.enter_context(contextlib.closing(client))

        values = {key: key.encode() for key in KEYS}
        named = kw.Ring([kw.Node(f"n{n}", n + 1, address=it.address) for n, it in enumerate(fleet)])
        plain = kw.Ring([it.address for it in fleet])
        for ring, hasher in ((plain, kw.Hasher), (named, partial(kw.Hasher, named))):
            client = connect(hasher=hasher)
            assert client.set_many(values) == []
            for node, server in zip(ring.nodes, fleet, strict=True):
                held = {key for key in KEYS if server.item(key)}
                assert held == {key for key in KEYS if ring.locate(key) == node.name}
            client.hasher.remove_node(fleet[0].address)
            assert set(client.get_many(KEYS)) == {key for key in KEYS if not fleet[0].item(key)}
            client.hasher.add_node(fleet[0].address)
            assert client.get_many(KEYS) == values
            client.delete_many(KEYS)

        connect().set_many(values)
        assert connect(hasher=partial(kw.Hasher, scheme="pymemcache")).get_many(KEYS) == values
        with pytest.raises(ValueError, match="address"):
            kw.Hasher(named).add_node("elsewhere:11211")


def test_the_hasher_matches_addresses_as_pymemcache_writes_them(kw):
    addresses = ["127.0.0.1", "127.0.0.1:11212", "[::1]", "[::1]:11212", "unix:/a.sock", "/b.sock"]
    ring = kw.Ring(addresses)
    # A HashClient connects to nothing until its first command.
    client = HashClient(addresses, hasher=partial(kw.Hasher, ring))
    server_of = dict(zip(addresses, client.clients, strict=True))
    assert list(map(client.hasher.get_node, KEYS)) == [server_of[ring.locate(it)] for it in KEYS]
    client.hasher.remove_node("127.0.0.1:11211")
    assert set(map(client.hasher.get_node, KEYS)) == set(client.clients) - {"127.0.0.1:11211"}


def test_the_pymemcache_scheme_places_bytes_keys_as_pymemcache_does(kw):
    addresses = [HOST, f"{HOST}:11212", f"{HOST}:11213"]
    keys = [*KEYS, *(key.encode() for key in KEYS), "é", "é".encode(), b"it's", b"\\"]
    given = partial(kw.Hasher, kw.Ring(addresses, scheme="pymemcache"))
    for hasher in (partial(kw.Hasher, scheme="pymemcache"), given):
        ours, theirs = HashClient(addresses, hasher=hasher).hasher, HashClient(addresses).hasher
        assert list(map(ours.get_node, keys)) == list(map(theirs.get_node, keys))
        for it in (ours, theirs):
            it.remove_node(addresses[1])
        assert list(map(ours.get_node, keys)) == list(map(theirs.get_node, keys))
