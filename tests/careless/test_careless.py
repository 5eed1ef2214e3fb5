"""A few sequences of the careless operator, and proof that its checks can fail. run.py has more."""

import pytest

from careless import judge, rings, sequence
from careless.ledger import Fault
from careless.running import run


@pytest.mark.parametrize("seed", [*range(12), 501, 565, 819, 893, 935, 3027, 5672])
def test_nothing_is_lost_and_the_messages_lead_to_health(keywheel_bin, seed):
    fault, log, _ = sequence.play(keywheel_bin, seed)
    assert fault is None, log


@pytest.fixture
def world(keywheel_bin):
    """Redis servers that hold keys of a durable ring, and of another pool."""
    scene = sequence.Scene(
        online=False, backend="redis", cache=False, databases=(0,), shared_addresses=False
    )
    with sequence.world_of(keywheel_bin, 0, scene) as world:
        sequence.set_up(world)
        yield world


@pytest.mark.parametrize(("pool", "kind"), [("held", "lost"), ("foreign", "touched another pool")])
def test_a_key_that_vanishes_in_a_command_is_a_fault(world, pool, kind):
    machine = world.members[0]
    key = max(getattr(world, pool)[machine])
    machine.write({key: None})
    with pytest.raises(Fault, match=f"{kind}: 1 keys"):
        run(world, ["status", world.current])


def test_a_ring_changed_without_its_data_is_a_fault(world):
    judge.check_end(world)
    world.current = rings.plan(world, ("grow",))
    with pytest.raises(Fault, match="stranded keys"):
        judge.check_end(world)
