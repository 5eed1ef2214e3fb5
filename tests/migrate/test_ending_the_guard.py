"""`guard --off`, when it cannot reach every server."""

import json
from pathlib import Path

from advice import follow
from mishaps import kill
from online_move import EPOCH, as_filled, read


def is_guarded():
    return "guard" in json.loads(Path("store.json").read_text())


def test_a_server_that_is_down_leaves_the_others_guarded(
    keywheel, redis_fleet, online_move, restart, client
):
    two = redis_fleet(2)
    online_move(two, two).fill()
    # The last one that the command comes to.
    first, second = sorted(two, key=lambda server: server.address)
    second("SAVE")
    kill(second)
    message = keywheel.error("guard", "store.json", "--off")
    assert second.address in message
    assert read(client(), sorted(first.keys())) == as_filled(first.keys())

    assert "may still have its epoch" in follow(keywheel, message, "To go on without it")
    assert (is_guarded(), first("EXISTS", EPOCH)) == (False, 0)
    restart(second)
    follow(
        keywheel,
        keywheel.json("status", "store.json", "--live", status=1)["live"]["advice"],
        "If its guard was ended",
    )
    assert not second("EXISTS", EPOCH)
    keywheel("status", "store.json", "--live")


def test_no_epoch_goes_while_the_ring_is_guarded(keywheel, redis_fleet, online_move, tap):
    two = redis_fleet(2)
    held = tap(two[0])
    online_move(two, two)
    epochs = []
    with held.at(lambda: not is_guarded(), lambda: epochs.append(two[0]("EXISTS", EPOCH))):
        keywheel("guard", "store.json", "--off")
    assert epochs == [1]
    assert not any(server("EXISTS", EPOCH) for server in two)
