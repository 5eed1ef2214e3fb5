"""Passwords, TLS, and the rights that docs/proxy.md gives the proxy on its servers."""

import re
import ssl

import pytest
from certificates import make_certificates
from etcd import eventually
from online_move import stop_in_move
from proxies import Connection, ErrorReply, encode
from servers import HOST
from test_reload import connect_tls
from test_twemproxy_config import KEYS, MANUAL, fill, is_filled, pool, write_config

SERVER_LOGIN = {"KEYWHEEL_SERVER_PASSWORD": "sesame"}


@pytest.fixture
def locked_ring(redis_fleet, ring_of):
    return ring_of("ring.json", redis_fleet(2, "--requirepass", "sesame"))


def test_clients_need_the_servers_password(locked_ring, start_proxy):
    proxy = start_proxy(locked_ring, env=SERVER_LOGIN)
    client = proxy.connect()
    for words in ("GET a", "SET a 1", "PING", "INFO", "KEYS *", "SUBSCRIBE a", "MULTI", "HELLO 3"):
        assert client(*words.split()).startswith("NOAUTH"), words
    for words in (["guess"], [""], ["sesame!"], ["other", "sesame"]):
        assert client("AUTH", *words).startswith("WRONGPASS")
    assert client("GET", "a").startswith("NOAUTH")
    assert client("AUTH", "sesame") == b"OK"
    fill(client)
    assert client("RESET") == b"RESET"
    assert client("GET", "a").startswith("NOAUTH")
    assert client("HELLO", 3, "AUTH", "default", "sesame")[b"proto"] == 3
    assert is_filled(client)
    assert not re.search("sesame|guess", proxy.log())


def test_client_passwords_are_turned_off_by_name(servers, redis_fleet, start_proxy):
    fleet = redis_fleet(1, "--requirepass", "sesame")
    closed, opened, flagged = (servers.free_port() for _ in range(3))
    pools = [
        pool("closed", closed, fleet, redis_auth="sesame"),
        pool("open", opened, fleet, redis_auth="sesame", client_auth="false"),
    ]
    fill(start_proxy(write_config(servers.folder, *pools), port=opened).connect())
    with Connection(closed) as client:
        assert client("GET", "a").startswith("NOAUTH")
    config = write_config(servers.folder, pool("a", flagged, fleet, redis_auth="sesame"))
    assert is_filled(start_proxy(config, "--no-client-auth", port=flagged).connect())


@pytest.mark.parametrize("suffix", ["", "_FILE"])
def test_clients_can_have_a_password_of_their_own(locked_ring, start_proxy, tmp_path, suffix):
    (tmp_path / "secret").write_text("own\r\n")
    env = {f"KEYWHEEL_PROXY_PASSWORD{suffix}": str(tmp_path / "secret") if suffix else "own"}
    client = start_proxy(locked_ring, env=SERVER_LOGIN | env).connect()
    assert client("AUTH", "sesame").startswith("WRONGPASS")
    assert client("AUTH", "own") == b"OK"
    fill(client)


def test_an_empty_password_file_does_not_open_the_proxy(
    keywheel, servers, redis_fleet, monkeypatch, tmp_path
):
    (tmp_path / "secret").write_text("\n")
    monkeypatch.setenv("KEYWHEEL_PROXY_PASSWORD_FILE", "secret")
    config = write_config(tmp_path, pool("a", servers.free_port(), redis_fleet(1)))
    assert "KEYWHEEL_PROXY_PASSWORD_FILE" in keywheel.error("proxy", "-t", "-c", config)


def test_a_wrong_tls_file_is_named_with_what_it_should_be(keywheel, locked_ring, tmp_path):
    own, other = make_certificates(tmp_path), make_certificates(tmp_path, "other")
    for cert, key, cause in [
        (own.key, own.key, f"{own.key}: TLS cannot use it as a PEM certificate"),
        (own.cert, own.cert, f"{own.cert}: TLS cannot use it as a PEM private key"),
        (own.cert, other.key, "key values mismatch"),
    ]:
        words = ("--listen", "1", "--tls-cert", cert, "--tls-key", key)
        assert cause in keywheel.error("proxy", "-t", locked_ring, *words)


@pytest.mark.parametrize("password", ["hunter2", ""])
def test_a_refused_server_login_is_explained(locked_ring, start_proxy, password):
    proxy = start_proxy(locked_ring, "--no-client-auth", env={"KEYWHEEL_SERVER_PASSWORD": password})
    reply = proxy.connect()("GET", "a")
    # These codes would tell the client that its own login is at fault.
    assert reply.startswith("ERR ")
    assert re.search("password|login", reply)
    assert "hunter2" not in reply + proxy.log()


