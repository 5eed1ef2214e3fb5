"""A copy that is taken for the store, and a store that has gone back in time."""

import json
import shutil
from pathlib import Path

import pytest
from advice import follow
from mishaps import kill
from online_move import EPOCH, as_filled, phase, read
from stopped_move import KEYS


def test_a_copy_of_the_store_is_refused(keywheel, redis_fleet, online_move, client):
    two = redis_fleet(2)
    change = online_move(two[:1], two).fill()
    keywheel("pull", "store.json", "copy.json")
    for words in (("migrate", "copy.json", "new.json"), ("guard", "copy.json", "--off")):
        message = keywheel.error(*words)
        assert "not the store" in message
    assert "Clients can use every server" in follow(keywheel, message, "the store in its place")
    assert read(client(), KEYS) == as_filled(KEYS)
    assert change.originals_intact()
    assert not two[1].keys()


@pytest.mark.parametrize("history_too", [False, True], ids=["file", "file and history"])
@pytest.mark.parametrize("when", ["move", "clean", "stable"])
def test_a_store_that_was_rolled_back_is_seen_and_restored(
    keywheel, redis_fleet, online_move, tap, client, history_too, when
):
    two = redis_fleet(2)
    target = tap(two[1])
    change = online_move(two[:1], two).fill()
    store, history = Path("store.json"), Path("store.json.history")
    earlier = store.read_bytes()
    shutil.copytree(history, "earlier.history")
    if when == "stable":
        change.run()
    else:
        change.kill_at(
            target, two[1].keys if when == "move" else lambda: change.count() < len(KEYS)
        )
    key = change.moving[0]
    # One that followed the store itself would write to its history.
    keywheel("pull", "store.json", "frozen.json")
    assert client("frozen.json")(f"SET {key.decode()} newer") == "OK"
    store.write_bytes(earlier)
    if history_too:
        shutil.rmtree(history)
        Path("earlier.history").rename(history)

    health = keywheel.json("status", "store.json", "--live", status=1)["live"]
    assert [server["epoch"] for server in health["servers"]] == ["ahead"]
    for words in (change.words, ("guard", "store.json"), ("guard", "store.json", "--off")):
        assert "behind its servers" in keywheel.error(*words)
    follow(keywheel, health["advice"], "the ring that the servers are on")
    assert phase() == when
    expected = as_filled(KEYS) | {key: b"newer"}
    assert read(client(), KEYS) == expected
    change.run()
    assert read(client(), KEYS) == expected
    assert two[1].keys() == set(change.moving)


def test_a_store_from_before_its_guard_is_restored(keywheel, redis_fleet, online_move, client):
    two = redis_fleet(2)
    online_move(two[:1], two).fill().run()
    shutil.copy("old.json", "store.json")
    follow(keywheel, keywheel.error("guard", "store.json"), "If the store was rolled back")
    assert read(client(), KEYS) == as_filled(KEYS)


@pytest.mark.parametrize("history_too", [False, True], ids=["file", "file and history"])
def test_only_a_server_that_has_left_knows_that_there_was_a_guard(
    keywheel, redis_fleet, online_move, client, history_too
):
    old, new = redis_fleet(2)
    online_move([old], [new]).fill().run()
    keywheel("pull", "store.json@1", "first.json")
    if history_too:
        shutil.rmtree("store.json.history")
    shutil.copy("first.json", "store.json")
    message = keywheel.error("guard", "store.json")
    assert "rolled back" in message
    if not history_too:
        follow(keywheel, message, "was rolled back")
        assert read(client(), KEYS) == as_filled(KEYS)


def test_a_server_from_a_history_that_was_undone_can_join_anew(keywheel, guarded):
    fleet, _, fingerprint = guarded[0]("GET", EPOCH).split()
    guarded[2]("SET", EPOCH, b" ".join([fleet, b"9", fingerprint]))
    message = keywheel.error("migrate", "store.json", "new.json")
    follow(keywheel, message, "join anew")
    assert "Clients can use every server" in keywheel("status", "store.json", "--live")


