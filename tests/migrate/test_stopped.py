"""Migration with the writers stopped, and the commands that read live keys, on real servers."""

import contextlib
import json
import signal
import time
from pathlib import Path

import pytest
from certificates import make_certificates
from etcd import eventually
from memcached_servers import Memcached
from redis_servers import Redis
from relay import Relay
from servers import HOST, connect

MARKER = "__keywheel__:migration"
DAY = 86400
KEYS = [b"key:%d" % i for i in range(600)]


def put(server, values, seconds=0):
    if isinstance(server, Memcached):
        server.store(values, ttl=seconds)
    else:
        expiry = ("EX", seconds) if seconds else ()
        server.pipeline(("SET", key, value, *expiry) for key, value in values.items())


def get(server, key):
    if isinstance(server, Memcached):
        return (server.item(key) or [None])[0]
    return server("GET", key)


def delete(server, key):
    if isinstance(server, Memcached):
        assert server(f"delete {key.decode()}") == "DELETED"
    else:
        assert server("DEL", key) == 1


class Move:
    """From a ring of the servers `old` to one of the servers `new`."""

    def __init__(self, keywheel, write_ring, old, new):
        self.keywheel = keywheel
        self.old, self.new = old, new
        self.all = list(dict.fromkeys([*old, *new]))
        self.named = {f"n{i}": server for i, server in enumerate(self.all)}
        backend = {"backend": "memcached"} if isinstance(old[0], Memcached) else {}
        self.rings = [
            write_ring(name, self._nodes(servers), options={"slots": 4096}, **backend)
            for name, servers in (("old.json", old), ("new.json", new))
        ]
        self.words = ("migrate", *self.rings, "--writers-stopped")

    def _nodes(self, servers):
        return [{"name": n, "address": s.address} for n, s in self.named.items() if s in servers]

    def run(self, *flags, **options):
        return self.keywheel.json(*self.words, *flags, **options)

    def error(self, *flags):
        return self.keywheel.error(*self.words, *flags)

    @contextlib.contextmanager
    def slowly(self, *flags):
        with self.keywheel.start(*self.words, "--rate", "200", *flags) as process:
            try:
                yield process
            finally:
                process.kill()

    def owners(self, ring):
        lines = self.keywheel("locate", ring, stdin=b"\n".join(KEYS)).splitlines()
        return {key: self.named[line.split()[-1]] for key, line in zip(KEYS, lines, strict=True)}

    def fill(self):
        """Gives each of KEYS its own name as its value."""
        self.source, self.target = map(self.owners, self.rings)
        self.moving = [key for key in KEYS if self.source[key] is not self.target[key]]
        for server in self.old:
            put(server, {key: key for key in KEYS if self.source[key] is server})
        return self

    def originals_intact(self):
        return all(get(self.source[key], key) == key for key in KEYS)

    def is_done(self):
        expected = [{key for key in KEYS if self.target[key] is server} for server in self.all]
        return [server.keys() for server in self.all] == expected and all(
            get(self.target[key], key) == key for key in KEYS
        )


@pytest.fixture
def memcached_fleet(servers):
    with contextlib.ExitStack() as stack:
        yield lambda count, *flags, **options: [
            stack.enter_context(contextlib.closing(Memcached(servers, *flags, **options)))
            for _ in range(count)
        ]


@pytest.fixture(params=["redis", "memcached"])
def fleet(request):
    return request.getfixturevalue(f"{request.param}_fleet")


@pytest.fixture
def move(keywheel, write_ring):
    return lambda old, new: Move(keywheel, write_ring, old, new)


@pytest.fixture
def grow(fleet, move):
    """Two servers that hold KEYS become three."""
    three = fleet(3)
    return move(three[:2], three).fill()


def test_copy_then_finish(grow):
    assert "no record of a copy" in grow.error("--finish")
    copy = grow.run()
    assert (copy["complete"], copy["copied"], copy["deleted"]) == (True, len(grow.moving), 0)
    assert grow.originals_intact()
    assert grow.run("--finish")["deleted"] == len(grow.moving)
    assert grow.is_done()
    assert not any(get(server, MARKER) for server in grow.all)
    assert grow.run("--finish")["deleted"] == 0
    assert "does not own yet" in grow.error()
    assert grow.is_done()


def test_servers_that_both_give_and_receive(fleet, move, write_ring):
    three = fleet(3)
    shuffle = move(three, three[:2])
    ring = json.loads(shuffle.rings[1].read_text())
    write_ring("new.json", **{**ring, "scheme": "rendezvous", "options": {}})
    shuffle.fill().run()
    shuffle.run("--finish")
    assert shuffle.is_done()


