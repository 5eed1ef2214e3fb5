"""One sequence's servers, files and records."""

import json
from collections import Counter
from dataclasses import dataclass

from careless.gate import Gate
from careless.ledger import Fault, Ledger
from careless.machines import DATABASES, EPOCH, NAMES, MemcachedMachine, RedisMachine
from careless.rings import STORE, Ring


@dataclass(frozen=True)
class Scene:
    online: bool
    backend: str
    cache: bool
    # The ring's `databases`. If it has any, the others hold another pool's keys.
    databases: tuple
    shared_addresses: bool

    @property
    def used_databases(self):
        return self.databases or ((0,) if self.backend == "memcached" else (0, 2))


class World:
    def __init__(self, binary, servers, scene, random):
        self.binary, self.scene, self.random = binary, scene, random
        self.folder = servers.folder
        self.gate, self.ledger = Gate(), Ledger()
        self.log, self.tally = [], Counter()
        self._servers = servers
        self._machines = []
        # The servers that count: all but replicas that have not taken over.
        self.members = []
        # What they held when last looked at: the ring's keys, the other pool's, and their epochs.
        self.held, self.foreign, self.epochs = {}, {}, {}
        # The ring files written so far, the one that clients use, and the move last planned.
        self.files, self.current, self.planned = [], STORE, None
        # The ring that clients last left, which a late one still uses.
        self.previous = None
        # The rings of a stopped copy that has succeeded, and is neither finished nor abandoned.
        self.copied = None
        # Whether its --finish may have begun to delete.
        self.deleting = False
        # The servers that have had a mishap since that copy began.
        self.harmed = set()
        # Whether the store was rolled back with no server to show it, so that it may have forked.
        self.may_have_forked = False
        # The store as keywheel last wrote it, whatever has been put in its place since.
        self.published = self.rolled_back_to = None
        self.snapshots, self.replicas, self.store_backups = {}, {}, []
        self.last_outcome = None

    def close(self):
        for machine in self._machines:
            machine.kill()
        self.gate.close()

    def new_machine(self):
        kind = MemcachedMachine if self.scene.backend == "memcached" else RedisMachine
        machine = kind(self._servers, self.gate, f"S{len(self._machines)}")
        self._machines.append(machine)
        machine.start()
        return machine

    def new_member(self):
        self.members.append(self.new_machine())
        return self.members[-1]

    def at(self, address):
        return next(machine for machine in self._machines if machine.address == address)

    def ring(self, name=None):
        return Ring(self, json.loads((self.folder / (name or self.current)).read_text()))

    def rings_in_use(self):
        """Those whose owners may rightly hold a key's only copy."""
        return self.published.sides if self.scene.online else self.copied or [self.ring()]

    def all_keys(self):
        return [(database, name) for database in self.scene.used_databases for name in NAMES]

    def look(self):
        """Reads every running server, and returns `held`."""
        self.held, self.foreign, self.epochs = {}, {}, {}
        own = self.scene.databases or DATABASES
        for machine in self.members:
            if not machine.up:
                continue
            contents = machine.contents()
            self.epochs[machine] = contents.get((min(own), EPOCH))
            held, foreign = self.held.setdefault(machine, {}), {}
            for key, value in contents.items():
                if key[1].startswith("key:"):
                    (held if key[0] in own else foreign)[key] = value
                elif key[1] == EPOCH and key[0] not in own:
                    foreign[key] = value
            if foreign:
                self.foreign[machine] = foreign
        return self.held

    def settle(self):
        """Like `look`, once the servers have run all that an interrupted program had sent."""
        while self.look() != self.look() or self.gate.drain():
            pass
        return self.held

    def note(self, text):
        """Adds to the log, with the servers' names for their addresses."""
        for machine in self._machines:
            text = text.replace(machine.address, machine.name)
        self.log.append(text)

    def describe(self, name=None):
        def nodes(ring):
            return " ".join(
                f"{n}={m}" + "*2" * (ring.weights[n] - 1) for n, m in ring.nodes.items()
            )

        ring = self.ring(name)
        text = " from ".join(map(nodes, ring.sides))
        if ring.guard:
            text += f", epoch {ring.guard['epoch']} {ring.guard.get('phase', 'stable')}"
        return text

    def prepare(self, *words):
        """Runs a command that must succeed, and that changes no data."""
        process = self.gate.run([self.binary, *words], self.folder)
        if process.returncode != 0:
            raise Fault("refused", f"keywheel {' '.join(words)}: {process.stderr}")
