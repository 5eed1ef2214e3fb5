"""`migrate --writers-stopped`, in what is peculiar to Redis."""

import re

import pytest
from certificates import make_certificates
from etcd import eventually
from relay import Relay
from servers import HOST
from stopped_move import DAY, KEYS, put


def test_a_guarded_ring_is_refused(redis_fleet, move, keywheel):
    change = move(redis_fleet(1), redis_fleet(1))
    keywheel("guard", change.rings[0])
    assert "guarded" in change.error()


def test_redis_types_databases_and_expiry(redis_fleet, move):
    old, new = redis_fleet(2)
    members = [f"member{i}" * (i % 9) + str(i) for i in range(2100)]
    reads = {}
    for write, read in [
        (("SET", b"\0\xff \r\n", b"\0\r\n"), ("GET",)),
        (("SET", b"", "empty"), ("GET",)),
        (("SET", "soon", 1, "EX", 1000), ("PEXPIRETIME",)),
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
    # These reads fill in the HyperLogLog's cached count, and on Redis 7.0 reorder the hash tables.
    altered = ("hll", "set", "hash") if old.info("redis_version").startswith("7.0.") else ("hll",)
    dumps = {key: old("DUMP", key) for key in altered}
    assert read_all(new) == read_all(old)
    assert all(old("DUMP", key) != dump for key, dump in dumps.items())
    assert change.run("--finish")["deleted"] == len(reads)
    assert b"keys=" not in old("INFO", "keyspace")


@pytest.mark.parametrize(
    "write",
    [
        ("DEL", "timed"),
        ("EXPIRE", "timed", 5000),
        ("SET", "timed", "other", "KEEPTTL"),
        ("SET", "added", 1, "EX", 500),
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


def test_a_restart_does_not_hide_a_write_to_a_source(redis_fleet, move, restart):
    old, new = redis_fleet(2)
    change = move([old], [new]).fill()
    change.run()
    counted = int(old.info("rdb_changes_since_last_save"))
    old.pipeline([("SET", KEYS[0], "late"), ("SAVE",)])
    restart(old)
    # Bring the count of writes back to the record's, so that only the restart differs.
    old.pipeline([("SET", KEYS[1], KEYS[1])] * counted)
    assert int(old.info("rdb_changes_since_last_save")) == counted
    assert f"{old.address}: it has restarted" in change.error("--finish")
    assert len(old.keys()) == len(KEYS)


@pytest.mark.parametrize("is_written", [False, True])
def test_a_copy_goes_on_after_its_target_restarts_unless_it_was_written(
    redis_fleet, move, tap, restart, is_written
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = move([old], [new]).fill()
    change.kill_at(target, new.keys)
    key = min(new.keys())
    if is_written:
        new("SET", key, "newer")
    new("SAVE")
    restart(new)
    if is_written:
        assert key.decode() in change.error()
        assert (old("GET", key), new("GET", key)) == (key, b"newer")
    else:
        change.complete()
        assert change.is_done()


def test_verify_finds_a_copy_that_went_missing(redis_fleet, move):
    old, new = redis_fleet(2)
    put(old, {key: key for key in KEYS[:100]})
    change = move([old], [new])

    def expire(key):
        new("RESTORE", key, 1, new("DUMP", key), "REPLACE", "ABSTTL")

    with change.meddling(new, expire) as removed:
        message = change.error()
        assert f'1 moving key that {old.address} has, such as "{removed[0].decode()}"' in message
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
    assert "would evict" in change.survey()["notes"][0]
    assert "would evict" in change.error()
    assert not new.keys()


def test_a_dry_run_does_not_count_the_room_of_copies_twice(redis_fleet, move):
    [old], [new] = redis_fleet(1), redis_fleet(1, "--maxmemory", "16mb")
    put(old, dict.fromkeys(KEYS[:100], b"x" * 100_000))
    change = move([old], [new])
    assert change.survey()["notes"] == []
    change.run()
    (note,) = change.survey()["notes"]
    assert "does not own yet (100)" in note


def test_the_room_for_small_keys_includes_their_tables(redis_fleet, move):
    old, new = redis_fleet(2)

    def used():
        return int(re.search(rb"used_memory:(\d+)", new("INFO", "memory"))[1])

    put(old, {b"key:%d" % i: b"value" for i in range(50_000)}, seconds=1000)
    change = move([old], [new])
    before = used()
    (flow,) = change.survey()["flows"]
    change.complete()
    assert flow["bytes"] == pytest.approx(used() - before, rel=0.25)


def test_a_write_between_the_two_reads_of_a_hyperloglog_fails_the_copy(redis_fleet, move):
    old, new = redis_fleet(2)
    old("PFADD", "visitors", "early")
    added = []

    def add(request):
        if b"\nGET\r\n$8\r\nvisitors\r\n" in request and not added:
            added.append(old("PFADD", "visitors", "late"))

    with Relay(old.port, add) as relay:
        old.address = relay.address
        change = move([old], [new])
        assert '"visitors"' in change.error()
        assert (added, new("PFCOUNT", "visitors")) == ([1], 1)
        assert "not complete" in change.error("--finish")
        change.complete("--restart")
    assert new("PFCOUNT", "visitors") == 2
