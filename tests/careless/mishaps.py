"""What goes wrong without keywheel's doing. A server that rolls back loses what it loses."""

import functools
import shutil

from careless.aftermath import differences, doubt_targets
from careless.ledger import value_at
from careless.rings import STORE

HISTORY = f"{STORE}.history"


def _befalls_a_server(mishap):
    """Picks a running server, mostly one in a move, and books what `mishap` does to its keys."""

    @functools.wraps(mishap)
    def befall(world):
        running = [machine for machine in world.members if machine.up]
        rings = world.rings_in_use()
        used = [m for m in running if any(m in ring.machines for ring in rings)]
        routes = {(rings[0].owner(key), rings[-1].owner(key)) for key in world.all_keys()}
        busy = [m for m in used if any(m in route for route in routes if route[0] is not route[1])]
        if running:
            machine, before = world.random.choice(running + used * 3 + busy * 6), world.held
            if what := mishap(world, machine):
                world.note(f"! {machine} {what}")
                world.tally[f"mishap: {mishap.__name__}"] += 1
                world.harmed.add(machine)
                _book(world, before)
                doubt_targets(world, {machine}, world.published)

    return befall


def _book(world, before):
    ledger, held = world.ledger, world.look()
    touched = differences(before, held)
    ledger.shaken |= touched | ledger.deletes()
    if world.scene.online:
        _book_marked_keys_as_gone(world, touched)
    rings, newest = world.rings_in_use(), ledger.survivors(held)
    for key in touched & newest.keys():
        owners = [ring.owner(key).heir or ring.owner(key) for ring in rings]
        if all(value_at(held, owner, key) != newest[key] for owner in owners):
            ledger.astray.add(key)
    _excuse_unseen_rollback(world)


def _book_marked_keys_as_gone(world, keys):
    """Clients read a marked key nowhere else. Once it is gone there, no old copy may return."""
    for machine, values in world.held.items():
        for key in machine.marked(keys - values.keys()):
            if world.ring().leaving and world.ring().owner(key) is machine:
                world.ledger.record(key, None, machine)
                world.ledger.shaken.add(key)


def _excuse_unseen_rollback(world):
    """A store that is behind cannot be known as such once none of its servers is ahead of it."""
    ring = world.ring()
    if not world.scene.online or ring.guard == world.published.guard:
        return
    epoch = ring.guard["epoch"] if ring.guard else 0
    epochs = [world.epochs.get(machine) for machine in ring.machines]
    if not any(text and int(text.split()[1]) > epoch for text in epochs):
        world.ledger.excuse(set(world.all_keys()))
        world.may_have_forked = True


def _restart(machine, snapshot):
    machine.kill()
    machine.load(snapshot)
    machine.start()


def _can_spare(world, machine):
    """Some server of the ring is always left."""
    return any(other.up and other is not machine for other in world.ring().nodes.values())


@_befalls_a_server
def restart_empty(world, machine):
    _restart(machine, None)
    return "restarts empty"


@_befalls_a_server
def restart_cleanly(world, machine):
    snapshot = machine.save()
    _restart(machine, snapshot)
    return "restarts with its data" if snapshot else "restarts empty"


@_befalls_a_server
def restart_from_snapshot(world, machine):
    if machine not in world.snapshots:
        return None
    _restart(machine, world.snapshots[machine])
    return "restarts from its snapshot"


@_befalls_a_server
def evict(world, machine):
    # A guarded server is not allowed a policy that could evict keywheel's own keys.
    any_key = not world.scene.online and world.random.random() < 0.5
    machine.evict(any_key)
    return f"evicts {len(world.held[machine]) - len(world.look()[machine])} keys"


@_befalls_a_server
def fill_up(world, machine):
    machine.limit(1)
    return "is out of memory"


@_befalls_a_server
def go_down(world, machine):
    machine.load(machine.save())
    machine.kill()
    return "is shut down for a while"


@_befalls_a_server
def depart(world, machine):
    if not _can_spare(world, machine):
        return None
    machine.kill()
    machine.gone = True
    return "is gone for good"


@_befalls_a_server
def promote_replica(world, machine):
    if machine not in world.ring().machines:
        return None
    is_lagging = machine in world.replicas
    machine.heir = world.replicas.pop(machine) if is_lagging else _replica_of(world, machine)
    world.members.append(machine.heir)
    machine.kill()
    machine.gone = True
    return f"dies, and its {'lagging ' * is_lagging}replica {machine.heir} is promoted"


def _replica_of(world, machine):
    replica = world.new_machine()
    replica.replicate(machine)
    return replica


def mend(world):
    """Does what keywheel cannot: starts the servers that are down, and gives memory."""
    for machine in world.members:
        if machine.up and machine.full:
            machine.limit(0)
            world.note(f"! {machine} is given memory")
        elif not machine.up and not machine.gone:
            before = world.held
            machine.start()
            world.note(f"! {machine} is started again")
            _book(world, before)


def take_snapshots(world):
    running = [machine for machine in world.members if machine.up]
    world.snapshots |= {machine: machine.save() for machine in running}
    world.note("! every server saves a snapshot")


def lag_replica(world):
    if running := [machine for machine in world.ring().machines if machine.up]:
        machine = world.random.choice(running)
        world.replicas[machine] = _replica_of(world, machine)
        world.note(f"! {world.replicas[machine]}, a replica of {machine}, stops following it")


def back_up_store(world):
    backup = world.folder / f"backup-{len(world.log)}"
    shutil.copytree(world.folder / HISTORY, backup / HISTORY)
    shutil.copy(world.folder / STORE, backup)
    world.store_backups.append(backup)
    world.note(f"! the store is backed up: {world.describe()}")


def roll_back_store(world):
    now = (world.folder / STORE).read_bytes()
    older = [backup for backup in world.store_backups if (backup / STORE).read_bytes() != now]
    if not older:
        return
    backup = world.random.choice(older)
    what = world.random.choice(("alone", "with its history"))
    if what != "alone":
        shutil.rmtree(world.folder / HISTORY)
        shutil.copytree(backup / HISTORY, world.folder / HISTORY)
    shutil.copy(backup / STORE, world.folder)
    world.rolled_back_to = (backup / STORE).read_bytes()
    world.note(f"! the store is rolled back, {what}, to {world.describe()}")
    world.tally[f"mishap: roll_back_store {what}"] += 1
    _excuse_unseen_rollback(world)
