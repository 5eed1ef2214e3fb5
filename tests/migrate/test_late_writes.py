"""Old copies that are written after they were copied, by a client that is still on the old ring."""

import pytest
from advice import follow, ways
from online_move import phase
from stopped_move import DAY, IN_BATCHES, KEYS, delete, get, put


@pytest.mark.parametrize("value", [b"later", None], ids=["changed", "deleted"])
def test_a_writer_that_is_not_fenced_is_noticed_before_clean(
    keywheel, redis_fleet, online_move, tap, value
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    written = []

    def write():
        written.append(key := min(new.keys()))
        put(old, {key: value}) if value else delete(old, key)

    with target.at(new.keys, write):
        message = change.error()
    (key,) = written
    assert "not fenced" in message
    assert key.decode() in message
    assert (phase(), old.keys() | {key}) == ("move", set(KEYS))
    follow(keywheel, message, "Once that writer is stopped")
    assert (phase(), get(new, key), get(old, key)) == ("stable", value, None)


def test_a_key_that_is_written_on_both_owners_is_left_to_the_operator(
    keywheel, redis_fleet, online_move, tap, client
):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    key = change.moving[0]
    with target.at(lambda: new("EXISTS", key), lambda: put(old, {key: b"unfenced"})):
        change.error()
    assert client()(f"SET {key.decode()} fenced") == "OK"
    message = change.error()
    assert "only you can merge" in message
    assert key.decode() in follow(keywheel, message, "To keep all")
    assert (phase(), get(old, key), get(new, key)) == ("stable", b"unfenced", b"fenced")


@pytest.mark.parametrize("deed", ["changed", "made again"])
@pytest.mark.parametrize("choice", ["keep", "discard"])
def test_a_write_is_noticed_up_to_the_last_delete(way, keywheel, tap, deed, choice):
    old, new = way.fleet(2)
    target = tap(new)
    change = way.move([old], [old, new]).fill()
    late = {}

    def write():
        moving = set(change.moving)
        keys = moving & old.keys() if deed == "changed" else moving - old.keys()
        late.update(dict.fromkeys(sorted(keys)[:3], b"late"))
        put(old, late)

    if not way.is_online:
        change.run()
    with target.at(lambda: change.count() < len(KEYS) - 2, write):
        message = change.error(*IN_BATCHES, *(() if way.is_online else ("--finish",)))
    assert "written after the copy (changed or made 3," in message
    assert {key: get(old, key) for key in late} == late

    if choice == "keep":
        assert "does not own them: 3 keys" in follow(keywheel, message, "To keep all")
        assert {key: get(old, key) for key in old.keys() & set(change.moving)} == late
        assert all(get(new, key) == key for key in change.moving)
    else:
        assert "as you asked: 3 keys" in follow(keywheel, message, "this discards 3 keys")
        assert change.is_done()


def test_restart_is_refused_once_clients_have_switched(grow, keywheel):
    grow.run()
    made = [b"made:%d" % i for i in range(60)]
    newer = {
        key: b"newer" for key, at in grow.owners(grow.rings[1], made).items() if at is grow.new[2]
    }
    newer[grow.moving[0]] = b"newer"
    put(grow.new[2], newer)
    message = grow.error("--restart")
    assert "may have used the new ring" in message
    assert any(f"this discards {len(newer)} writes" in way for way in ways(message))
    follow(keywheel, message, "complete the move")
    assert {key: get(grow.new[2], key) for key in newer} == newer
    assert grow.count() == len(KEYS) - len(grow.moving)


@pytest.mark.parametrize(
    ("condition", "kept"), [("leave those keys where they are", 2), ("this discards 2 writes", 0)]
)
def test_abandoning_after_the_switch_keeps_the_writes_or_counts_them(
    grow, keywheel, condition, kept
):
    grow.run()
    put(grow.new[2], dict.fromkeys(grow.moving[:2], b"newer"))
    assert ": 2 keys" in follow(keywheel, grow.error("--abandon"), condition)
    assert grow.new[2].keys() == set(grow.moving[:kept])
    assert grow.originals_intact()


def test_deleting_strays_after_the_finish_and_a_late_write_is_refused(grow):
    grow.complete()
    key = grow.moving[0]
    put(grow.source[key], {key: b"late"})
    grow.error("--delete-strays")
    assert all(get(grow.new[2], key) == key for key in grow.moving)
    assert get(grow.source[key], key) == b"late"


@pytest.mark.parametrize(
    "command", ["delete {}", f"touch {{}} {DAY}", "md {} I"], ids=["delete", "touch", "invalidate"]
)
def test_a_late_delete_or_touch_on_memcached_drops_the_unchanged_copy(
    memcached_fleet, move, command
):
    old, new = memcached_fleet(2)
    change = move([old], [old, new]).fill()
    change.run()
    unchanged, rewritten, *others = change.moving
    put(new, {rewritten: b"newer"})
    for key in (unchanged, rewritten):
        assert old(command.format(key.decode())) in {"DELETED", "TOUCHED", "HD"}
    summary = change.run("--finish")
    assert [example["key"] for example in summary["dropped_examples"]] == [unchanged.decode()]
    assert (new.keys(), get(new, rewritten)) == ({rewritten, *others}, b"newer")
    assert not old.keys() & set(change.moving)