def test_copying_again_after_the_switch_changes_nothing(grow):
    grow.run()
    changed, deleted = grow.moving[:2]
    put(grow.new[2], {changed: b"newer"})
    delete(grow.new[2], deleted)
    again = grow.run()
    assert again["copied"] == 0
    assert "copied before" in again["notes"][0]
    grow.run("--finish")
    assert [get(grow.new[2], key) for key in (changed, deleted)] == [b"newer", None]


def test_writes_during_the_copy_fail_it(grow):
    with grow.slowly() as process:
        key = min(eventually(grow.new[2].keys))
        delete(grow.source[key], key)
        assert process.wait(30) == 1
        assert f"{grow.source[key].address}: writes went on" in process.stderr.read().decode()
    assert "not complete" in grow.error("--finish")
    assert "--restart" in grow.error()
    assert sum(len(server.keys()) for server in grow.old) == len(KEYS) - 1
    assert grow.run("--restart")["copied"] == len(grow.moving) - 1
    assert get(grow.new[2], key) is None


def test_reads_do_not_fail_it_and_a_stopped_run_carries_on(grow):
    with grow.slowly() as process:
        eventually(grow.new[2].keys)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) != 0
    assert grow.originals_intact()
    left = len(grow.moving) - len(grow.new[2].keys())
    assert 0 < left == grow.run()["copied"]

    with grow.slowly("--finish"):
        eventually(lambda: sum(len(server.keys()) for server in grow.old) < len(KEYS))
    assert "too late" in grow.error("--restart")
    assert grow.run("--finish")["deleted"] > 0
    assert grow.is_done()


def test_finish_refuses_old_copies_that_were_written(grow):
    grow.run()
    staying = next(key for key in KEYS if key not in grow.moving)
    key = grow.moving[0]
    put(grow.source[staying], {staying: staying})
    put(grow.source[key], {key: b"late"})
    assert f"{grow.source[key].address}: keys that leave it" in grow.error("--finish")
    assert sum(len(server.keys()) for server in grow.old) == len(KEYS)
    grow.run("--restart")
    put(grow.source[staying], {staying: staying})
    grow.run("--finish")
    assert get(grow.new[2], key) == b"late"


def test_a_target_that_lost_its_data_stops_the_finish(grow):
    grow.run()
    target = grow.new[2]
    target("flush_all" if isinstance(target, Memcached) else "FLUSHALL")
    assert f"{target.address}: it has no record" in grow.error("--finish")
    assert "lost its record" in grow.error()
    assert grow.originals_intact()


def test_another_unfinished_move_is_refused(grow, keywheel):
    grow.run()
    back = ("migrate", *reversed(grow.rings), "--writers-stopped")
    for flags in ((), ("--finish",)):
        assert "other rings" in keywheel.error(*back, *flags)


def test_strays(grow):
    dormant = grow.moving[0]
    stray = next(key for key in KEYS if grow.target[key] is grow.old[0])
    put(grow.new[2], {dormant: b"stale", stray: b"stray"})
    assert dormant.decode() in grow.error()
    copy = grow.run("--delete-strays")
    assert (copy["deleted"], copy["strays"]) == (1, 1)
    assert copy["stray_examples"][0]["key"] == stray.decode()
    grow.run("--finish")
    assert [get(grow.new[2], key) for key in (dormant, stray)] == [dormant, b"stray"]


def test_reading_live_keys(grow, keywheel, tmp_path):
    big = grow.moving[7]
    put(grow.source[big], {big: b"x" * 50_000})
    survey = keywheel.json("migrate", *grow.rings, "--dry-run")
    assert survey["keys"] == len(grow.moving)
    assert {(flow["from"], flow["to"]): flow["keys"] for flow in survey["flows"]} == {
        (name, "n2"): sum(grow.source[key] is grow.named[name] for key in grow.moving)
        for name in ("n0", "n1")
    }
    assert survey["biggest"][0]["key"] == big.decode()
    assert survey["flows"][0]["bytes"] > survey["biggest"][0]["bytes"] >= 50_000
    assert not grow.new[2].keys()
    assert not get(grow.new[2], MARKER)

    (tmp_path / "keys").write_bytes(b"\n".join(KEYS))
    for words in (("plan", *grow.rings), ("stats", grow.rings[0])):
        assert keywheel.json(*words, "--live") == keywheel.json(*words, "--keys", "keys")