def test_a_joining_server_that_is_ahead_is_asked_for_its_ring(
    keywheel, redis_fleet, online_move, client
):
    first, second = redis_fleet(2)
    change = online_move([first], [first, second]).fill()
    earlier, epoch = Path("store.json").read_bytes(), first("GET", EPOCH)
    change.run()
    Path("store.json").write_bytes(earlier)
    first("SET", EPOCH, epoch)
    follow(keywheel, keywheel.error(*change.words), "the ring that the servers are on")
    assert read(client(), KEYS) == as_filled(KEYS)


@pytest.mark.parametrize("case", ["guarded move", "stopped move", "no move", "others down"])
def test_an_epoch_from_before_the_guard_was_ended_does_not_bring_its_ring_back(
    keywheel, redis_fleet, online_move, case
):
    first, second = redis_fleet(2)
    old = [first, second] if case == "no move" else [first]
    change = online_move(old, [first, second]).fill()
    snapshot = {key: first("GET", key) for key in first("KEYS", "*keywheel*")}
    assert EPOCH.encode() in snapshot
    if case in ("guarded move", "others down"):
        change.run()
    keywheel("guard", "store.json", "--off")
    if case == "stopped move":
        keywheel("migrate", "old.json", "new.json", "--writers-stopped")
        keywheel("publish", "new.json", "store.json")
        keywheel("migrate", "old.json", "new.json", "--writers-stopped", "--finish")
    for key, value in snapshot.items():
        first("SET", key, value)
    ring, held = Path("store.json").read_bytes(), second.keys()
    if case == "others down":
        kill(second)

    message = keywheel.error("guard", "store.json", "--restore")
    follow(keywheel, message, "To keep the store's ring")
    assert Path("store.json").read_bytes() == ring
    assert first("GET", EPOCH) is None
    if case != "others down":
        assert "Clients can use every server" in keywheel("status", "store.json", "--live")
        assert held
        assert second.keys() == held


def test_a_long_history_from_before_the_guard_is_no_sign_that_it_was_ended(
    keywheel, redis_fleet, ring_of
):
    stays, leaves, joins = redis_fleet(3)
    ring_of("old.json", [stays, leaves])
    ring_of("new.json", [stays, joins])
    keywheel("publish", "old.json", "store.json")
    node = json.loads(Path("old.json").read_text())["nodes"][0]["name"]
    for zone in range(101):
        keywheel("set", "store.json", node, "--zone", f"z{zone}")
    earlier = Path("store.json").read_bytes()
    shutil.copytree("store.json.history", "earlier.history")
    keywheel("guard", "store.json")
    keywheel("migrate", "store.json", "new.json")
    latest = keywheel("pull", "store.json")
    leaves("FLUSHALL")
    Path("store.json").write_bytes(earlier)
    shutil.rmtree("store.json.history")
    Path("earlier.history").rename("store.json.history")
    keywheel("guard", "store.json", "--restore")
    assert keywheel("pull", "store.json") == latest


def test_a_restore_that_meets_a_dead_server_says_that_it_changed_the_store(
    keywheel, redis_fleet, online_move
):
    two = redis_fleet(2)
    online_move(two[:1], two).fill().run()
    shutil.copy("old.json", "store.json")
    kill(two[1])
    assert "it now has the ring of epoch 4" in keywheel.error("guard", "store.json", "--restore")


def test_status_lets_a_ring_with_no_guard_become_the_store(keywheel, redis_fleet, online_move):
    two = redis_fleet(2)
    online_move(two[:1], two).fill().run()
    keywheel("publish", "old.json", "moved.json")
    advice = keywheel.json("status", "moved.json", "--live", status=1)["live"]["advice"]
    follow(keywheel, advice, "has been moved here")
    assert keywheel("pull", "moved.json") == keywheel("pull", "store.json")
