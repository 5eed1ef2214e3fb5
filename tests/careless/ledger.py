"""What the clients wrote, and what became of it. It knows nothing of how keys are moved.

`held` is always what the running servers hold: {machine: {key: value}}.
"""

import itertools
from collections import namedtuple

Write = namedtuple("Write", "version value machine")


class Fault(AssertionError):  # noqa: N818
    """keywheel has broken a promise. `kind` says which, for the tally."""

    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def version_of(value):
    return int(value[1:])


def value_at(held, machine, key):
    return held.get(machine, {}).get(key)


def holders(held, key):
    return {machine: values[key] for machine, values in held.items() if key in values}


class Ledger:
    def __init__(self):
        self._versions = itertools.count(1)
        self._deleted = {}
        # Each key's last write.
        self.latest = {}
        # Keys that a reader may find out of date, through a mishap or with the operator's consent.
        # Their newest value that is left must still be kept.
        self.shaken = set()
        # Keys whose newest value may stay off its owner: it was reported, or a mishap put it there.
        self.astray = set()
        # Keys that a cache's online move may drop without a word. They must still never be stale.
        self.expendable = set()

    def new_value(self):
        """No two writes have one value, so a value tells its age."""
        return f"v{next(self._versions):06}"

    def record(self, key, value, machine):
        """A value of None is a delete."""
        version = version_of(value or self.new_value())
        self.latest[key] = Write(version, value, machine)
        if value is None:
            self._deleted[key] = version
        self.shaken.discard(key)
        self.astray.discard(key)
        self.expendable.discard(key)

    def survivors(self, held):
        """Each key's newest value on any server, unless a client has deleted the key since."""
        newest = {}
        for values in held.values():
            for key, value in values.items():
                if value > newest.get(key, "") and version_of(value) > self._deleted.get(key, 0):
                    newest[key] = value
        return newest

    def lost(self, before, after):
        left = self.survivors(after)
        return {key for key, value in self.survivors(before).items() if left.get(key, "") < value}

    def misplaced(self, held, ring):
        return {
            key
            for key, value in self.survivors(held).items()
            if value_at(held, ring.owner(key), key) != value
        }

    def outdated(self, held, ring):
        """Keys whose owner gives a value that has since been replaced or deleted."""
        return {
            key
            for key, write in self.latest.items()
            if key not in self.shaken
            and value_at(held, ring.owner(key), key) not in (None, write.value)
        }

    def deletes(self):
        return {key for key, write in self.latest.items() if write.value is None}

    def excuse(self, keys):
        self.shaken |= keys
        self.astray |= keys
