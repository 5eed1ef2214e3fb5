"""The guarded client and online migration, case by case. tests/proof/ puts them under load."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from certificates import make_certificates
from etcd import eventually
from relay import Relay

EPOCH = "__keywheel__:epoch"


@pytest.fixture
def ring_of(write_ring):
    def write(name, servers, **fields):
        nodes = [{"name": f"n{i}", "address": server.address} for i, server in enumerate(servers)]
        return write_ring(name, nodes, **{"options": {"hash_tag": "{}"}, **fields})

    return write


@pytest.fixture
def client(keywheel_bin):
    """Starts examples/redis_shell.cpp, and returns a function that asks it a line."""
    started = []

    def start(store="store.json", database=0):
        command = [keywheel_bin.with_name("example_redis_shell"), store, str(database)]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        started.append(process)
        assert process.stdout.readline() == "ready\n"

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        return ask

    yield start
    for process in started:
        process.communicate(timeout=30)
        assert process.returncode == 0


@pytest.fixture
def guard(keywheel, ring_of):
    def put_under_guard(servers):
        keywheel("publish", ring_of("old.json", servers), "store.json")
        keywheel("guard", "store.json")

    return put_under_guard


@pytest.fixture
def fleet(redis_fleet, guard, ring_of):
    """Three servers. store.json has the first two, and new.json all three."""
    servers = redis_fleet(3)
    guard(servers[:2])
    ring_of("new.json", servers)
    return servers


def owners(keywheel, ring, keys):
    lines = keywheel("locate", ring, "-0", "--json", stdin=b"".join(key + b"\0" for key in keys))
    return [int(json.loads(line)["nodes"][0][1:]) for line in lines.splitlines()]


def key_on(keywheel, before, after=None):
    """A key on node `before` of old.json and, if given, on node `after` of new.json."""
    keys = [b"k%d" % i for i in range(200)]
    old = owners(keywheel, "old.json", keys)
    new = old if after is None else owners(keywheel, "new.json", keys)
    wanted = (before, before if after is None else after)
    return keys[list(zip(old, new, strict=True)).index(wanted)].decode()


def fill(ask, count=600):
    ask(" ; ".join(f"SET k{i} {i}" for i in range(count)))


def phase():
    return json.loads(Path("store.json").read_text())["guard"]["phase"]


def stop_in_move(keywheel):
    mover = keywheel.start("migrate", "store.json", "new.json", "--rate", "2", "--json")
    eventually(lambda: phase() == "move")
    mover.send_signal(signal.SIGINT)
    summary = json.loads(mover.communicate(timeout=30)[0])
    assert (mover.returncode, summary["complete"], phase()) == (1, False, "move")


def test_the_client_finds_keys_as_the_server_does(fleet, client):
    ask = client()
    fill(ask, 20)
    assert all(server.keys() for server in fleet[:2])
    assert ask("lpush list a ; MGET k0 none list k1 k2 k3") == "1 ; [ 0 nil nil 1 2 3 ]"
    assert (
        ask("ZADD {z}a 1 x ; ZUNIONSTORE {z}b 1 {z}a ; OBJECT ENCODING {z}b") == "1 ; 1 ; listpack"
    )
    assert ask("EVAL return(redis.call('incr',KEYS[1])) 1 k7") == "8"
    assert ask("INCRBY big 9007199254740993 ; INCR list ; GET k1").startswith(
        "9007199254740993 ; WRONGTYPE"
    )


def test_the_client_refuses_by_name_before_anything_runs(fleet, client):
    ask = client()
    for command in (
        *(
            "BLPOP a 0",
            "XREAD BLOCK 0 STREAMS a 0",
            "FLUSHALL",
            "KEYS *",
            "MULTI",
            "WATCH a",
            "SELECT 1",
        ),
        *("SSUBSCRIBE a", "MOVE a 1", "SORT a BY w*", "COPY {a}1 {a}2 DB 1", "EVAL return(1) 0"),
        *(
            "MSET a 1 b 2",
            "RENAME a b",
            "GEORADIUS g 1 1 5 km STORE g STORE h",
            "NOSUCH a",
            "GET",
            f"DEL {EPOCH}",
        ),
    ):
        answer = ask(f"SET first 1 ; {command}")
        assert answer.lower().startswith(f'refused the command "{command.split()[0].lower()}'), (
            answer
        )
    assert ask("GET first") == "nil"


def test_a_write_whose_reply_is_lost_is_not_repeated(redis_fleet, guard, client):
    (server,) = redis_fleet(1)
    to_lose = [b"INCR", b"STRLEN"]

    def lose(request):
        return bool(to_lose) and to_lose[0] in request and bool(to_lose.pop(0))

    with Relay(server.port, lose) as relay:
        guard([relay])
        ask = client()
        assert ask("INCR n").startswith("UNKNOWN")
        assert ask("STRLEN n") == "1", "a read is tried again"
        assert (server("GET", "n"), to_lose) == (b"1", [])


def test_a_full_server_still_reads_and_deletes(keywheel, fleet, client):
    ask = client()
    key = key_on(keywheel, 0)
    ask(f"SET {key} 1")
    fleet[0]("CONFIG", "SET", "maxmemory", 1)
    answers = ask(f"GET {key} ; SET {key} 2 ; DEL {key} ; GET {key}").split(" ; ")
    assert [answer[:3] for answer in answers] == ["1", "OOM", "1", "nil"]


def test_a_server_that_lost_its_data_is_not_used_until_admitted(keywheel, fleet, client):
    ask = client()
    key = key_on(keywheel, 0)
    ask(f"SET {key} 1")
    fleet[0]("FLUSHALL")
    for command in (f"SET {key} 2", f"GET {key}"):
        assert "NOT RUN" in (answer := ask(command))
        assert "no epoch" in answer
    assert not fleet[0].keys()
    keywheel("guard", "store.json")
    assert ask(f"SET {key} 2") == "OK"


def test_every_type_ttl_database_and_binary_key_moves(keywheel, fleet):
    makers = [
        ("SET", "v"),
        ("RPUSH", "a", "b"),
        ("SADD", "a"),
        ("HSET", "f", "v"),
        ("ZADD", 1, "a"),
        ("XADD", "1-1", "f", "v"),
    ]
    keys = [b""] + [b"\xff\r\n %d" % i for i in range(1, 300)]
    expected = {}
    for database in (0, 9):
        for i, (key, owner) in enumerate(
            zip(keys, owners(keywheel, "old.json", keys), strict=True)
        ):
            name, *rest = makers[i % 6]
            ttl = [None, 500, 40 * 86400, None, 500][i % 5]
            expiry = [("EXPIRE", key, ttl)] if ttl else []
            fleet[owner].pipeline([("SELECT", database), (name, key, *rest), *expiry])
            expected[database, key] = fleet[owner].pipeline([("DUMP", key), ("PEXPIRETIME", key)])

    summary = keywheel.json("migrate", "store.json", "new.json")
    after = owners(keywheel, "new.json", keys)
    assert summary["copied"] == summary["deleted"] == 2 * after.count(2) > 0
    for database in (0, 9):
        for number, server in enumerate(fleet):
            server("SELECT", database)
            own = {key for key, owner in zip(keys, after, strict=True) if owner == number}
            assert set(server("KEYS", "*")) - {EPOCH.encode()} == own
            for key in own:
                assert (
                    server.pipeline([("DUMP", key), ("PEXPIRETIME", key)])
                    == expected[database, key]
                )
    assert "already" in keywheel("migrate", "store.json", "new.json")


@pytest.mark.parametrize("database", [0, 3])
@pytest.mark.parametrize("ending", [["new.json"], ["--revert"]])
def test_writes_during_a_stopped_migration_survive(keywheel, fleet, client, ending, database):
    ask = client(database=database)
    fill(ask)
    # This client's file never changes, so only the fence can stop it.
    keywheel("pull", "store.json", "frozen.json")
    frozen = client("frozen.json", database)
    stop_in_move(keywheel)
    written, deleted = key_on(keywheel, 0, 2), key_on(keywheel, 1, 2)
    assert ask(f"APPEND {written} x ; DEL {deleted}") == f"{len(written)} ; 1"
    assert "under way" in keywheel.error("publish", "old.json", "store.json", "--force")

    keywheel("migrate", "store.json", *ending)
    keywheel("pull", "store.json", "frozen.json")
    for reader in (ask, frozen):
        assert reader(f"MGET {written} {deleted}") == f"[ {written[1:]}x nil ]"
    assert [server("SELECT", database) for server in fleet]
    assert sum(len(server.keys()) for server in fleet) == 599
    assert (phase(), bool(fleet[2].keys())) == ("stable", ending == ["new.json"])


def test_a_client_that_cannot_learn_the_new_ring_writes_nothing(
    keywheel, fleet, client, monkeypatch
):
    keywheel("pull", "store.json", "frozen.json")
    with monkeypatch.context() as brief:
        brief.setenv("KEYWHEEL_SERVER_TIMEOUT", "0.5")
        frozen = client("frozen.json")
    key = key_on(keywheel, 0, 2)
    # A client with the usual timeout, which a busy machine cannot run out.
    assert client()(f"SET {key} before") == "OK"
    eventually(lambda: frozen(f"GET {key}") == "before")
    keywheel("migrate", "store.json", "new.json")
    assert frozen(f"SET {key} late").startswith("NOT RUN")
    assert frozen(f"GET {key}").startswith("NOT RUN")
    assert [server("GET", key) for server in fleet] == [None, None, b"before"]


def test_a_key_that_fails_stops_the_clean(keywheel, fleet, client):
    fill(client())
    key = key_on(keywheel, 0, 2)
    fleet[2]("ACL", "SETUSER", "default", "resetkeys", "~__keywheel__:*", "~k???")
    summary = keywheel.json("migrate", "store.json", "new.json", status=1)
    assert (summary["failed"] > 0, summary["deleted"], phase()) == (True, 0, "move")
    fleet[2]("ACL", "SETUSER", "default", "allkeys")
    keywheel("migrate", "store.json", "store.json")
    assert fleet[2]("GET", key) == key[1:].encode()


def test_strays_are_reported_and_deleted_only_when_asked(keywheel, fleet):
    dormant, idle = key_on(keywheel, 0, 2), key_on(keywheel, 1, 1)
    fleet[2]("SET", dormant, "left over")
    fleet[0]("SET", idle, "left over")
    assert dormant in keywheel.error("migrate", "store.json", "new.json")
    assert (fleet[2]("EXISTS", dormant), phase()) == (1, "stable")
    summary = keywheel.json("migrate", "store.json", "new.json", "--delete-strays")
    assert [stray["key"] for stray in summary["stray_examples"]] == [idle]
    assert (fleet[2]("EXISTS", dormant), fleet[0]("EXISTS", idle)) == (0, 1)


def test_preflight_refuses_and_publishes_nothing(
    keywheel, fleet, redis_fleet, servers, ring_of, client
):
    fill(client())
    before = Path("store.json").read_bytes()

    def refusal(third, **fields):
        message = keywheel.error(
            "migrate", "store.json", ring_of("bad.json", [*fleet[:2], third], **fields)
        )
        assert Path("store.json").read_bytes() == before
        return message

    assert "two names" in refusal(fleet[0])
    with Relay(fleet[0].port) as alias:
        assert "two names" in refusal(alias)
    assert "replicas" in refusal(fleet[2], replicas=2)
    for cause, flags in (
        ("a replica", ["--replicaof", "127.0.0.1", servers.free_port()]),
        ("Redis Cluster", ["--cluster-enabled", "yes", "--cluster-port", servers.free_port()]),
        ("could evict", ["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"]),
        ("would evict", ["--maxmemory", "500kb", "--maxmemory-policy", "volatile-lru"]),
        ("cannot restore", ["--rename-command", "RESTORE", ""]),
    ):
        assert cause in refusal(*redis_fleet(1, *flags))
    fleet[2]("SET", EPOCH, "abc 1 0")
    assert "another guarded fleet" in refusal(fleet[2])


def test_nothing_else_moves_a_guarded_fleets_keys(keywheel, fleet, ring_of, client):
    for words in (
        ["publish", "new.json", "store.json"],
        ["publish", ring_of("swapped.json", fleet[1::-1]), "store.json"],
        ["add", "store.json", "n2"],
        ["init", "store.json", "n0"],
    ):
        assert "keywheel migrate" in keywheel.error(*words, "--force")
    keywheel("set", "store.json", "--backend", "redis")
    assert client()("SET a 1") == "OK"

    edited = json.loads(Path("store.json").read_text())
    edited["nodes"][0]["weight"] = 5
    Path("edited.json").write_text(json.dumps(edited))
    assert "edited by hand" in client("edited.json")("SET a 2")

    keywheel("guard", "store.json", "--off")
    assert not any(server("EXISTS", EPOCH) for server in fleet)
    message = keywheel.error("migrate", "store.json", "new.json")
    assert "keywheel guard" in message
    assert "--writers-stopped" in message


def test_a_node_moves_to_a_new_address_with_its_data(keywheel, fleet, ring_of, client):
    fill(client())
    held = fleet[1].keys()
    keywheel("migrate", "store.json", ring_of("replaced.json", [fleet[0], fleet[2]]))
    assert (fleet[1].keys(), fleet[2].keys()) == (set(), held)


def test_the_rate_is_kept(keywheel, fleet, client):
    fill(client())
    start = time.monotonic()
    summary = keywheel.json("migrate", "store.json", "new.json", "--rate", "400")
    assert time.monotonic() - start >= (summary["copied"] + summary["deleted"] - 20) / 400 > 0.5


def test_an_acl_user_over_tls(
    keywheel, redis_fleet, servers, ring_of, client, tmp_path, monkeypatch
):
    files = make_certificates(tmp_path)
    tls = [
        "--tls-cert-file",
        files.cert,
        "--tls-key-file",
        files.key,
        "--tls-ca-cert-file",
        files.ca,
    ]
    fleet = []
    for port in (servers.free_port(), servers.free_port()):
        (server,) = redis_fleet(1, "--tls-port", port, *tls)
        server("ACL", "SETUSER", "mover", "on", ">hunter2", "allkeys", "+@all")
        server("CONFIG", "SET", "requirepass", "other")
        server.address = f"127.0.0.1:{port}"
        fleet.append(server)
    keywheel("publish", ring_of("old.json", fleet[:1]), "store.json")
    for name, value, complaint in (
        ("TLS", "1", "certificate verify failed"),
        ("CERT", files.cert, None),
        ("KEY", files.key, None),
        ("CA", files.ca, "needs a password"),
        ("USER", "mover", None),
        ("PASSWORD", "hunter3", "refused the user or the password"),
    ):
        monkeypatch.setenv(f"KEYWHEEL_SERVER_{name}", value)
        if complaint:
            assert complaint in (message := keywheel.error("guard", "store.json"))
            assert "hunter" not in message
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "hunter2")
    keywheel("guard", "store.json")
    ask = client()
    fill(ask)
    assert (
        keywheel.json("migrate", "store.json", ring_of("new.json", fleet))["copied"]
        == len(fleet[1].keys())
        > 0
    )
    assert ask("MGET k1 k2 k3 k4") == "[ 1 2 3 4 ]"


def test_only_a_promoted_replica_can_take_over(keywheel, fleet, redis_fleet, ring_of, client):
    fill(client())
    keywheel("migrate", "store.json", ring_of("replaced.json", [fleet[0], fleet[2]]))
    assert "keywheel migrate" in keywheel.error("publish", "old.json", "store.json")
    take_over = ["guard", "store.json", "--failover", "n1", "--address"]
    assert "not an up-to-date replica" in keywheel.error(*take_over, fleet[1].address)

    keywheel("pull", "store.json", "frozen.json")
    late = client("frozen.json")
    fleet[2]("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    (heir,) = redis_fleet(1, "--replicaof", "127.0.0.1", fleet[2].port)
    eventually(lambda: b"master_link_status:up" in heir("INFO", "replication"))
    assert "not an up-to-date replica" in keywheel.error(*take_over, heir.address)
    heir("REPLICAOF", "NO", "ONE")
    assert "is fenced" in keywheel(*take_over, heir.address)
    assert fleet[2]("GET", EPOCH) == heir("GET", EPOCH)
    keywheel("pull", "store.json", "frozen.json")
    key = key_on(keywheel, 1)
    assert late(f"INCR {key}") == heir("GET", key).decode() == str(int(key[1:]) + 1)


def test_marks_left_on_a_joining_server_hide_no_key(keywheel, fleet, client):
    fill(client())
    key = key_on(keywheel, 0, 2)
    fleet[2]("SADD", "__keywheel__:moved", key)
    keywheel("migrate", "store.json", "new.json")
    assert fleet[2]("GET", key) == key[1:].encode()


def test_nothing_is_deleted_if_the_target_evicts(keywheel, fleet):
    keys = [b"k%d" % i for i in range(300)]
    sides = zip(
        keys, owners(keywheel, "old.json", keys), owners(keywheel, "new.json", keys), strict=True
    )
    # Only the keys that move are large, so that an estimate from the ring is too low.
    for key, old, new in sides:
        fleet[old]("SET", key, os.urandom(100_000 if new == 2 else 1), "EX", 1000)
    fleet[2]("CONFIG", "SET", "maxmemory", "8mb", "maxmemory-policy", "volatile-lru")
    assert "would evict" in keywheel.error("migrate", "store.json", "new.json")
    fleet[2]("CONFIG", "SET", "maxmemory", 0)
    stop_in_move(keywheel)
    fleet[2]("CONFIG", "SET", "maxmemory", "8mb")
    assert "it evicted keys" in keywheel.error("migrate", "store.json", "new.json")
    assert len(fleet[0].keys() | fleet[1].keys()) == 300
    fleet[2]("CONFIG", "SET", "maxmemory", 0)
    keywheel("migrate", "store.json", "new.json")
    assert sum(len(server.keys()) for server in fleet) == 300
