"""SIGHUP: what it changes, what it refuses to change, and that no client notices."""

import shutil
import signal
import ssl
from pathlib import Path

import pytest
from certificates import make_certificates
from etcd import eventually
from proxies import Connection
from servers import HOST, connect
from test_twemproxy_config import fill, is_filled, pool, stats, write_config


def reload(proxy):
    """What the log says about it."""
    before = len(proxy.log())
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reloaded" in proxy.log()[before:])
    return proxy.log()[before:]


def reload_well(proxy):
    assert "not reloaded" not in reload(proxy)


def connect_tls(port, ca, identity=None):
    context = ssl.create_default_context(cafile=ca)
    if identity:
        context.load_cert_chain(identity.cert, identity.key)
    return Connection(context.wrap_socket(connect(port), server_hostname=HOST))


def test_the_log_is_reopened(redis_fleet, store_of, start_proxy):
    proxy = start_proxy(store_of(redis_fleet(1)), "-o", "proxy.log")
    client = proxy.connect()
    log = Path("proxy.log")
    rotated = log.rename("proxy.log.1")
    proxy.process.send_signal(signal.SIGHUP)
    eventually(lambda: log.exists() and "reloaded" in log.read_text())
    assert "reloaded" not in rotated.read_text()
    fill(client)


def test_pools_come_go_and_change_port(servers, redis_fleet, start_proxy):
    fleet = redis_fleet(2)
    kept, removed, added, moved = (servers.free_port() for _ in range(4))
    config = write_config(servers.folder, pool("a", kept, fleet), pool("b", removed, fleet[:1]))
    proxy = start_proxy(config, "--threads", 2, port=kept)
    client, subscriber, blocked = (proxy.connect() for _ in range(3))
    fill(client)
    subscriber("SUBSCRIBE", "news")
    blocked.send("BLPOP", "jobs", 0)
    assert client.pipeline([("WATCH", "n"), ("MULTI",), ("INCR", "n")])[-1] == b"QUEUED"

    with Connection(removed) as orphan:
        assert orphan("PING") == b"PONG"
        write_config(servers.folder, pool("a", kept, fleet, timeout=9000), pool("c", added, fleet))
        reload_well(proxy)
        assert orphan("SET", "orphan", 1) == b"OK"
    with pytest.raises(ConnectionRefusedError):
        connect(removed)
    assert {"a", "b", "c"} & set(stats(proxy.stats_port)) == {"a", "c"}
    assert client("EXEC") == [1]

    write_config(servers.folder, pool("a", moved, fleet), pool("c", added, fleet))
    reload_well(proxy)
    for port in (added, moved):
        with Connection(port) as newcomer:
            assert is_filled(newcomer)
    client.pipeline([("PUBLISH", "news", "hello"), ("RPUSH", "jobs", "one")])
    assert subscriber.read() == [b"message", b"news", b"hello"]
    assert blocked.read() == [b"jobs", b"one"]


@pytest.mark.parametrize("has_client", [False, True])
def test_a_removed_pool_leaves_nothing_behind(
    servers, redis_fleet, store_of, start_proxy, has_client
):
    kept, gone = redis_fleet(2)
    port, removed = servers.free_port(), servers.free_port()
    staying = pool("a", port, [kept])
    leaving = pool("b", removed, ring=Path(store_of([gone])).absolute())
    proxy = start_proxy(write_config(servers.folder, staying), "--threads", 2, port=port)

    def threads_and_connections():
        threads = len(list(Path(f"/proc/{proxy.process.pid}/task").iterdir()))
        return threads, gone("CLIENT", "LIST").count(b"id=")

    before = threads_and_connections()
    write_config(servers.folder, staying, leaving)
    reload_well(proxy)
    with Connection(removed) as client:
        fill(client)
        client("SUBSCRIBE", "news")
        assert all(now > then for now, then in zip(threads_and_connections(), before, strict=True))
        if not has_client:
            client.close()
        write_config(servers.folder, staying)
        reload_well(proxy)
        if has_client:
            assert client("PING") == [b"pong", b""]
    eventually(lambda: threads_and_connections() == before, 30)
    fill(proxy.connect())


