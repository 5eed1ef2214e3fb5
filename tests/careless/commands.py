"""What the operator types: mostly the runbook, and often the wrong thing."""

import signal

from careless import clients, healing, mishaps, rings
from careless.machines import NAMES
from careless.rings import STORE
from careless.running import Interruption, run

FORCES = (["--force"], ["--delete-strays"], ["--force", "--delete-strays"])


def _interruption(world, chance):
    random = world.random
    if random.random() >= chance:
        return None
    meddlers = [clients.write, clients.write_late, mishaps.restart_empty, mishaps.evict]
    if world.scene.backend == "redis":
        meddlers.append(mishaps.restart_from_snapshot)
    action = random.choice([signal.SIGKILL] * 5 + [signal.SIGINT] * 2 + meddlers)
    # Few requests hold keys, and those are the ones that copy and delete.
    moments = [("with keys", 4), ("with keys", 12), ("in all", 40), ("in all", 120)]
    counting, most = random.choice(moments + [("in Clean", 20)] * 2 * world.scene.online)
    return Interruption(random.randint(1, most), counting, action)


def _migrate(world, *words, chance=0.4):
    interruption = _interruption(world, chance)
    rate = ["--rate", "1500"] if interruption and world.random.random() < 0.3 else []
    return run(world, ["migrate", *words, *rate], interruption)


def _any_file(world):
    return world.random.choice(world.files + world.files[-2:])


def _flags(world, *more):
    return world.random.choice([[], [], ["--dry-run"], *FORCES, *more])


def status(world):
    outcome = run(world, ["status", world.current, "--live"])
    if outcome.ok and world.ring().guard and not any(m.full for m in world.members):
        clients.use_guarded_client(world, world.random.sample(NAMES, 20), writes=0, must_work=True)


def take_any_way(world):
    """Follows a printed way without reading its condition."""
    if not (world.last_outcome and world.last_outcome.ways):
        status(world)
    if not world.last_outcome.ways:
        return
    # Asked again, so that what it says it discards is up to date.
    ways = run(world, world.last_outcome.words).ways if world.last_outcome.has("migrate") else None
    offered = [way for way in ways or world.last_outcome.ways if healing.is_possible(world, way)]
    if offered:
        way = world.random.choice(offered)
        for words in way.commands:
            if not healing.run_printed(world, words, way if ways else None).ok:
                break


# With the writers stopped


def stopped_runbook(world):
    """The next step, as the operator remembers it."""
    if world.planned and world.copied == [world.ring(name) for name in world.planned]:
        outcome = _migrate(world, *world.planned, "--writers-stopped", "--finish")
        if outcome.ok:
            world.planned = None
        return
    if not world.planned or world.planned[0] != world.current:
        world.planned = (world.current, rings.plan(world))
    _migrate(world, *world.planned, "--writers-stopped", chance=0.3)


def stopped_slip(world):
    pair = world.planned or world.files[-2:]
    if len(pair) < 2 or world.random.random() < 0.3:
        pair = world.random.choice(
            (pair[::-1] * (3 - len(pair)), (_any_file(world), _any_file(world)), None)
        ) or (world.current, rings.plan(world))
    step = world.random.choice(
        ([], ["--restart"], ["--abandon"], ["--finish"], ["--finish"], ["--finish", "--refill"])
    )
    _migrate(world, *pair, "--writers-stopped", *step, *_flags(world, []), chance=0.2)


# Online


def online_runbook(world):
    ring = world.ring()
    if not ring.guard:
        run(world, ["guard", STORE])
        return
    if not world.planned or not ring.leaving:
        world.planned = rings.plan(world)
    _migrate(world, STORE, world.planned, chance=0.7)


def online_slip(world):
    random = world.random
    version = f"{STORE}@{random.randint(1, 6)}"
    ring = random.choice([STORE, STORE, "--revert", "--revert", version, _any_file(world), None])
    flags = _flags(world, [], ["--refill"])
    _migrate(world, STORE, ring or world.planned or rings.plan(world), *flags, chance=0.3)


def wrong_store(world):
    """Takes a pulled copy for the store, or the stopped runbook for the online one."""
    ring = world.ring()
    if not ring.guard or not all(world.epochs.get(machine) for machine in ring.machines):
        return
    copy, new = rings.copy_current(world), rings.plan(world)
    choices = [["migrate", copy, new], ["guard", copy, "--off"], ["guard", copy, "--restore"]]
    choices += [["migrate", old, new, "--writers-stopped"] for old in (copy, world.files[0])]
    run(world, world.random.choice(choices))


def edit_store(world):
    """Would move keys without their data, were it not for the guard."""
    ring = world.ring()
    if not ring.guard:
        return
    node = world.random.choice(list(ring.nodes))
    choices = (
        ["publish", _any_file(world), STORE, "--force"],
        ["publish", f"{STORE}@1", STORE],
        ["remove", STORE, node, "--force"],
        ["set", STORE, node, "--weight", str(ring.weights[node] % 2 + 1)],
        ["set", STORE, "--data", world.random.choice(("cache", "durable"))],
    )
    run(world, world.random.choice(choices))


def guard(world):
    random, nodes = world.random, world.ring().all_nodes
    stricken = [name for name, machine in nodes.items() if not machine.up]
    node = random.choice(list(nodes) + stricken * 4)
    address = "ADDRESS" if random.random() < 0.6 else random.choice(world.members).address
    if address == "ADDRESS" and not nodes[node].heir:
        heir = random.choice(world.members).address
    else:
        heir = address
    choices = [[], [], [], ["--restore"], ["--off"], ["--off", "--force"], ["--data", "cache"]]
    choices += [
        ["--failover", node, "--address", heir],
        ["--replace", node, "--address", address],
        ["--drop", node],
    ] * (3 if stricken else 1)
    words = healing.with_address(world, ["guard", STORE, *random.choice(choices)])
    kill = Interruption(random.randint(1, 15), "in all", signal.SIGKILL)
    run(world, words, kill if random.random() < 0.2 else None)
