"""In mid-move, an address comes to lead to another server, or to another server's data."""

import pytest
from advice import follow
from etcd import eventually
from mishaps import kill, promote, replica_of
from online_move import as_filled, phase, read
from servers import HOST
from stopped_move import KEYS


@pytest.mark.parametrize("when", ["move", "clean"])
def test_a_targets_name_comes_to_lead_to_its_source(redis_fleet, online_move, tap, when):
    old, new = redis_fleet(2)
    target = tap(new)
    change = online_move([old], [old, new]).fill()
    change.kill_at(target, new.keys if when == "move" else lambda: change.count() < len(KEYS))
    remaining = old.keys()
    target.upstream = old.port
    assert "the same server as" in change.error()
    assert old.keys() >= remaining - new.keys()
    target.upstream = new.port
    change.run()
    assert change.is_done()


@pytest.mark.parametrize("fails_over", [False, True], ids=["that stays", "that then fails over"])
def test_a_target_with_another_servers_data_vouches_for_nothing(
    keywheel, redis_fleet, online_move, tap, client, fails_over
):
    first, second, new = redis_fleet(3)
    target = tap(new)
    change = online_move([first, second], [first, second, new]).fill()
    change.kill_at(target, lambda: change.count() < len(KEYS))
    first("CONFIG", "SET", "repl-diskless-sync", "no")
    new("REPLICAOF", HOST, first.port)
    eventually(lambda: new.info("master_link_status") == "up")
    promote(new, first)
    remaining = first.keys() | second.keys()
    if fails_over:
        heir = replica_of(redis_fleet, first)
        promote(heir, first)
        kill(first)
        keywheel("guard", "store.json", "--failover", "n0", "--address", heir.address)
        change.words = ("migrate", "store.json", "store.json")

    message = change.error()
    assert f"it has the data of {first.address}" in message
    assert remaining & set(change.moving) - new.keys()
    follow(keywheel, message, "To copy again")
    assert phase() == "stable"
    assert read(client(), sorted(remaining)) == as_filled(remaining)