def test_tls_on_both_sides(servers, write_ring, start_proxy, tmp_path):
    back, front, stranger = (make_certificates(tmp_path, name) for name in ("a", "b", "c"))
    port = servers.free_port()
    files = [
        "--tls-cert-file",
        back.cert,
        "--tls-key-file",
        back.key,
        "--tls-ca-cert-file",
        back.ca,
    ]
    servers.start(
        "redis-server", "--bind", HOST, "--port", 0, "--tls-port", port, *files, ready=port
    )
    ring = write_ring("ring.json", [f"{HOST}:{port}"])
    env = {f"KEYWHEEL_SERVER_{name.upper()}": path for name, path in vars(back).items()}
    flags = [word for name, path in vars(front).items() for word in (f"--tls-{name}", path)]
    proxy = start_proxy(ring, *flags, env=env)

    for identity in (None, stranger):
        with (
            pytest.raises((ssl.SSLError, EOFError, ConnectionError)),
            connect_tls(proxy.port, front.ca, identity) as client,
        ):
            client("PING")
    plain = proxy.connect()
    plain.send_bytes(encode("SET", "plain", 1))
    with pytest.raises((EOFError, ConnectionError)):
        plain.read()
    with (
        connect_tls(proxy.port, front.ca, front) as client,
        connect_tls(proxy.port, front.ca, front) as subscriber,
    ):
        value = bytes(range(256)) * 12_000
        assert client.pipeline([("SET", "big", value), ("GET", "big")]) == [b"OK", value]
        assert client("GET", "plain") is None
        subscriber("SUBSCRIBE", "news")
        assert client("PUBLISH", "news", "hello") == 1
        assert subscriber.read() == [b"message", b"news", b"hello"]

    # One that leaves while a reply is being written to it must not stay counted.
    with connect_tls(proxy.port, front.ca, front) as leaver:
        leaver.send_bytes(encode("GET", "big") * 5)
    with connect_tls(proxy.port, front.ca, front) as client:
        plain.close()
        eventually(lambda: b"connected_clients:1\r" in client("INFO"))

    doubter = start_proxy(ring, env=env | {"KEYWHEEL_SERVER_CA": stranger.ca})
    assert "certificate" in doubter.connect()("GET", "big")


def grant(fleet, *more):
    """Makes the manual's user on each server, and returns the environment for it."""
    rule = re.search(r"^ACL SETUSER .*", MANUAL.read_text(), re.MULTILINE)[0]
    for redis in fleet:
        redis(*rule.split(), *more)
    return {"KEYWHEEL_SERVER_USER": "proxy", "KEYWHEEL_SERVER_PASSWORD": "PASSWORD"}


def log_in(proxy, resp=2):
    client = proxy.connect()
    assert not isinstance(client("HELLO", resp, "AUTH", "proxy", "PASSWORD"), ErrorReply)
    return client


@pytest.mark.parametrize("resp", [2, 3])
def test_the_documented_rights_are_enough(
    keywheel, redis_fleet, ring_of, store_of, start_proxy, resp
):
    fleet = redis_fleet(3)
    proxy = start_proxy(store_of(fleet[:2], data="cache"), env=grant(fleet, "+flushdb"))
    client, subscriber, blocked = (log_in(proxy, resp) for _ in range(3))
    library = "#!lua name=lib\nredis.register_function('f', function() return 1 end)"
    sha = client("SCRIPT", "LOAD", "return 1")
    assert client("FUNCTION", "LOAD", library) == b"lib"
    fill(client)
    large = [f"large:{i}" for i in range(20)]
    client.pipeline(("SET", key, b"x" * 100_000) for key in large)
    subscriber("PSUBSCRIBE", "n*")
    subscriber("SSUBSCRIBE", "shard")
    blocked.send("BLPOP", "jobs", 0)

    ring_of("new.json", fleet, data="cache")
    stop_in_move(keywheel)
    assert is_filled(client)
    assert client("MGET", *large) == [b"x" * 100_000] * len(large)
    keywheel("migrate", "store.json", "new.json")

    commands = [
        *(f"EVALSHA {sha.decode()} 1 {key}" for key in KEYS),
        *(f"FCALL f 1 {key}" for key in KEYS),
        *("WATCH a", "MULTI", "INCR a", "EXEC", "SORT list", "OBJECT ENCODING a", "RENAME a {a}b"),
        *("XADD s * f v", "XGROUP CREATE s g 0", "XREADGROUP GROUP g c BLOCK 1 STREAMS s >"),
        *("XREAD BLOCK 1 STREAMS s $", "PFADD h 1", "GEOADD g 1 1 p", "MEMORY USAGE h", "TTL h"),
        *("SCAN 0", "KEYS *", "DBSIZE", "INFO", "COMMAND COUNT", "COMMAND DOCS get"),
        *("FUNCTION LIST", "FUNCTION DELETE lib", "PUBLISH news hello", "RPUSH jobs one"),
    ]
    for words in commands:
        assert not isinstance(reply := client(*words.split()), ErrorReply), (words, reply)
    assert subscriber.read()[-1] == b"hello"
    assert blocked.read() == [b"jobs", b"one"]
    assert client.pipeline([("FLUSHDB",), ("DBSIZE",), ("SELECT", 1)]) == [b"OK", 0, b"OK"]
    fill(client)
    assert [redis("ACL", "LOG") for redis in fleet] == [[]] * len(fleet)


def test_the_documented_rights_keep_scripts_from_administration(redis_fleet, store_of, start_proxy):
    (redis,) = fleet = redis_fleet(1)
    client = log_in(start_proxy(store_of(fleet), env=grant(fleet)))
    fill(client)
    script = "return redis.call(unpack(ARGV))"
    assert client("EVAL", script, 1, "a", "GET", KEYS[0]) == KEYS[0].encode()
    for words in ("FLUSHALL", "FLUSHDB", "SWAPDB 0 1", "INFO", "SLOWLOG GET", "MOVE a 1"):
        assert "can't run this command" in client("EVAL", script, 1, "a", *words.split()), words
    assert is_filled(client)
    # The server itself says what else the user could run.
    allowed = set()
    for name in {*redis("ACL", "CAT", "admin"), *redis("ACL", "CAT", "dangerous")}:
        words = name.split(b"|")
        arity = abs(redis("COMMAND", "INFO", name)[0][1])
        if redis("ACL", "DRYRUN", "proxy", *words, *["0"] * (arity - len(words))) == b"OK":
            allowed.add(name)
    assert allowed == {b"keys", b"sort", b"sort_ro", b"restore"}
