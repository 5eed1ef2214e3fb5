"""What follows from a command: which ring the clients use, and which keys it answers for."""

from careless import judge
from careless.ledger import Fault, holders, value_at
from careless.rings import STORE


def differences(before, after):
    """The keys that differ on some server."""
    return {
        key
        for machine in {*before, *after}
        for key, _ in before.get(machine, {}).items() ^ after.get(machine, {}).items()
    }


def doubt_targets(world, machines, ring):
    """Once a target has failed, an old copy may be older than a write that was lost there."""
    if world.scene.online and ring.leaving:
        world.ledger.expendable |= {key for key in world.all_keys() if ring.owner(key) in machines}


def follow(world, outcome, ring_before, watch):
    if not outcome.refused and outcome.has("--force", "--refill", "--delete-strays"):
        # Each of these is the operator's word that a deleted key may come back.
        world.ledger.shaken |= world.ledger.deletes()
    if world.scene.online:
        _follow_online(world, outcome, ring_before, watch)
    elif outcome.stopped_step:
        _follow_stopped(world, outcome, watch)


def follow_store(world):
    if not world.scene.online:
        return
    ring = world.ring()
    if (world.folder / STORE).read_bytes() == world.rolled_back_to:
        return
    if ring != world.published or ring.guard != world.published.guard:
        world.note(f"  the store is now {world.describe()}")
    if ring != world.published:
        world.previous = world.published
    world.published = ring


def _follow_online(world, outcome, before, watch):
    ledger, ring = world.ledger, world.ring()
    follow_store(world)
    if outcome.has("--off") and not outcome.refused:
        # With the epochs gone, nothing could tell that an older store is out of date.
        world.store_backups.clear()
        if outcome.has("--force"):
            ledger.excuse(ledger.misplaced(world.held, ring) | ledger.outdated(world.held, ring))
    if outcome.has("--restore") and world.may_have_forked and ring != before:
        _excuse_leftovers(world, ring)
    if outcome.has("--replace", "--drop", "--force"):
        _retire_written_off(world, before, ring)
        doubt_targets(world, {*before.machines} - {*ring.machines}, before)
    if outcome.words[0] != "migrate" or outcome.has("--dry-run", "--writers-stopped"):
        return
    if outcome.ok and world.folder / outcome.rings[0] == world.folder / STORE:
        if ring.leaving:
            raise Fault("unfinished", "it exited with 0 in mid-move")
        judge.check_placement(world, outcome, before.sides, ring, watch.first, watch.meddled)
        ledger.excuse(watch.meddled & ledger.misplaced(world.held, ring))
    elif outcome.has("--force") and not outcome.refused and not ring.leaving:
        ledger.excuse(ledger.misplaced(world.held, ring))


def _retire_written_off(world, before, ring):
    """A server that the operator has given up stays away, and so does its replica."""
    for machine in before.machines:
        if machine.up or machine in ring.machines:
            continue
        machine.gone = True
        if machine.heir and machine.heir not in ring.machines:
            held = world.held
            machine.heir.kill()
            machine.heir.gone, machine.heir = True, None
            world.ledger.excuse(differences(held, world.look()))


def _follow_stopped(world, outcome, watch):
    ledger, step = world.ledger, outcome.stopped_step
    old_name, new_name = outcome.rings
    old, new, current = world.ring(old_name), world.ring(new_name), world.ring()
    is_pending = world.copied == [old, new]
    if outcome.refused and not watch.changed:
        return
    if step == "finish":
        world.deleting = True

    if step == "abandon" or (step == "copy" and not outcome.ok):
        # Whoever drops the copies has first sent the clients back.
        if is_pending and (step == "abandon" or outcome.has("--restart") or watch.changed):
            _switch(world, old_name)
            world.copied = None
            if outcome.ok:
                judge.check_placement(world, outcome, [new], old, watch.first, watch.meddled)
            _excuse_leftovers(world, old)
        elif outcome.ok and outcome.has("--force"):
            kept = ledger.misplaced(world.held, old) - ledger.astray
            if outcome.accounts_for(kept, "strays", "stray_examples"):
                ledger.excuse(kept)
        return
    if outcome.ok:
        judge.check_placement(world, outcome, [old], new, watch.first, watch.meddled)
        if world.copied and not is_pending and (step == "copy" or current == old):
            _excuse_forgotten_move(world, outcome, old, new)
    if step == "copy":
        world.deleting &= is_pending
        if not is_pending and not watch.interrupted:
            world.harmed.clear()
        world.copied = [old, new]
    elif not (watch.changed or is_pending or (outcome.ok and current == old)):
        return
    elif outcome.ok:
        world.copied = None
    _switch(world, new_name)
    if current not in (old, new):
        # keywheel was never told of the ring that the clients were using.
        _excuse_leftovers(world, new)
    if step == "finish" and (outcome.ok or outcome.has("--force")):
        ledger.excuse(watch.meddled & ledger.misplaced(world.held, new))
        ledger.shaken |= {key for key in ledger.latest if len(holders(world.held, key)) > 1}
        if not outcome.ok:
            _excuse_leftovers(world, new)


def _excuse_forgotten_move(world, outcome, old, new):
    """The servers have lost an unfinished move's records. Its old copies must be reported, apart
    from those on a server that neither of the command's rings names."""
    ledger, held, left = world.ledger, world.held, world.copied[0]
    newest = ledger.survivors(held)
    misplaced = ledger.misplaced(held, new)
    keys = {key for key in misplaced if value_at(held, left.owner(key), key) == newest[key]}
    seen = {key for key in keys if left.owner(key) in (*old.machines, *new.machines)}
    if outcome.accounts_for(seen, "strays", "stray_examples"):
        ledger.excuse(keys)


def _excuse_leftovers(world, ring):
    ledger = world.ledger
    ledger.excuse(ledger.misplaced(world.held, ring) | ledger.outdated(world.held, ring))


def _switch(world, name):
    if world.ring(name) != world.ring():
        world.previous = world.ring()
        world.note(f"  clients switch to {name}")
    world.current = name