def test_one_server_under_two_names(fleet, move):
    [server] = fleet(1)
    with Relay(server.port) as relay:
        alias = move([server], [Redis(relay.port)])
        for ring in alias.rings:
            backend = type(server).__name__.lower()
            ring.write_text(json.dumps({**json.loads(ring.read_text()), "backend": backend}))
        assert "same server" in alias.error()
        assert (
            "same server" in alias.keywheel.json("migrate", *alias.rings, "--dry-run")["notes"][0]
        )


def test_rings_of_different_backends(keywheel, write_ring, redis_fleet, memcached_fleet):
    old = write_ring("old.json", [redis_fleet(1)[0].address])
    new = write_ring("new.json", [memcached_fleet(1)[0].address], backend="memcached")
    assert "same backend" in keywheel.error("migrate", old, new, "--writers-stopped")


def test_a_guarded_ring_is_refused(redis_fleet, move, keywheel):
    change = move(redis_fleet(1), redis_fleet(1))
    keywheel("guard", change.rings[0])
    assert "guarded" in change.error()


def test_keys_that_expire_do_not_stop_the_finish(fleet, move):
    [old], [new] = fleet(1), fleet(1)
    put(old, {b"brief": b"1"}, seconds=2)
    put(old, {b"long": b"1"}, seconds=1000)
    change = move([old], [new])
    assert change.run()["copied"] == 2
    eventually(lambda: not get(old, b"brief") and not get(new, b"brief"))
    assert change.run("--finish")["deleted"] == 1


def test_redis_types_databases_and_expiry(redis_fleet, move):
    old, new = redis_fleet(2)
    members = [f"member{i}" * (i % 9) + str(i) for i in range(2100)]
    reads = {}
    for write, read in [
        (("SET", b"\0\xff \r\n", b"\0\r\n"), ("GET",)),
        (("SET", b"", "empty"), ("GET",)),
        (("SET", "soon", 1, "EX", 100), ("PEXPIRETIME",)),
        (("SET", "late", 1, "EX", 90 * DAY), ("PEXPIRETIME",)),
        (("SET", "never", b"x" * 3_000_000), ("PEXPIRETIME",)),
        (("RPUSH", "list", *members), ("LRANGE", 0, -1)),
        (("SADD", "set", *members), ("SMISMEMBER", *members)),
        (("HSET", "hash", *(word for m in members for word in (m, len(m)))), ("HMGET", *members)),
        (("ZADD", "zset", 1.5, "a"), ("ZSCORE", "a")),
        (("XADD", "stream", "1-1", "a", "b"), ("XRANGE", "-", "+")),
        (("PFADD", "hll", *members), ("PFCOUNT",)),
    ]:
        for database in (0, 5):
            old.pipeline([("SELECT", database), write])
            reads[database, write[1]] = (read[0], write[1], *read[1:])

    def read_all(server):
        return [server.pipeline([("SELECT", db), read])[1] for (db, _), read in reads.items()]

    change = move([old], [new])
    assert change.run()["copied"] == len(reads)
    # These reads reorder the hash tables, and fill in the HyperLogLog's cached count.
    dumps = [old("DUMP", key) for key in ("set", "hash", "hll")]
    assert read_all(new) == read_all(old)
    assert all(
        old("DUMP", key) != dump for key, dump in zip(("set", "hash", "hll"), dumps, strict=True)
    )
    assert change.run("--finish")["deleted"] == len(reads)
    assert b"keys=" not in old("INFO", "keyspace")


@pytest.mark.parametrize(
    "write",
    [
        ("DEL", "timed"),
        ("EXPIRE", "timed", 5000),
        ("SET", "timed", "other", "KEEPTTL"),
        ("SET", "added", 1, "EX", 50),
        ("HSET", "hash", "a", "y" * 70, "b", "x" * 70),
    ],
    ids=lambda write: "-".join(write[:2]),
)
def test_redis_finish_sees_each_kind_of_write(redis_fleet, move, write):
    old, new = redis_fleet(2)
    old("SET", "timed", 1, "EX", 1000)
    old("HSET", "hash", "a", "x" * 70, "b", "y" * 70)
    change = move([old], [new])
    change.run()
    old(*write)
    assert "written after the copy" in change.error("--finish")


def test_redis_copy_carries_on_after_a_kill(redis_fleet, move):
    old, new = redis_fleet(2)
    change = move([old], [new]).fill()
    with change.slowly():
        eventually(new.keys)
    assert 0 < change.run()["copied"] < len(KEYS)
    change.run("--finish")
    assert change.is_done()


