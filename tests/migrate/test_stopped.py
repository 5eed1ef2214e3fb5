"""`migrate --writers-stopped`, on either backend."""

import contextlib
import json
import signal
import threading
from pathlib import Path

import pytest
from advice import commands, follow, ways
from etcd import eventually, with_enough_time
from memcached_servers import Memcached
from redis_servers import Redis
from relay import Relay
from servers import HOST, connect
from stopped_move import KEYS, MARKER, delete, get, put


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


def test_copying_again_after_writes_to_the_old_ring_fails(grow):
    grow.run()
    key = grow.moving[0]
    put(grow.source[key], {key: b"newer"})
    assert "--restart" in grow.error()
    grow.run("--restart")
    assert get(grow.new[2], key) == b"newer"


def test_abandoning_leaves_the_old_ring_as_it_was(grow):
    grow.run()
    key = grow.moving[0]
    put(grow.source[key], {key: key})
    assert grow.run("--abandon")["deleted"] == len(grow.moving)
    assert grow.originals_intact()
    assert not grow.new[2].keys()
    assert not any(get(server, MARKER) for server in grow.all)
    assert grow.run()["copied"] == len(grow.moving)


def test_abandoning_keeps_the_copies_of_a_source_that_lost_its_data(grow):
    grow.run()
    source = grow.old[0]
    source("flush_all" if isinstance(source, Memcached) else "FLUSHALL")
    assert "lost its record" in grow.error("--abandon")
    assert grow.new[2].keys() == set(grow.moving)


def test_abandoning_after_writes_to_a_server_of_both_rings_must_be_confirmed(fleet, move):
    two = fleet(2)
    shrink = move(two, two[:1]).fill()
    shrink.run()
    key = shrink.moving[0]
    put(two[0], {key: b"newer"})
    assert "--delete-strays" in shrink.error("--abandon")
    assert get(two[0], key) == b"newer"
    assert shrink.run("--abandon", "--delete-strays")["deleted"] == len(shrink.moving)
    assert shrink.originals_intact()


def test_after_the_switch_the_way_back_is_to_finish_and_move_again(grow, keywheel):
    grow.run()
    key = grow.moving[0]
    put(grow.new[2], {key: b"newer"})
    assert "may have used the new ring" in grow.error("--abandon")
    grow.run("--finish")
    assert grow.run("--abandon")["deleted"] == 0
    for flags in ((), ("--finish",)):
        keywheel("migrate", *reversed(grow.rings), "--writers-stopped", *flags)
    assert get(grow.source[key], key) == b"newer"
    assert sum(len(server.keys()) for server in grow.old) == len(KEYS)


@pytest.mark.parametrize("as_advised", [True, False], ids=["restarted", "run again"])
def test_writes_during_the_copy_fail_it(grow, keywheel, as_advised):
    with grow.meddling(grow.new[2], lambda key: delete(grow.source[key], key)) as deleted:
        message = grow.error()
        (key,) = deleted
        assert f"{grow.source[key].address}: writes went on" in message
        assert "not complete" in grow.error("--finish")
        assert sum(len(server.keys()) for server in grow.old) == len(KEYS) - 1
        follow(keywheel, message, "copy again") if as_advised else grow.run()
    assert grow.new[2].keys() == set(grow.moving) - {key}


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
    assert "too late" in grow.error("--abandon")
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


def test_a_target_that_lost_its_data_stops_the_finish(grow, keywheel):
    grow.run()
    target = grow.new[2]
    target("flush_all" if isinstance(target, Memcached) else "FLUSHALL")
    for flags in ((), ("--finish",)):
        message = grow.error(*flags)
        assert f"{target.address}: it lacks" in message
        assert "lost its record" in message
    assert grow.originals_intact()
    follow(keywheel, message, "If no client has used the new ring")
    grow.run("--finish")
    assert grow.is_done()


def test_another_unfinished_move_is_refused(grow, keywheel):
    grow.run()
    back = ("migrate", *reversed(grow.rings), "--writers-stopped")
    for flags in ((), ("--finish",)):
        message = keywheel.error(*back, *flags)
        assert "unfinished move, from {} to {}".format(*grow.rings) in message
    follow(keywheel, message, "every client uses that move's new ring")
    assert grow.is_done()