def test_a_refused_config_changes_nothing(servers, redis_fleet, start_proxy):
    *fleet, spare = redis_fleet(3)
    port, other = servers.free_port(), servers.free_port()
    config = write_config(servers.folder, pool("a", port, fleet))
    proxy = start_proxy(config, port=port)
    client = proxy.connect()
    fill(client)
    good = pool("new", other, fleet)
    edits = [
        (pool("a", port, [*fleet, spare]), "keywheel migrate"),
        (pool("a", port, fleet[:1]), "keywheel migrate"),
        (pool("a", port, [fleet[0], f"{fleet[1].address}:2"]), "keywheel migrate"),
        (pool("a", port, fleet, hash="md5"), "keywheel migrate"),
        (pool("a", port, fleet, hash_tag='"{}"'), "keywheel migrate"),
        (pool("renamed", port, fleet[:1]), "keywheel migrate"),
        (pool("a", servers.free_port(), fleet[:1]), "keywheel migrate"),
        (pool("a", port, fleet, redis_db=1), "redis_db"),
        (pool("a", port, ring="missing.json"), "missing.json"),
        (pool("a", port, fleet) + pool("b", spare.port, fleet), "cannot listen"),
        (pool("a", port, fleet, timeout="soon"), "proxy.yml: line 11"),
        ("a: [", "proxy.yml: line"),
    ]
    for text, cause in edits:
        write_config(servers.folder, good, text)
        said = reload(proxy)
        assert "not reloaded" in said, text
        assert cause in said
        assert is_filled(client)
        assert is_filled(proxy.connect())
        with pytest.raises(ConnectionRefusedError):
            connect(other)
    config.unlink()
    assert "not reloaded" in reload(proxy)
    write_config(servers.folder, good, pool("a", port, fleet[::-1]))
    reload_well(proxy)
    assert is_filled(client)


def test_a_pool_goes_from_servers_to_a_ring(keywheel, servers, redis_fleet, start_proxy, tmp_path):
    *fleet, joiner = redis_fleet(3)
    port = servers.free_port()
    config = write_config(tmp_path, pool("a", port, fleet))
    proxy = start_proxy(config, port=port)
    client = proxy.connect()
    fill(client)
    Path("a.json").write_text(keywheel("import", config))
    keywheel("guard", "a.json")
    write_config(tmp_path, pool("a", port, ring="a.json"))
    reload_well(proxy)
    keywheel("pull", "a.json", "new.json")
    keywheel("add", "new.json", joiner.address)
    keywheel("migrate", "a.json", "new.json")
    assert is_filled(client)
    assert joiner.keys()
    write_config(tmp_path, pool("a", port, fleet))
    assert "not reloaded" in reload(proxy)
    assert is_filled(client)


@pytest.mark.parametrize("source", ["config", "file"])
def test_passwords_are_read_again(servers, redis_fleet, start_proxy, source):
    (redis,) = fleet = redis_fleet(1, "--requirepass", "first")
    port = servers.free_port()
    secret = servers.folder / "password"

    def write(password):
        secret.write_text(password + "\n")
        settings = {"redis_auth": password} if source == "config" else {}
        return write_config(servers.folder, pool("a", port, fleet, **settings))

    env = {"KEYWHEEL_SERVER_PASSWORD_FILE": str(secret)} if source == "file" else {}
    proxy = start_proxy(write("first"), port=port, env=env)
    client = proxy.connect()
    assert client("AUTH", "first") == b"OK"
    fill(client)
    redis.pipeline([("AUTH", "first"), ("CONFIG", "SET", "requirepass", "second")])
    write("second")
    reload_well(proxy)
    newcomer = proxy.connect()
    assert newcomer("AUTH", "first").startswith("WRONGPASS")
    assert newcomer("AUTH", "second") == b"OK"
    redis("CLIENT", "KILL", "TYPE", "normal")
    assert is_filled(client)


def test_certificates_are_read_again(redis_fleet, store_of, start_proxy, tmp_path):
    old, new = (make_certificates(tmp_path, name) for name in ("old", "new"))
    proxy = start_proxy(store_of(redis_fleet(1)), "--tls-cert", old.cert, "--tls-key", old.key)
    with connect_tls(proxy.port, old.ca) as client:
        fill(client)
        shutil.copy(new.cert, old.cert)
        assert "not reloaded" in reload(proxy)
        with connect_tls(proxy.port, old.ca) as newcomer:
            assert is_filled(newcomer)
        shutil.copy(new.key, old.key)
        reload_well(proxy)
        with connect_tls(proxy.port, new.ca) as newcomer:
            assert is_filled(newcomer)
        assert is_filled(client)


def test_twemproxys_other_signals_are_survived(redis_fleet, store_of, start_proxy):
    proxy = start_proxy(store_of(redis_fleet(1)))
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGTTIN, signal.SIGTTOU, signal.SIGPIPE):
        proxy.process.send_signal(number)
    reload_well(proxy)
    fill(proxy.connect())


def test_a_new_ring_cache_is_used(servers, redis_fleet, store_of, start_proxy):
    port, store = servers.free_port(), store_of(redis_fleet(1))
    config = Path("proxy.yml")
    config.write_text(f"alpha:\n  listen: {port}\n  ring: {store}\n")
    proxy = start_proxy(config, port=port)
    fill(client := proxy.connect())
    config.write_text(config.read_text() + "  ring_cache: copy.json\n")
    reload_well(proxy)
    eventually(Path("copy.json").exists)
    assert is_filled(client)
