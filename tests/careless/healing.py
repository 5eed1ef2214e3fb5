"""Reaches a healthy fleet by the printed messages alone.

A way that discards is taken only once each of the others has led back to the same refusal.
"""

from collections import Counter, defaultdict

from careless import clients, judge, mishaps, rings
from careless.ledger import Fault
from careless.machines import NAMES
from careless.rings import STORE
from careless.running import run

MOST_COMMANDS = 40


def _subject(world, words):
    """The server of the node that a `guard` or `set` command is about."""
    if words[0] == "set" and "--address" in words:
        return world.ring(words[1]).all_nodes.get(words[2])
    for flag in ("--failover", "--replace", "--drop"):
        if flag in words:
            return world.ring().all_nodes.get(words[words.index(flag) + 1])
    return None


def _has_heir(machine):
    """Whether its replica was promoted, is still there, and has not been found wanting."""
    return bool(machine.heir) and not machine.heir.gone and not machine.heir.unfit


def with_address(world, words):
    if "ADDRESS" not in words:
        return words
    subject = _subject(world, words)
    takes_heir = "--failover" in words or (words[0] == "set" and _has_heir(subject))
    machine = subject.heir if takes_heir else world.new_member()
    return [machine.address if word == "ADDRESS" else word for word in words]


def run_printed(world, words, way):
    outcome = run(world, with_address(world, words), way=way)
    if outcome.status == 2:
        raise Fault("bad message", "it printed a command that is wrong usage")
    return outcome


def is_possible(world, way):
    for words in way.commands:
        # This operator keeps no copies of the store.
        if "RING" in words:
            return False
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
        if machine and not machine.gone:
            return False
        if machine and words[0] == "guard" and _has_heir(machine) != ("--failover" in words):
            return False
        if "cache" in words and not world.scene.cache:
            return False
    return is_possible(world, way)


class Healer:
    def __init__(self, world):
        self._world = world
        self._tried = Counter()
        self._taken_after = defaultdict(set)
        self._commands = 0

    def _run(self, words, way=None):
        self._commands += 1
        if self._commands > MOST_COMMANDS:
            raise Fault("no way on", f"{MOST_COMMANDS} commands did not mend the fleet")
        outcome = run_printed(self._world, words, way) if way else run(self._world, words)
        if "--failover" in words and not outcome.ok:
            self._doubt_heir(_subject(self._world, words))
        return outcome

    def _doubt_heir(self, machine):
        """One that has lost the fleet's epoch is rightly refused. Any other must be let in."""
        if machine and machine.heir and not self._world.epochs.get(machine.heir):
            machine.heir.unfit = True

    def _choose(self, outcome):
        """The first of the least tried, so that a way that does not help gives way to the next."""
        ways = [way for way in outcome.ways if _applies(self._world, way)]
        safe = [way for way in ways if way.discards is None]
        taken = self._taken_after[str(outcome.ways)]
        fresh = [way for way in ways if str(way.commands) not in taken]
        choices = [way for way in safe if way in fresh] or (safe and fresh) or safe
        way = min(choices, key=lambda way: self._tried[str(way.commands)], default=None)
        if way:
            self._tried[str(way.commands)] += 1
            taken.add(str(way.commands))
            self._world.tally["discarding ways taken to heal"] += way.discards is not None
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

    def _finish_unseen_move(self, status):
        """A ring's servers know nothing of a move once those that had a part in it are gone."""
        world = self._world
        if status.ok or any("--finish" in way.commands[0] for way in status.ways):
            return False
        names = [
            next((name for name in world.files if world.ring(name) == ring), None)
            for ring in world.copied
        ]
        if None in names:
            return False
        self._pursue([["migrate", *names, "--writers-stopped", "--finish"]])
        return True

    def heal(self):
        world, goal, start = self._world, None, None
        while True:
            status = self._run(["status", world.current, "--live"])
            if status.status == 2:
                raise Fault("no way on", "there is no `status --live`")
            if world.copied and self._finish_unseen_move(status):
                continue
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