def test_a_move_whose_rings_are_lost_is_forgotten_by_a_joining_server_too(grow, keywheel):
    grow.run()
    ring = json.loads(grow.rings[1].read_text())
    grow.rings[1].write_text(json.dumps({**ring, "options": {"slots": 8192}}))
    grow.fill()
    follow(keywheel, grow.error(), "to forget it, and list the strays")
    [copy] = commands(grow.error(), "to forget it, and copy")
    assert grow.originals_intact()
    keywheel(*copy, "--delete-strays")
    grow.run("--finish")
    assert all(get(grow.target[key], key) == key for key in KEYS)


def test_what_a_forgotten_move_left_on_a_server_with_no_part_is_listed(fleet, move):
    first, second, joiner, heir = fleet(4)
    forgotten = move([first, second], [first, second, joiner]).fill()
    forgotten.run()
    old, new = forgotten.rings
    old.write_text(new.read_text())
    new.write_text(new.read_text().replace(f'{joiner.address}"', f'{heir.address}"'))
    assert forgotten.run("--force")["strays"] == len(forgotten.moving)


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
    survey = grow.survey()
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
        assert (
            keywheel.json(*words, "--live").items()
            > keywheel.json(*words, "--keys", "keys").items()
        )


def test_one_server_under_two_names(fleet, move):
    [server] = fleet(1)
    with Relay(server.port) as relay:
        alias = move([server], [Redis(relay.port)])
        for ring in alias.rings:
            backend = type(server).__name__.lower()
            ring.write_text(json.dumps({**json.loads(ring.read_text()), "backend": backend}))
        assert "same server" in alias.error()
        assert "same server" in alias.survey()["notes"][0]


def test_rings_of_different_backends(keywheel, write_ring, redis_fleet, memcached_fleet):
    old = write_ring("old.json", [redis_fleet(1)[0].address])
    new = write_ring("new.json", [memcached_fleet(1)[0].address], backend="memcached")
    assert "same backend" in keywheel.error("migrate", old, new, "--writers-stopped")


def test_keys_that_expire_do_not_stop_the_finish(fleet, move):
    def copy_in_time(seconds):
        old, new = fleet(2)
        put(old, {b"brief": b"1"}, seconds=seconds)
        put(old, {b"long": b"1"}, seconds=1000)
        change = move([old], [new])
        return change.run()["copied"] == 2 and change

    change = with_enough_time(copy_in_time, 2)
    eventually(lambda: not any(get(server, b"brief") for server in change.all), timeout=60)
    assert change.run("--finish")["deleted"] == 1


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


@pytest.mark.parametrize("point", [b":ledger:", b'"ledger_parts"'], ids=["reading", "recording"])
@pytest.mark.parametrize(("held", "other"), [("--abandon", "--finish"), ("--finish", "--abandon")])
def test_of_an_abandon_and_a_finish_that_overlap_one_fails(fleet, move, held, other, point):
    old, new = fleet(2)
    armed, overtaken = threading.Event(), []

    # Not a Tap, which would hold up the other command too.
    def overtake(request):
        if point in request and armed.is_set():
            armed.clear()
            overtaken.append(change.run(other))

    with Relay(old.port, overtake) as source, Relay(new.port, overtake) as target:
        old.address, new.address = source.address, target.address
        change = move([old], [new]).fill()
        change.run()
        armed.set()
        change.error(held)
    assert [summary["deleted"] for summary in overtaken] == [len(KEYS)]
    assert change.is_done() if other == "--finish" else change.originals_intact()


@pytest.mark.parametrize("finished", [False, True], ids=["before the finish", "after it"])
def test_a_ring_file_that_was_edited_in_place(fleet, move, keywheel, finished):
    old, new, added = fleet(3)
    change = move([old], [new]).fill()
    change.complete() if finished else change.run()
    ring = change.rings[1]
    keywheel("add", ring, "added", "--address", added.address)
    look = ("migrate", ring, ring, "--writers-stopped")
    message = keywheel.error(*look) if finished else change.error("--finish")
    assert "has been edited since" in message
    assert "does not own them" in follow(keywheel, message, list(ways(message))[-1])
    assert new.keys() == set(KEYS)
    assert not get(new, MARKER)
    if not finished:
        assert change.originals_intact()
        keywheel(*look)
