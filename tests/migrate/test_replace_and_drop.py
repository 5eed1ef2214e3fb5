"""`guard --replace` and `--drop`: a guarded server is gone for good, and had no replica."""

import json
import re
import shutil
from pathlib import Path

import pytest
from advice import follow
from mishaps import kill
from online_move import as_filled, phase, read
from stopped_move import KEYS, MARKER, Move, put

WAYS = {"replace": "there is an empty server", "drop": "the others are to share"}


def complaint(keywheel):
    return keywheel.run("status", "store.json", "--live", status=1).stderr.decode()


def addresses():
    return {node["address"] for node in json.loads(Path("store.json").read_text())["nodes"]}


@pytest.fixture(params=["wheel", "maglev"])
def guarded_move(request, keywheel, write_ring):
    """Under maglev, losing a node also moves keys between the others."""

    def make(old, new):
        change = Move(keywheel, write_ring, old, new)
        for ring in change.rings if request.param == "maglev" else ():
            nodes = json.loads(ring.read_text())["nodes"]
            write_ring(ring.name, nodes, scheme="maglev", options={"table_size": 251})
        keywheel("publish", "old.json", "store.json")
        keywheel("guard", "store.json")
        change.words = ("migrate", "store.json", "new.json")
        return change.fill()

    return make


@pytest.mark.parametrize("how", WAYS)
def test_only_its_keys_are_lost(keywheel, redis_fleet, guarded_move, client, how):
    *three, spare = redis_fleet(4)
    guarded_move(three, three)
    lost = three[1].keys()
    kept = sorted(set(KEYS) - lost)
    ask = client()
    kill(three[1])
    assert read(ask, kept) == as_filled(kept)

    report = follow(keywheel, complaint(keywheel), WAYS[how], spare.address)
    assert f"The keys that only {three[1].address} held are lost" in report
    assert int(re.search(r"about (\d+) keys", report)[1]) == pytest.approx(len(lost), rel=0.3)
    assert three[1].address not in addresses()
    assert (spare.address in addresses()) == (how == "replace")
    assert read(client(), KEYS) == as_filled(kept)
    assert ask(f"SET {min(kept).decode()} newer") == client()(f"SET {min(lost).decode()} 1") == "OK"
    keywheel("status", "store.json", "--live")


@pytest.mark.parametrize("how", WAYS)
@pytest.mark.parametrize("dying", [1, 2], ids=["source", "target"])
@pytest.mark.parametrize("when", ["move", "clean"])
def test_in_mid_move_every_key_that_another_server_holds_is_kept(
    keywheel, redis_fleet, guarded_move, tap, client, how, dying, when
):
    *three, spare = redis_fleet(4)
    target = tap(three[2])
    change = guarded_move(three[:2], three)
    originals = {server: server.keys() for server in three[:2]}

    def has_deleted():
        return any(keys - server.keys() for server, keys in originals.items())

    change.kill_at(target, three[2].keys if when == "move" else has_deleted)
    assert phase() == when
    kill(three[dying])
    others = [server for server in three if server is not three[dying]]
    kept = others[0].keys() | others[1].keys()

    follow(keywheel, complaint(keywheel), WAYS[how], spare.address)
    assert phase() == "stable"
    assert read(client(), KEYS) == as_filled(kept)
    assert sum(len(server.keys()) for server in (*others, spare)) == len(kept)
    keywheel("status", "store.json", "--live")


def test_a_server_in_working_order_is_not_given_up(keywheel, guarded):
    before = Path("store.json").read_bytes()
    for flags in (("--drop", "n1"), ("--replace", "n1", "--address", guarded[2].address)):
        assert "in working order" in keywheel.error("guard", "store.json", *flags)
    assert Path("store.json").read_bytes() == before


@pytest.mark.parametrize("how", WAYS)
def test_leftover_keys_do_not_come_back_to_life(keywheel, redis_fleet, online_move, client, how):
    *two, spare = redis_fleet(3)
    online_move(two, two).fill()
    leftovers = sorted(two[1].keys())[:2]
    put(spare if how == "replace" else two[0], dict.fromkeys(leftovers, b"stale"))
    kill(two[1])
    flags = ("--address", spare.address) if how == "replace" else ()
    message = keywheel.error("guard", "store.json", f"--{how}", "n1", *flags)
    assert "as you asked: 2 keys" in follow(keywheel, message, "this discards 2 keys")
    assert read(client(), leftovers) == {}


def test_a_target_is_dropped_in_clean_while_a_source_is_down(
    keywheel, redis_fleet, guarded_move, tap, restart, client
):
    three = redis_fleet(3)
    target = tap(three[2])
    change = guarded_move(three[:2], three)
    change.kill_at(target, lambda: phase() == "clean")
    kept = three[0].keys() | three[1].keys()
    three[1]("SAVE")
    kill(three[1])
    kill(three[2])
    keywheel.error("guard", "store.json", "--drop", "n2")
    restart(three[1])
    follow(keywheel, keywheel.error("migrate", "store.json", "store.json"), "To copy again")
    assert read(client(), KEYS) == as_filled(kept)


