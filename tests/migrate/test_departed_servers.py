"""A server is gone for good in the middle of a move with the writers stopped."""

from advice import follow
from mishaps import kill
from stopped_move import KEYS, get, put


def test_a_replaced_server_is_shut_down_before_the_finish(keywheel, fleet, move):
    staying, leaving, joining = fleet(3)
    change = move([staying, leaving], [staying, joining]).fill()
    change.run()
    kill(leaving)
    key = min(joining.keys())
    put(joining, {key: b"newer"})
    assert leaving.address in follow(keywheel, change.error("--finish"), "gone for good")
    assert len(staying.keys()) + len(joining.keys()) == len(KEYS)
    assert get(joining, key) == b"newer"

    later = ("migrate", change.rings[1], "later.json", "--writers-stopped")
    keywheel("pull", change.rings[1], "later.json")
    keywheel("remove", "later.json", "n2")
    keywheel(*later)
    keywheel(*later, "--finish")
    assert staying.keys() == set(KEYS)


def test_a_joining_server_is_gone_before_the_switch(grow, keywheel, fleet, move):
    grow.run()
    kill(grow.new[2])
    follow(keywheel, grow.error("--finish"), "can stay on the old ring")
    assert grow.originals_intact()
    again = move(grow.old, [*grow.old, *fleet(1)]).fill()
    again.complete()
    assert again.is_done()


def test_forcing_the_finish_keeps_the_originals_of_a_target_that_is_gone(grow):
    grow.run()
    kill(grow.new[2])
    summary = grow.run("--finish", "--force")
    assert (summary["deleted"], summary["strays"]) == (0, len(grow.moving))
    assert grow.originals_intact()
