"""Reaches a healthy fleet by the printed messages alone, taking no way that discards writes."""

from collections import Counter

from careless import clients, judge, mishaps, rings
from careless.ledger import Fault
from careless.machines import NAMES
from careless.rings import STORE
from careless.running import run

MOST_COMMANDS = 40


def _subject(world, words):
    """The server of the node that a `guard` command is about."""
    for flag in ("--failover", "--replace", "--drop"):
        if flag in words:
            return world.ring().all_nodes.get(words[words.index(flag) + 1])
    return None


def with_address(world, words):
    if "ADDRESS" not in words:
        return words
    machine = _subject(world, words).heir if "--failover" in words else world.new_member()
    return [machine.address if word == "ADDRESS" else word for word in words]


def run_printed(world, words, way):
    outcome = run(world, with_address(world, words), way=way)
    if outcome.status == 2:
        raise Fault("bad message", "it printed a command that is wrong usage")
    return outcome


def is_possible(world, way):
    for words in way.commands:
        machine = _subject(world, words)
        if "--failover" in words and not (machine and machine.heir):
            return False
        # These clients follow the store, and could not be switched to another file.
        if "--writers-stopped" in words and world.scene.online:
            return False
    return True


def _applies(world, way):
    """Whether an operator who knows what became of the servers could take it."""
    for words in way.commands:
        machine = _subject(world, words)
        if machine and "--failover" not in words and (machine.heir or not machine.gone):
            return False
        if "cache" in words and not world.scene.cache:
            return False
    return way.discards is None and is_possible(world, way)


class Healer:
    def __init__(self, world):
        self._world = world
        self._tried = Counter()
        self._commands = 0

    def _run(self, words, way=None):
        self._commands += 1
        if self._commands > MOST_COMMANDS:
            raise Fault("no way on", f"{MOST_COMMANDS} commands did not mend the fleet")
        return run_printed(self._world, words, way) if way else run(self._world, words)

    def _choose(self, outcome):
        """The first of the least tried, so that a way that does not help gives way to the next."""
        ways = [way for way in outcome.ways if _applies(self._world, way)]
        way = min(ways, key=lambda way: self._tried[str(way.commands)], default=None)
        if way:
            self._tried[str(way.commands)] += 1
        return way

    def _pursue(self, commands, way=None):
        commands = list(commands)
        while commands:
            outcome = self._run(commands.pop(0), way)
            if outcome.ok:
                if outcome.stopped_step == "copy" and not commands:
                    commands = [["migrate", *outcome.rings, "--writers-stopped", "--finish"]]
            elif way := self._choose(outcome):
                commands = list(way.commands)
            elif outcome.summary:
                commands.insert(0, outcome.words)
            else:
                raise Fault("no way on", "the last message offers none that applies")

    def heal(self):
        world, goal, start = self._world, None, None
        while True:
            status = self._run(["status", world.current, "--live"])
            if status.status == 2:
                raise Fault("no way on", "there is no `status --live`")
            ring = world.ring()
            if status.ok and goal and ring == world.ring(goal) and not ring.leaving:
                break
            way = self._choose(status)
            if way and (self._tried[str(way.commands)] == 1 or not status.ok):
                self._pursue(way.commands, way)
            elif world.scene.online and not ring.guard:
                self._pursue([["guard", STORE]])
            elif world.scene.online and not status.ok:
                raise Fault("no way on", "status offers none that applies")
            else:
                if ring != start:
                    start, goal = ring, rings.plan(world, ("grow", "readdress"))
                stopped = [] if world.scene.online else ["--writers-stopped"]
                self._pursue([["migrate", world.current, goal, *stopped]])
        world.tally["commands to heal"] += self._commands


def heal(world):
    world.note("The operator now does as the messages say.")
    mishaps.mend(world)
    Healer(world).heal()
    judge.check_end(world)
    if world.ring().guard:
        clients.use_guarded_client(world, NAMES, writes=0, must_work=True)
