"""`guard --failover`, when more than one thing has gone wrong."""

import json
import shutil
from pathlib import Path

import pytest
from advice import commands, follow
from mishaps import kill, promote, replica_of
from online_move import as_filled, phase, read
from stopped_move import KEYS, MARKER


def test_two_primaries_die_together(keywheel, redis_fleet, online_move, client):
    three = redis_fleet(3)
    online_move(three, three).fill()
    heirs = [replica_of(redis_fleet, primary) for primary in three[:2]]
    for heir, primary in zip(heirs, three, strict=False):
        promote(heir, primary)
        kill(primary)
    message = keywheel.run("status", "store.json", "--live", status=1).stderr.decode()
    for heir, primary in zip(heirs, three, strict=False):
        follow(keywheel, message, f"replica of {primary.address}", heir.address)
    assert read(client(), KEYS) == as_filled(KEYS)
    keywheel("status", "store.json", "--live")


@pytest.mark.parametrize("dying", [0, 1], ids=["source", "target"])
@pytest.mark.parametrize("when", ["move", "clean"])
def test_a_primary_dies_in_mid_move(keywheel, redis_fleet, online_move, tap, client, dying, when):
    two = redis_fleet(2)
    target = tap(two[1])
    change = online_move(two[:1], two).fill()
    heir = replica_of(redis_fleet, two[dying])
    change.kill_at(target, two[1].keys if when == "move" else lambda: change.count() < len(KEYS))
    assert phase() == when
    ask = client()
    written, deleted = change.moving[:2]
    assert ask(f"SET {written.decode()} newer ; DEL {deleted.decode()}") == "OK ; 1"
    promote(heir, two[dying])
    kill(two[dying])
    message = keywheel.run("status", "store.json", "--live", status=1).stderr.decode()
    follow(keywheel, message, "has been made a primary", heir.address)
    assert phase() == "stable"
    assert read(client(), KEYS) == as_filled(set(KEYS) - {deleted}) | {written: b"newer"}
    assert len(heir.keys()) + len(two[1 - dying].keys()) == len(KEYS) - 1


@pytest.mark.parametrize("others_too", [False, True], ids=["its primary lives", "both are dead"])
def test_another_nodes_replica_is_refused(keywheel, redis_fleet, online_move, others_too):
    two = redis_fleet(2)
    online_move(two, two).fill()
    wrong = replica_of(redis_fleet, two[1])
    promote(wrong, two[1])
    for server in two[: 1 + others_too]:
        kill(server)
    before = Path("store.json").read_bytes()
    message = keywheel.error("guard", "store.json", "--failover", "n0", "--address", wrong.address)
    assert f"of {two[1].address}" in message
    assert Path("store.json").read_bytes() == before


def test_a_replica_takes_over_after_another_node_is_dropped(
    keywheel, redis_fleet, online_move, client
):
    three = redis_fleet(3)
    online_move(three, three).fill()
    heir = replica_of(redis_fleet, three[0])
    promote(heir, three[0])
    kept = heir.keys() | three[1].keys()
    kill(three[0])
    kill(three[2])
    keywheel("guard", "store.json", "--drop", "n2")
    message = keywheel.error("guard", "store.json", "--failover", "n0", "--address", heir.address)
    follow(keywheel, message, "as it is")
    assert read(client(), KEYS) == as_filled(kept)


def test_only_the_replica_knows_that_the_store_was_rolled_back(
    keywheel, redis_fleet, online_move, client
):
    two = redis_fleet(2)
    change = online_move(two, two[:1]).fill()
    earlier = Path("store.json").read_bytes()
    shutil.copytree("store.json.history", "earlier.history")
    change.run()
    heir = replica_of(redis_fleet, two[0])
    promote(heir, two[0])
    for server in two:
        kill(server)
    Path("store.json").write_bytes(earlier)
    shutil.rmtree("store.json.history")
    Path("earlier.history").rename("store.json.history")
    message = keywheel.error("guard", "store.json", "--failover", "n0", "--address", heir.address)
    assert "rolled back" in message
    message = keywheel.error(*commands(message, "the ring that this server is on")[0])
    follow(keywheel, message, "has been made a primary", heir.address)
    assert read(client(), KEYS) == as_filled(KEYS)


def begin_a_later_attempt(server, **fields):
    """What a second mover leaves if it begins just as the first enters the next phase."""
    _, order, rest = server("GET", MARKER).decode().split(" ", 2)
    server("SET", MARKER, f"2 {int(order) // 4 * 4 + 4} {json.dumps(json.loads(rest) | fields)}")