def test_a_restart_counts_as_a_write(redis_fleet, move, servers):
    old, new = redis_fleet(2)
    change = move([old], [new]).fill()
    with change.slowly():
        eventually(new.keys)
    new("SAVE")
    new.server.stop()
    servers.start(*new.server.process.args, ready=new.port)
    new.close()
    # Bring the count of writes back to the marker's, so that only the restart differs.
    counted = int(new("GET", MARKER).split()[3])
    new.pipeline([("DEL", "nothing")] * counted)
    assert f"{new.address}: it was written to or restarted" in change.error()


def test_verify_finds_a_copy_that_went_missing(redis_fleet, move):
    old, new = redis_fleet(2)
    put(old, {key: key for key in KEYS[:100]})
    change = move([old], [new])
    with change.slowly("--json") as process:
        key = min(eventually(new.keys))
        # Like an eviction, this removes the key with no write that is counted.
        new("RESTORE", key, 1, new("DUMP", key), "REPLACE", "ABSTTL")
        summary = json.load(process.stdout)
        assert process.wait(30) == 1
    assert (summary["complete"], summary["failed"]) == (False, 1)
    assert summary["failed_examples"][0]["key"] == key.decode()
    assert "not complete" in change.error("--finish")
    assert change.run()["copied"] == 1


def test_a_full_redis_source_can_be_emptied(redis_fleet, move):
    old, new = redis_fleet(2)
    change = move([old], [new]).fill()
    old("CONFIG", "SET", "maxmemory", 1)
    change.run()
    change.run("--finish")
    assert change.is_done()


def test_redis_acl_user_over_tls(redis_fleet, move, servers, monkeypatch):
    files = make_certificates(servers.folder)
    tls = ["--tls-cert-file", files.cert, "--tls-key-file", files.key]
    tls += ["--tls-ca-cert-file", files.ca, "--user", "mover", "on", ">secret", "~*", "+@all"]
    ports = [servers.free_port(), servers.free_port()]
    old, new = (redis_fleet(1, "--tls-port", port, *tls)[0] for port in ports)
    old.address, new.address = (f"{HOST}:{port}" for port in ports)
    change = move([old], [new]).fill()
    for name, value in {**vars(files), "user": "mover", "password": "wrong"}.items():
        monkeypatch.setenv(f"KEYWHEEL_SERVER_{name.upper()}", value)
    assert "refused the user" in change.error()
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "secret")
    change.run()
    change.run("--finish")
    assert change.is_done()


def test_memcached_login_over_tls(memcached_fleet, move, servers, monkeypatch):
    files = make_certificates(servers.folder)
    logins = servers.folder / "logins"
    logins.write_text("mover:secret\n")

    def start():
        port = servers.free_port()
        tls = f"ssl_chain_cert={files.cert},ssl_key={files.key}"
        flags = ["-Y", logins, "-Z", "-o", tls, "-l", f"notls:{HOST}:{port}"]
        [server] = memcached_fleet(1, *flags, login="mover secret")
        server.server.wait_for(port)
        server.port = port
        return server

    change = move([start()], [start()]).fill()
    sized = {b"%0200d" % i: b"x" * (i * 97) for i in range(400)}
    change.old[0].store(sized)
    monkeypatch.setenv("KEYWHEEL_SERVER_CA", files.ca)
    assert "needs a login" in change.error()
    monkeypatch.setenv("KEYWHEEL_SERVER_USER", "mover")
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "wrong")
    assert "refused the user" in change.error()
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "secret")
    change.run()
    assert change.run("--finish")["deleted"] == len(KEYS) + len(sized)
    assert all(get(change.new[0], key) == value for key, value in sized.items())


def test_memcached_flags_expiry_binary_keys_and_large_values(memcached_fleet, move):
    old, new = memcached_fleet(2, "-m", 256)
    values = {b"\0 \r\n\xff%": b"END\r\n", b"\xfe" * 250: b"", b"k" * 250: b"long"}
    values |= {b"%0240d" % i: bytes([i % 256]) * 100_000 for i in range(400)}
    old.store(values, flags=2**32 - 1)
    old.store({"soon": b"1"}, ttl=100)
    old.store({"late": b"1"}, ttl=int(time.time()) + 90 * DAY)
    change = move([old], [new])
    assert change.keywheel.json("migrate", *change.rings, "--dry-run")["keys"] == len(values) + 2
    assert change.run()["copied"] == len(values) + 2
    assert all(new.item(key) == (value, 2**32 - 1, -1) for key, value in values.items())
    assert new.item("soon")[2] == pytest.approx(100, abs=20)
    assert new.item("late")[2] == pytest.approx(90 * DAY, abs=20)
    change.run("--finish")
    assert not old.keys()


