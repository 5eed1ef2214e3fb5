"""The promises that a command must keep, judged by what the servers held before and after it."""

from careless.ledger import Fault, holders, value_at


def fault(world, kind, keys, before):
    lines = [f"{len(keys)} keys, such as"]
    for key in sorted(keys)[:3]:
        lines.append(
            f"  {key}: last write {tuple(world.ledger.latest.get(key, ()))}, "
            f"before {holders(before, key)}, after {holders(world.held, key)}"
        )
    return Fault(kind, "\n".join(lines))


def is_cache(world, outcome):
    """An online move of a cache is held to more, as its servers here have room to spare."""
    return bool(outcome.stopped_step) and any(world.ring(name).is_cache for name in outcome.rings)


def _names_a_cache(world, outcome):
    names = [world.current, *(name for name in outcome.rings if name in world.files)]
    return any(world.ring(name).is_cache for name in names)


def check_losses(world, outcome, lost, before, way):
    """`way` is the printed way that the command comes from, if nothing has happened since."""
    cache = is_cache(world, outcome)
    is_online_cache = world.scene.online and _names_a_cache(world, outcome)
    may_drop = cache or is_online_cache or world.scene.backend == "memcached"
    may_discard = outcome.has("--delete-strays")
    # A cache may lose what a mishap has put in doubt, and a killed run cannot report.
    owed = lost - world.ledger.shaken if cache or (may_drop and outcome.killed) else lost
    if is_online_cache:
        # Nor does it look for a late client's writes.
        owed = owed - world.ledger.expendable - world.ledger.astray
    if outcome.killed and (cache or may_discard):
        owed = set()
    dropped = outcome.count("dropped") if may_drop else 0
    discarded = outcome.discarded if may_discard else 0
    if len(owed) > dropped + discarded:
        raise fault(world, "lost", owed, before)
    if way and not cache and len(owed) > dropped + (way.discards or 0):
        raise fault(world, "lost more than the way said", owed, before)
    world.ledger.shaken |= lost


def check_placement(world, outcome, sources, ring, before, exempt):
    """After a move from `sources` to `ring` has exited with 0."""
    ledger, held = world.ledger, world.held

    def owners(key):
        return [side.owner(key) for side in (*sources, ring)]

    # A move answers for the values on a key's old and new owners, and not for earlier strays.
    newest = ledger.survivors(held)
    misplaced = {
        key
        for key in ledger.misplaced(held, ring) - exempt
        if any(value_at(held, owner, key) == newest[key] for owner in owners(key))
    }
    outdated = {
        key
        for key in ledger.outdated(held, ring) - exempt
        if ledger.latest[key].machine in owners(key)
    }
    if is_cache(world, outcome):
        if outdated:
            raise fault(world, "stale cache", outdated, before)
    else:
        if misplaced and not outcome.accounts_for(misplaced, "strays", "stray_examples"):
            raise fault(world, "not on its owner", misplaced, before)
        if revived := outdated & ledger.deletes():
            raise fault(world, "revived", revived, before)
    ledger.excuse(misplaced)


def check_end(world):
    ledger, ring = world.ledger, world.ring()
    if outdated := ledger.outdated(world.held, ring):
        raise fault(world, "stale at the end", outdated, world.held)
    misplaced = ledger.misplaced(world.held, ring) - ledger.astray
    if misplaced and not (ring.is_cache and not world.scene.online):
        raise fault(world, "stranded keys", misplaced, world.held)