def overwrite(ask, keys):
    assert keys
    assert ask(" ; ".join(f"SET {key.decode()} newer" for key in keys)).startswith("OK")
    return dict.fromkeys(keys, b"newer")


def succeed(redis_fleet, primary):
    """Kills it, and returns its replica, which has been made a primary."""
    heir = replica_of(redis_fleet, primary)
    promote(heir, primary)
    kill(primary)
    return heir


@pytest.mark.parametrize("dying", [0, 1], ids=["source", "target"])
def test_a_second_movers_record_does_not_get_old_copies_put_over_writes(
    keywheel, redis_fleet, online_move, tap, client, dying
):
    two = redis_fleet(2)
    target = tap(two[1])
    change = online_move(two[:1], two).fill()
    change.kill_at(target, lambda: change.count() < len(KEYS))
    for server in two:
        begin_a_later_attempt(server)
    written = overwrite(client(), two[0].keys() & set(change.moving))
    heir = succeed(redis_fleet, two[dying])
    keywheel("guard", "store.json", "--failover", f"n{dying}", "--address", heir.address)
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(KEYS) | written


@pytest.mark.parametrize("reached", [(0,), (0, 1)], ids=["on the source", "on both"])
@pytest.mark.parametrize("target_fate", ["fails over", "comes back"])
def test_nor_does_it_when_the_target_is_down_during_another_failover(
    keywheel, redis_fleet, online_move, tap, client, reached, target_fate
):
    two = redis_fleet(2)
    target = tap(two[1])
    change = online_move(two[:1], two).fill()
    change.kill_at(target, lambda: change.count() < len(KEYS))
    for index in reached:
        begin_a_later_attempt(two[index])
    written = overwrite(client(), two[0].keys() & set(change.moving))
    heirs = [succeed(redis_fleet, server) for server in two[: 1 + (target_fate == "fails over")]]
    target.cut()
    for index, heir in enumerate(heirs):
        keywheel("guard", "store.json", "--failover", f"n{index}", "--address", heir.address)
    target.refusing = False
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(KEYS) | written


def test_nor_when_the_stores_history_is_lost_too(keywheel, redis_fleet, online_move, tap, client):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [new]).fill()
    change.kill_at(target, lambda: change.count() < len(KEYS))
    begin_a_later_attempt(old)
    written = overwrite(client(), old.keys())
    heir = succeed(redis_fleet, old)
    target.cut()
    keywheel("guard", "store.json", "--failover", "n0", "--address", heir.address)
    shutil.rmtree("store.json.history")
    target.refusing = False
    keywheel("guard", "store.json", "--restore", "--force")
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(KEYS) | written


def test_without_the_history_what_a_target_has_lost_is_in_doubt(
    keywheel, redis_fleet, online_move, tap, restart, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [new]).fill()
    with target.at(lambda: phase() == "move" and new.keys(), lambda: new("SAVE")):
        change.kill_at(target, lambda: phase() == "clean")
    restart(new)
    assert len(new.keys()) < len(KEYS)
    shutil.rmtree("store.json.history")
    keywheel("guard", "store.json", "--restore", "--force")
    follow(keywheel, keywheel.error("migrate", "store.json", "store.json"), "To copy again")
    assert read(client(), KEYS) == as_filled(KEYS)


@pytest.mark.parametrize("dying", [0, 1], ids=["source", "target"])
def test_the_record_of_a_mover_that_never_began_does_not_get_marks_erased(
    keywheel, redis_fleet, online_move, tap, client, dying
):
    old, new = two = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(target, new.keys)
    begin_a_later_attempt(old, move="online 1")
    written = overwrite(client(), change.moving)
    heir = succeed(redis_fleet, two[dying])
    keywheel("guard", "store.json", "--failover", f"n{dying}", "--address", heir.address)
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(KEYS) | written


@pytest.mark.parametrize("failovers", [2, 3])
def test_a_failed_servers_address_is_used_again(
    keywheel, redis_fleet, online_move, tap, client, failovers
):
    old, new = redis_fleet(2)
    reused = tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(reused, lambda: change.count() < len(KEYS))
    deleted = min(old.keys() & set(change.moving))
    assert client()(f"DEL {deleted.decode()}") == "1"
    heir = succeed(redis_fleet, new)
    keywheel("guard", "store.json", "--failover", "n1", "--address", heir.address)
    reused.upstream = succeed(redis_fleet, old).port
    keywheel("guard", "store.json", "--failover", "n0", "--address", reused.address)
    if failovers == 3:
        heir = succeed(redis_fleet, heir)
        keywheel("guard", "store.json", "--failover", "n1", "--address", heir.address)
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(set(KEYS) - {deleted})
