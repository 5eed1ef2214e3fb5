"""A guarded fleet under load, and the ring changes that it is put through."""

import collections
import contextlib
import json
import os
import random
import subprocess
import time

from loads import Loads
from servers import HOST
from slow_link import SlowLink

FAULTS = ("lost_writes", "stale_reads", "revived_keys", "repeated_writes", "misplaced_keys")
# Seconds that the mover and the clients wait for a server. The slow link and the pauses outlast it.
TIMEOUT = 0.3
# Keys a second. Unchecked, a phase would be over before a kill could land in it.
RATE = 20_000


class Trial:
    """Starts on three of five servers; the first is behind the slow link. `store` must be empty.

    Each change kills the mover up to `most_kills` times, and ends with a stable fleet.
    """

    def __init__(self, keywheel, servers, store, seed, server="redis-server", most_kills=2):
        self._keywheel = keywheel
        self._servers = servers
        self._store = store
        self._seed = seed
        self._server = server
        self._most_kills = most_kills
        self._chance = random.Random(seed)
        self._environment = {**os.environ, "KEYWHEEL_SERVER_TIMEOUT": str(TIMEOUT)}
        self._weights = {0: 2, 1: 2, 2: 2}
        # By the phase that the mover was in. "stable" is preflight.
        self.kills = collections.Counter()
        self.changes = 0

    @contextlib.contextmanager
    def running(self, guarded=True):
        load_flags = [] if guarded else ["--unguarded"]
        # Unguarded clients write to servers that a key has left, and the mover would refuse that.
        self._flags = [] if guarded else ["--force", "--delete-strays"]
        with contextlib.ExitStack() as cleanup:
            self._ports = [self._start_server() for _ in range(5)]
            self._link = SlowLink(self._ports[0], 1.5 * TIMEOUT, self._seed)
            cleanup.callback(self._link.close)
            self._run("publish", self._ring(self._weights), self._store)
            self._complete("guard", self._store)
            load = [self._keywheel.with_name("keywheel_load"), self._store]
            commands = [[*load, str(3 * self._seed + i), *load_flags] for i in range(3)]
            self.loads = Loads(commands, self._environment, 3 * TIMEOUT, self._seed, cleanup)
            yield self

    def grow(self):
        self._migrate(self._grown())

    def shrink(self):
        leaving = self._chance.choice(sorted(self._weights))
        self._migrate({node: weight for node, weight in self._weights.items() if node != leaving})

    def reweight(self):
        self._migrate(self._reweighted())

    def there_and_back(self):
        before = self._weights
        self._migrate(self._chance.choice([self._grown, self._reweighted])())
        self._migrate(before)

    def revert(self):
        ring = self._ring(self._chance.choice([self._grown, self._reweighted])())
        # At this rate it cannot get as far as Clean, however late the kill.
        slowly = ("migrate", self._store, ring, "--rate=100", *self._flags)
        self._until("move", lambda: self._kill_in("move", 0.5, *slowly))
        words = ("migrate", self._store, "--revert", f"--rate={RATE}", *self._flags)
        for _ in range(self._kill_count()):
            if self._phase() != "stable":
                self._kill_in(self._chance.choice(["revert", "revert-clean"]), 0.15, *words)
        self._until("stable", lambda: self._try(*words))
        self.changes += 1

    def every_change(self):
        for change in (self.grow, self.reweight, self.revert, self.shrink, self.there_and_back):
            change()

    def verdict(self):
        """Ends the load. Counts of what was done, and of each of FAULTS."""
        return {
            **self.loads.finish(),
            "misplaced_keys": self._misplaced_keys(),
            "changes": self.changes,
            "kills": self.kills.total(),
            "pauses": self.loads.pauses,
            "held_requests": self._link.held,
        }

    def _grown(self):
        spare = [node for node in range(len(self._ports)) if node not in self._weights]
        return {**self._weights, self._chance.choice(spare): 2}

    def _reweighted(self):
        node = self._chance.choice(sorted(self._weights))
        others = [weight for weight in (1, 2, 4) if weight != self._weights[node]]
        return {**self._weights, node: self._chance.choice(others)}

    def _kill_count(self):
        return self._chance.randint(1, self._most_kills)

    def _migrate(self, weights):
        words = ("migrate", self._store, self._ring(weights), f"--rate={RATE}", *self._flags)
        for _ in range(self._kill_count()):
            phase = self._chance.choice(["stable", "move", "move", "clean", "clean"])
            self._kill_in(phase, 0.03 if phase == "stable" else 0.15, *words)
        self._complete(*words)
        assert self._phase() == "stable"
        self._weights = weights
        self.changes += 1

    def _kill_in(self, phase, most_seconds, *words):
        """Kills the mover a random time after the store shows `phase`, unless it ends first."""
        delay = self._chance.uniform(0, most_seconds)
        with self._start(*words) as mover:
            try:
                deadline = time.monotonic() + 60
                while mover.poll() is None and phase not in ("stable", self._phase()):
                    assert time.monotonic() < deadline, f"the mover never reached {phase}"
                    time.sleep(0.02)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    mover.wait(delay)
            finally:
                mover.kill()
            if mover.wait() == -9:
                self.kills[self._phase()] += 1
            else:
                self._succeeded(mover)

    def _until(self, phase, attempt):
        for _ in range(20):
            if self._phase() == phase:
                return
            attempt()
        raise AssertionError(f"the fleet never reached {phase}")

    def _complete(self, *words):
        assert any(self._try(*words) for _ in range(20)), f"{words} never completed"

    def _try(self, *words):
        with self._start(*words) as mover:
            try:
                return self._succeeded(mover)
            finally:
                mover.kill()

    def _succeeded(self, mover):
        """A timeout is the only failure that the faults here excuse."""
        output = mover.communicate(timeout=120)[0]
        timed_out = mover.returncode == 1 and "timed out" in output
        assert mover.returncode == 0 or timed_out, f"status {mover.returncode}: {output}"
        return not timed_out

    def _start(self, *words):
        return subprocess.Popen(
            [self._keywheel, *words],
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _run(self, *words, stdin=""):
        result = subprocess.run(
            [self._keywheel, *words], input=stdin, capture_output=True, text=True, timeout=60
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    def _phase(self):
        return json.loads(self._run("pull", self._store))["guard"]["phase"]

    def _start_server(self):
        port = self._servers.free_port()
        self._servers.start(self._server, "--bind", HOST, "--port", port, "--save", "", ready=port)
        return port

    def _ring(self, weights):
        ports = [self._link.port, *self._ports[1:]]
        nodes = [
            {"name": str(node), "weight": weight, "address": f"{HOST}:{ports[node]}"}
            for node, weight in sorted(weights.items())
        ]
        ring = {"keywheel": 1, "backend": "redis", "options": {"slots": 4096}, "nodes": nodes}
        path = self._servers.folder / "next.json"
        path.write_text(json.dumps(ring))
        return path

    def _misplaced_keys(self):
        """Goes by the ring that was asked for, not the one in the store. Leftover marks count."""
        ring = self._ring(self._weights)
        misplaced = 0
        for node, port in enumerate(self._ports):
            listing = ["redis-cli", "-h", HOST, "-p", str(port), "KEYS", "*"]
            keys = set(subprocess.check_output(listing, text=True, timeout=60).split())
            own = {key for key in keys if key.startswith("__keywheel__:")}
            misplaced += len(own - {"__keywheel__:epoch", "__keywheel__:ring"})
            owners = self._run("locate", ring, stdin="".join(f"{key}\n" for key in keys - own))
            misplaced += sum(line.split("\t")[1] != str(node) for line in owners.splitlines())
        return misplaced