def test_a_caches_target_is_dropped_while_its_source_is_down(
    keywheel, redis_fleet, online_move, tap, client
):
    old, heir, dying = redis_fleet(3)
    source = tap(old)
    change = online_move([old], [heir, dying]).fill()
    keywheel("guard", "store.json", "--data", "cache")
    change.kill_at(source, lambda: phase() == "move")
    key = min(key for key in KEYS if change.target[key] is dying)
    assert client()(f"SET {key.decode()} newer") == "OK"
    kill(dying)
    source.cut()
    keywheel.error("guard", "store.json", "--drop", "n2")
    assert dying.address not in addresses()
    source.refusing = False
    assert read(client(), [key]) == {}
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), [key]) == {}


@pytest.mark.parametrize("data", ["durable", "cache"])
def test_leftover_keys_do_not_come_back_in_mid_move(
    keywheel, redis_fleet, online_move, tap, client, data
):
    dying, heir = redis_fleet(2)
    target = tap(heir)
    change = online_move([dying], [dying, heir]).fill()
    keywheel("guard", "store.json", "--data", data)
    leftovers = sorted(set(KEYS) - set(change.moving))[:2]
    put(heir, dict.fromkeys(leftovers, b"stale"))
    change.kill_at(target, lambda: phase() == "move")
    kill(dying)
    words = ("guard", "store.json", "--drop", "n0")
    if data == "cache":
        keywheel(*words)
    else:
        follow(keywheel, keywheel.error(*words), "this discards 2 keys")
    assert read(client(), leftovers) == {}


@pytest.mark.parametrize("role", ["target", "source"])
def test_an_heir_that_goes_back_to_before_it_was_one_does_not_vouch_for_that_part(
    keywheel, redis_fleet, online_move, tap, restart, client, role
):
    *two, dying = redis_fleet(3)
    taps = {server: tap(server) for server in two}
    heir, old = sorted(two, key=lambda server: server.address)
    source = taps[old]
    rings = ([old], [heir, dying]) if role == "target" else ([old, heir], [old, heir, dying])
    change = online_move(*rings).fill()
    change.kill_at(source, lambda: change.count() < len(KEYS))
    kept = old.keys() | heir.keys()
    heir("SAVE")
    kill(dying)
    with source.at(lambda: dying.address not in addresses(), source.cut):
        keywheel.error("guard", "store.json", "--drop", "n2")
    restart(heir)
    source.refusing = False
    follow(keywheel, keywheel.error("migrate", "store.json", "store.json"), "To copy again")
    assert read(client(), KEYS) == as_filled(kept)


@pytest.mark.parametrize("keeps_history", [True, False])
def test_a_target_that_was_out_of_reach_during_a_drop_keeps_its_writes_and_deletes(
    keywheel, redis_fleet, online_move, tap, client, keeps_history
):
    old, heir, away, dying = redis_fleet(4)
    source, link = tap(old), tap(away)
    change = online_move([old], [heir, away, dying]).fill()
    change.kill_at(source, lambda: phase() == "clean")
    ask = client()
    written, deleted, *_ = sorted(away.keys() & old.keys())
    keywheel("guard", "store.json")
    assert ask(f"SET {written.decode()} newer ; DEL {deleted.decode()}") == "OK ; 1"
    link.cut()
    kill(dying)
    assert away.address in keywheel.error("guard", "store.json", "--drop", "n3")
    assert dying.address not in addresses()
    link.refusing = False
    if not keeps_history:
        shutil.rmtree("store.json.history")
        keywheel("guard", "store.json", "--restore", "--force")
    keywheel("migrate", "store.json", "store.json")
    assert read(client(), KEYS) == as_filled(set(KEYS) - {deleted}) | {written: b"newer"}


@pytest.mark.parametrize("loss", ["all but its epoch", "another's data"])
def test_becoming_an_heir_does_not_hide_what_a_target_has_lost(
    keywheel, redis_fleet, online_move, tap, client, loss
):
    old, heir, dying = redis_fleet(3)
    source = tap(old)
    change = online_move([old], [heir, dying]).fill()
    change.kill_at(source, lambda: change.count() < len(KEYS))
    kept = old.keys()
    heir("DEL", MARKER, *heir.keys())
    if loss == "another's data":
        heir("SET", MARKER, dying("GET", MARKER))
    kill(dying)
    follow(keywheel, keywheel.error("guard", "store.json", "--drop", "n2"), "To copy again")
    assert read(client(), KEYS) == as_filled(kept)
