"""The application: clients on the right ring, and late ones on the ring before it."""

from careless import judge
from careless.ledger import Fault, holders, value_at
from careless.machines import DAY, NAMES, lifetime
from careless.rings import STORE


def fill(world):
    _write_plainly(world, world.ring(), world.random.sample(world.all_keys(), 170), deletes=0)


def write(world):
    if not world.scene.online:
        keys = world.random.sample(world.all_keys(), world.random.choice((2, 25)))
        _write_plainly(world, world.ring(), keys, deletes=0.25)
    elif world.ring().guard:
        use_guarded_client(world, world.random.sample(NAMES, 40), writes=0.6)


def write_late(world):
    """A client that knows nothing of the guard, or has missed the switch."""
    if not world.previous:
        return
    ring, ledger = world.ring(), world.ledger
    moved = [key for key in world.all_keys() if world.previous.owner(key) is not ring.owner(key)]
    keys = world.random.sample(moved, min(len(moved), world.random.choice((1, 4))))
    is_watched = world.copied == [world.previous, ring] and not world.deleting
    written = _write_plainly(world, world.previous, keys, deletes=0.3 * is_watched, who="late ")
    if not is_watched:
        ledger.excuse(written)
    # What is gone from a source that has lost data is taken to be lost, and not deleted.
    deleted = written & ledger.deletes()
    ledger.shaken |= {key for key in deleted if world.previous.owner(key) in world.harmed}


def _write_plainly(world, ring, keys, deletes, who=""):
    ledger, batches = world.ledger, {}
    for key in keys:
        owner = ring.owner(key)
        if owner.up and not owner.full:
            is_delete = world.random.random() < deletes and value_at(world.held, owner, key)
            batches.setdefault(owner, {})[key] = value = None if is_delete else ledger.new_value()
            ledger.record(key, value, owner)
            # Another copy that no move knows of could be taken for the true one.
            known = [side.owner(key) for side in world.copied or [ring]]
            if any(machine not in known for machine in holders(world.held, key)):
                ledger.shaken.add(key)
    for machine, values in batches.items():
        machine.write(values)
        deleted = sum(value is None for value in values.values())
        world.note(f"{who}clients set {len(values) - deleted} and delete {deleted} on {machine}")
    world.tally[f"{who}writes"] += sum(map(len, batches.values()))
    world.look()
    return {key for values in batches.values() for key in values}


def use_guarded_client(world, names, writes, must_work=False):
    """Sends one pipeline through examples/redis_shell.cpp, and checks each reply."""
    ledger, before, ring = world.ledger, world.held, world.ring()
    database = world.random.choice(world.scene.used_databases)
    commands = [_command(world, name, writes) for name in names]
    # A client waits for as long as its timeout for a store that is behind.
    is_behind = ring.guard != world.published.guard and not must_work
    process = world.gate.run(
        [world.binary.with_name("example_redis_shell"), STORE, str(database)],
        world.folder,
        stdin=" ; ".join(map(" ".join, commands)) + "\n",
        KEYWHEEL_SERVER_TIMEOUT="0.1" if is_behind else "10",
    )
    if process.returncode not in (0, 1):
        raise Fault("crashed", f"the client: {process.stderr}")
    answer = process.stdout.removeprefix("ready\n").strip()
    replies = answer.split(" ; ")
    if len(replies) != len(commands):
        replies = [f"NOT RUN {answer}"] * len(commands)
    world.settle()

    failures, wrong = [], set()
    for (verb, name, *rest), reply in zip(commands, replies, strict=True):
        key = (database, name)
        if " " in reply:
            failures.append(reply)
            if verb != "GET" and reply.startswith("UNKNOWN"):
                ledger.record(key, rest[0] if rest else None, ring.owner(key))
                ledger.excuse({key})
        elif verb != "GET":
            ledger.record(key, rest[0] if rest else None, ring.owner(key))
            if is_behind:
                ledger.excuse({key})
        elif key not in ledger.shaken:
            expected = ledger.latest[key].value if key in ledger.latest else None
            may_miss = ring.is_cache and (key in ledger.expendable or ring.owner(key).full)
            if reply != (expected or "nil") and not (may_miss and reply == "nil"):
                wrong.add(key)
    world.note(
        f"a guarded client {'writes' if writes else 'reads'} in database {database}: "
        f"{len(failures)} of {len(commands)} fail {''.join(failures[:1])}"
    )
    world.tally["guarded client's answers"] += len(commands) - len(failures)
    if wrong:
        raise judge.fault(world, "wrong read", wrong, before)
    if lost := ledger.lost(before, world.held):
        raise judge.fault(world, "lost by a client", lost, before)
    if failures and must_work:
        raise Fault("status is wrong", f"it exited with 0, but a client got: {failures[0]}")


def _command(world, name, writes):
    if world.random.random() >= writes:
        return ["GET", name]
    if world.random.random() < 0.25:
        return ["DEL", name]
    expiry = ["EX", str(DAY)] if lifetime(name) else []
    return ["SET", name, world.ledger.new_value(), *expiry]
