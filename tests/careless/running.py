"""Runs one command, interrupts it if asked to, and has it judged."""

import os
import re
import shlex
import signal
from collections import Counter
from dataclasses import dataclass

from careless import aftermath, judge
from careless.ledger import Fault, holders
from careless.messages import Outcome

# A mover checks a batch on its target and then deletes it from its source. Nothing can notice a
# target that fails between the two, so this many requests to each server are not held against it.
BLIND_REQUESTS = 3
MAY_DELETE = re.compile(rb"^(EVAL|UNLINK|DEL|md )", re.MULTILINE)
UNTALLIED = ("--json", "--rate", "--address", "--weight")


@dataclass
class Interruption:
    """A signal, or a function of the world, after the `request`th request of those that count."""

    request: int
    counting: str
    action: object

    def counts(self, world, piece):
        if self.counting == "with keys":
            return b"key:" in piece
        if self.counting == "in Clean":
            return b'clean"' in (world.folder / world.current).read_bytes()
        return True


class Watch:
    """Follows a running command. What an interruption does to the servers is not counted as its."""

    def __init__(self, world, interruption):
        self._world, self._interruption = world, interruption
        self._seen = 0
        self._since = Counter()
        self._blind = set()
        self._harmed = set()
        self.first = self.before = world.held
        self._foreign = world.foreign
        self.interrupted = self.changed = False
        self.lost, self.meddled = set(), set()

    def on_request(self, process, machine, piece):
        if self.interrupted:
            self._since[machine] += 1
            if self._since[machine] <= BLIND_REQUESTS and MAY_DELETE.search(piece):
                self._blind |= {(machine, name.decode()) for name in re.findall(rb"key:\d+", piece)}
        elif self._interruption and self._interruption.counts(self._world, piece):
            self._seen += 1
            if self._seen == self._interruption.request and process.poll() is None:
                self._interrupt(process, self._interruption.action)

    def _interrupt(self, process, action):
        world = self._world
        self.interrupted = True
        name = action.name if isinstance(action, signal.Signals) else "a pause"
        world.note(f"  {name} at request {self._seen} {self._interruption.counting}")
        world.tally[f"interrupted: {name}"] += 1
        if isinstance(action, signal.Signals):
            os.kill(process.pid, action)
            return
        os.kill(process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.take_stock()
        aftermath.follow_store(world)
        written = dict(world.ledger.latest)
        action(world)
        self._harmed = aftermath.differences(self.before, world.held)
        rewritten = {key for key, _ in world.ledger.latest.items() - written.items()}
        self.meddled = self._harmed | rewritten
        self._harmed -= rewritten
        if not world.scene.online:
            world.ledger.shaken |= self.meddled
        self.before, self._foreign = world.held, world.foreign
        os.kill(process.pid, signal.SIGCONT)

    def _unfenced_on_targets(self, keys):
        """Those that a late client wrote to their new owner in a pause. A copy may replace them."""
        world = self._world
        late = keys & (self.meddled - self._harmed) & world.ledger.astray
        if not world.scene.online:
            return set()
        return {key for key in late if world.ledger.latest[key].machine is world.ring().owner(key)}

    def take_stock(self):
        world = self._world
        held = world.settle() if self.interrupted else world.look()
        if world.foreign != self._foreign:
            keys = aftermath.differences(self._foreign, world.foreign)
            raise Fault("touched another pool", f"{len(keys)} keys, such as {min(keys)}")
        lost = world.ledger.lost(self.before, held)
        unseen = {
            key
            for key in lost & self._harmed
            if any((holder, key[1]) in self._blind for holder in holders(self.before, key))
        }
        unseen |= self._unfenced_on_targets(lost)
        world.ledger.excuse(unseen)
        self.lost |= lost - unseen
        self.changed |= bool(aftermath.differences(self.before, held))
        self.first, self.before = self.before, held


def run(world, words, interruption=None, way=None):
    if words[0] == "migrate" and "--json" not in words:
        words = [*words, "--json"]
    world.note(f"$ keywheel {shlex.join(words)}")
    ring_before = world.ring()
    watch = Watch(world, interruption)
    process = world.gate.run([world.binary, *words], world.folder, on_request=watch.on_request)
    _log(world, process)
    outcome = Outcome(words, process)
    flags = [w for w in words if w.startswith("--") and w not in UNTALLIED]
    world.tally[f"commands: {'succeeded' if outcome.ok else 'failed'}"] += 1
    if outcome.ok:
        world.tally.update(f"succeeded: {word}" for word in (words[0], *flags))
    signalled = watch.interrupted and -outcome.status == interruption.action
    if (outcome.status not in (0, 1, 2) and not signalled) or "Sanitizer" in process.stderr:
        raise Fault("crashed", f"exit status {outcome.status}")

    watch.take_stock()
    if outcome.has("--dry-run", "--live") and (watch.changed or world.ring() != ring_before):
        raise Fault("wrote", "a command that only reads has changed something")
    judge.check_losses(world, outcome, watch.lost, watch.first, None if watch.interrupted else way)
    aftermath.follow(world, outcome, ring_before, watch)
    world.last_outcome = outcome
    return outcome


def _log(world, process):
    is_json = process.stdout.startswith("{")
    output = " ".join(process.stdout.split())[:900] + "\n" if is_json else process.stdout
    output = re.sub(r'"\w+": ?(0|\[\]), ?', "", output)
    lines = [f"exit {process.returncode}", *(output + process.stderr).splitlines()]
    world.note("\n".join(f"    {line}" for line in lines if line))