@pytest.mark.parametrize(
    ("source_flags", "target_flags", "cause"),
    [
        ((), ("-m", 4), "would evict"),
        (("-I", "4m"), (), "item size limit"),
        (("-X",), (), "cannot list"),
        (("-C",), (), "no CAS ids"),
    ],
)
def test_memcached_preflight(memcached_fleet, move, source_flags, target_flags, cause):
    [old], [new] = memcached_fleet(1, *source_flags), memcached_fleet(1, *target_flags)
    old.store(dict.fromkeys(KEYS[:10], b"x" * (2000000 if "-I" in source_flags else 500000)))
    assert cause in move([old], [new]).error()
    assert not new.keys()


def test_a_cut_off_memcached_listing_is_an_error(memcached_fleet, move):
    old, new = memcached_fleet(2)
    old.store({key: key for key in KEYS})
    with Relay(old.port, lambda request: b"metadump" in request) as relay:
        old.address = f"{HOST}:{relay.port}"
        change = move([old], [new])
        assert "cut off" in change.error()
        assert "not complete" in change.error("--finish")


def test_a_twemproxy_pool_gains_a_server(fleet, servers, keywheel):
    three = fleet(3)
    is_redis = isinstance(three[0], Redis)

    def start_proxy(name, members):
        port = servers.free_port()
        config = servers.folder / f"{name}.yml"
        config.write_text(
            # The default hash bunches keys that are alike, so a new server might get none of them.
            f"pool:\n  listen: {HOST}:{port}\n  hash: md5\n"
            f"  redis: {str(is_redis).lower()}\n  servers:\n"
            + "".join(f"    - {member.address}:1\n" for member in members)
        )
        stats = ["--stats-addr", HOST, "--stats-port", servers.free_port()]
        servers.start("nutcracker", "--conf-file", config, *stats, ready=port)
        Path(f"{name}.json").write_text(keywheel("import", config))
        return port

    def through(port, command):
        """Sets each key to its name, or returns those that read back as that."""
        if is_redis:
            with contextlib.closing(Redis(port)) as proxy:
                words = [(command, key, key)[: 3 if command == "set" else 2] for key in KEYS]
                return set(proxy.pipeline(words)) - {None}
        with connect(port) as connection, connection.makefile("rb") as replies:
            found = set()
            for key in KEYS:
                data = b" 0 0 %d\r\n%b" % (len(key), key) if command == "set" else b""
                connection.sendall(b"%b %b%b\r\n" % (command.encode(), key, data))
                if replies.readline().startswith(b"VALUE"):
                    found.add(replies.readline().strip())
                    replies.readline()
            return found

    old, new = start_proxy("old", three[:2]), start_proxy("new", three)
    through(old, "set")
    missing = len(KEYS) - len(through(new, "get"))
    words = ("migrate", "old.json", "new.json", "--writers-stopped")
    assert keywheel.json(*words)["copied"] == missing > 0
    assert keywheel.json(*words, "--finish")["deleted"] == missing
    assert through(new, "get") == set(KEYS)
    assert sum(len(server.keys()) for server in three) == len(KEYS)


def test_deleting_strays_after_the_finish_spares_the_only_copies(redis_fleet, move):
    old, new = redis_fleet(2)
    put(old, {key: key for key in KEYS})
    change = move([old], [old, new])
    change.run("--delete-strays")
    change.run("--finish")
    assert "does not own yet" in change.error("--delete-strays")
    assert len(old.keys() | new.keys()) == len(KEYS)


def test_room_is_judged_by_the_keys_that_move(redis_fleet, move):
    [old], [new] = (
        redis_fleet(1),
        redis_fleet(1, "--maxmemory", "6mb", "--maxmemory-policy", "allkeys-lru"),
    )
    change = move([old], [old, new])
    owners = change.keywheel("locate", change.rings[1], *KEYS[:100]).splitlines()
    put(
        old,
        {
            key: b"x" * (200_000 if line.endswith("n1") else 1)
            for key, line in zip(KEYS, owners, strict=False)
        },
    )
    assert "would evict" in change.error()
    assert not new.keys()


def test_invalidated_items_do_not_come_back_fresh(memcached_fleet, move):
    old, new = memcached_fleet(2)
    put(old, {b"stale": b"old", b"fresh": b"new"})
    assert old("md stale I") == "HD"
    change = move([old], [new])
    assert change.run()["copied"] == 1
    change.run("--finish")
    assert new.keys() == {b"fresh"}
