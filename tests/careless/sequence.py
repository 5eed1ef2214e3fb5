"""One seeded sequence: a fleet is set up, mistreated for some steps, and then healed.

A seed fixes the choices. The mover's threads and the servers' evictions can still differ.
"""

import contextlib
import random
import subprocess
import tempfile
from pathlib import Path

from servers import Servers

from careless import clients, commands, healing, mishaps, rings
from careless.ledger import Fault
from careless.machines import DATABASES, NAMES
from careless.rings import STORE
from careless.world import Scene, World

# A seed's kind is KINDS[seed % 5].
KINDS = ("online", "stopped redis", "online", "stopped redis", "stopped memcached")

# Steps, and their weights.
ANYWHERE = {
    clients.write: 14,
    clients.write_late: 4,
    commands.status: 2,
    commands.take_any_way: 8,
    mishaps.restart_empty: 3,
    mishaps.evict: 3,
    mishaps.go_down: 1,
    mishaps.depart: 2,
    mishaps.mend: 2,
}
REDIS = {
    mishaps.restart_cleanly: 2,
    mishaps.take_snapshots: 3,
    mishaps.restart_from_snapshot: 3,
    mishaps.fill_up: 1,
}
STOPPED = {commands.stopped_runbook: 24, commands.stopped_slip: 20}
ONLINE = {
    commands.online_runbook: 24,
    commands.online_slip: 14,
    commands.guard: 9,
    commands.wrong_store: 2,
    commands.edit_store: 2,
    mishaps.lag_replica: 1,
    mishaps.promote_replica: 4,
    mishaps.back_up_store: 4,
    mishaps.roll_back_store: 4,
}


def _scene(kind, choices):
    is_redis = kind != "stopped memcached"
    return Scene(
        online=kind == "online",
        backend="redis" if is_redis else "memcached",
        cache=choices.random() < (0.1 if kind == "online" else 0.35),
        databases=choices.choice([(), (), (), (0,), (1, 2)]) if is_redis else (),
        shared_addresses=choices.random() < 0.25,
    )


def _add_other_pool(world):
    """Its keys have the same names as the ring's, and half of the time it is guarded."""
    database = min(set(DATABASES) - set(world.scene.databases))
    machines = [*world.members, world.new_member()]
    for i, machine in enumerate(machines):
        machine.write({(database, name): "theirs" for name in NAMES[i::5]})
    if world.random.random() < 0.5:
        rings.write_first(world, "theirs.json", machines, [database])
        world.prepare("publish", "theirs.json", "their-store.json")
        world.prepare("guard", "their-store.json")


def set_up(world):
    scene = world.scene
    machines = [world.new_member() for _ in range(world.random.choice((2, 2, 3)))]
    rings.write_first(
        world, "r0.json", machines + machines[:1] * scene.shared_addresses, scene.databases
    )
    world.files.append("r0.json")
    world.note(f"{scene}\nr0.json is {world.describe('r0.json')}")
    if scene.databases:
        _add_other_pool(world)
    if scene.online:
        world.prepare("publish", "r0.json", STORE)
        if world.random.random() < 0.2:
            mishaps.back_up_store(world)
        world.prepare("guard", STORE)
        world.published = world.ring()
        mishaps.back_up_store(world)
    else:
        world.current = "r0.json"
    clients.fill(world)
    if scene.backend == "redis" and world.random.random() < 0.5:
        mishaps.take_snapshots(world)


def mistreat(world):
    steps = ANYWHERE | (ONLINE if world.scene.online else STOPPED)
    if world.scene.backend == "redis":
        steps |= REDIS
    (commands.online_runbook if world.scene.online else commands.stopped_runbook)(world)
    events = {
        step: weight for step, weight in steps.items() if step.__module__ != commands.__name__
    }
    for _ in range(world.random.randint(4, 18)):
        # Most harm is done in mid-move, so more happens then.
        is_moving = len(world.rings_in_use()) > 1
        choices = events if is_moving and world.random.random() < 0.3 else steps
        world.random.choices(list(choices), list(choices.values()))[0](world)


@contextlib.contextmanager
def world_of(binary, seed, scene=None):
    choices = random.Random(seed)
    scene = scene or _scene(KINDS[seed % len(KINDS)], choices)
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-"))
        world = World(binary, Servers(Path(folder), cleanup), scene, choices)
        try:
            yield world
        finally:
            world.close()


def play(binary, seed):
    """Returns the fault that it found or None, the log of its steps, and a tally of them."""
    with world_of(binary, seed) as world:
        scene, fault = world.scene, None
        world.tally[f"scene: {KINDS[seed % len(KINDS)]}"] += 1
        for trait in ("cache", "databases", "shared_addresses"):
            world.tally[f"scene: {trait}"] += bool(getattr(scene, trait))
        try:
            set_up(world)
            mistreat(world)
            healing.heal(world)
        except Fault as found:
            fault = found
        except subprocess.TimeoutExpired as timeout:
            fault = Fault("hung", timeout)
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}", *world.log]))
            raise
        if fault:
            world.note(f"FAULT {fault}")
        return fault, "\n".join([f"Seed {seed}", *world.log]), world.tally
