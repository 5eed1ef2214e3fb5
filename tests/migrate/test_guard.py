"""What the guard refuses, and what it lets through: preflight, other edits and failover."""

import json
from pathlib import Path

import pytest
from advice import commands, follow
from etcd import eventually
from online_move import EPOCH, fill, key_on, phase
from relay import Relay


def test_strays_are_reported_and_deleted_only_when_asked(keywheel, guarded):
    dormant, idle = key_on(keywheel, 0, 2), key_on(keywheel, 1, 1)
    guarded[2]("SET", dormant, "left over")
    guarded[0]("SET", idle, "left over")
    assert dormant in keywheel.error("migrate", "store.json", "new.json")
    assert (guarded[2]("EXISTS", dormant), phase()) == (1, "stable")
    summary = keywheel.json("migrate", "store.json", "new.json", "--delete-strays")
    assert [stray["key"] for stray in summary["stray_examples"]] == [idle]
    assert (guarded[2]("EXISTS", dormant), guarded[0]("EXISTS", idle)) == (0, 1)


def test_preflight_refuses_and_publishes_nothing(
    keywheel, guarded, redis_fleet, servers, ring_of, client
):
    fill(client())
    before = Path("store.json").read_bytes()

    def refusal(third, **fields):
        message = keywheel.error(
            "migrate", "store.json", ring_of("bad.json", [*guarded[:2], third], **fields)
        )
        assert Path("store.json").read_bytes() == before
        return message

    with Relay(guarded[0].port) as alias:
        assert "two names" in refusal(alias)
    assert "replicas" in refusal(guarded[2], replicas=2)
    for cause, flags in (
        ("a replica", ["--replicaof", "127.0.0.1", servers.free_port()]),
        ("Redis Cluster", ["--cluster-enabled", "yes", "--cluster-port", servers.free_port()]),
        ("could evict", ["--maxmemory", "1gb", "--maxmemory-policy", "allkeys-lru"]),
        ("would evict", ["--maxmemory", "500kb", "--maxmemory-policy", "volatile-lru"]),
        ("cannot restore", ["--rename-command", "RESTORE", ""]),
    ):
        assert cause in refusal(*redis_fleet(1, *flags))
    guarded[2]("SET", EPOCH, "abc 1 0")
    assert "another guarded fleet" in refusal(guarded[2])


def test_nothing_else_moves_a_guarded_fleets_keys(keywheel, guarded, ring_of, client):
    for words in (
        ["publish", "new.json", "store.json"],
        ["publish", ring_of("swapped.json", guarded[1::-1]), "store.json"],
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
    assert not any(server("EXISTS", EPOCH) for server in guarded)
    message = keywheel.error("migrate", "store.json", "new.json")
    assert "keywheel guard" in message
    assert "--writers-stopped" in message


def test_only_a_promoted_replica_can_take_over(keywheel, guarded, redis_fleet, ring_of, client):
    fill(client())
    keywheel("migrate", "store.json", ring_of("replaced.json", [guarded[0], guarded[2]]))
    assert "keywheel migrate" in keywheel.error("publish", "old.json", "store.json")
    take_over = ["guard", "store.json", "--failover", "n1", "--address"]
    assert "not an up-to-date replica" in keywheel.error(*take_over, guarded[1].address)

    keywheel("pull", "store.json", "frozen.json")
    late = client("frozen.json")
    guarded[2]("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    (heir,) = redis_fleet(1, "--replicaof", "127.0.0.1", guarded[2].port)
    eventually(lambda: b"master_link_status:up" in heir("INFO", "replication"))
    assert "not an up-to-date replica" in keywheel.error(*take_over, heir.address)
    heir("REPLICAOF", "NO", "ONE")
    assert "are shut out" in keywheel(*take_over, heir.address)
    assert guarded[2]("GET", EPOCH).split() == [*heir("GET", EPOCH).split()[:2], b"left"]
    keywheel("pull", "store.json", "frozen.json")
    key = key_on(keywheel, 1)
    assert late(f"INCR {key}") == heir("GET", key).decode() == str(int(key[1:]) + 1)


@pytest.mark.parametrize("store", ["old.json", "store.json"], ids=["a plain file", "a store"])
@pytest.mark.parametrize("way", ["online", "stopped"])
def test_the_advice_for_a_fleet_with_no_guard_can_be_pasted(
    keywheel, redis_fleet, move, store, way
):
    two = redis_fleet(2)
    change = move(two[:1], two).fill()
    keywheel("publish", "old.json", "store.json")
    message = keywheel.error("migrate", store, "new.json")
    if way == "online":
        follow(keywheel, message, "migrate online")
    else:
        copy, finish = commands(message, "stop the writers")
        keywheel(*copy)
        if store == "store.json":
            keywheel("publish", "new.json", store)
        keywheel(*finish)
    assert change.is_done()


def test_other_commands_on_a_fleet_with_no_guard_name_no_new_ring(keywheel, redis_fleet, ring_of):
    keywheel("publish", ring_of("old.json", redis_fleet(2)), "ring.json")
    for words in (("migrate", "ring.json", "--revert"), ("guard", "ring.json", "--drop", "n0")):
        message = keywheel.error(*words)
        assert "not guarded" in message
        assert "--writers-stopped" not in message
