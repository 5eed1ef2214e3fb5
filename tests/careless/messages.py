"""Reads what a command printed: its summary, and the ways on that it offers."""

import json
import re
import shlex
from dataclasses import dataclass, field

from careless.ledger import Fault


@dataclass
class Way:
    sentence: str
    commands: list = field(default_factory=list)

    @property
    def discards(self):
        """How many writes it says that it discards, or None."""
        if "discards" not in self.sentence:
            return None
        number = re.search(r"discards\D*(\d[\d,]*)", self.sentence)
        if not number:
            raise Fault("bad message", f"no number in: {self.sentence}")
        return int(number[1].replace(",", ""))


def ways_in(text):
    ways = []
    for line in text.partition("To go on:\n")[2].splitlines():
        if line.startswith("    ") and ways:
            program, *words = shlex.split(line)
            if program != "keywheel":
                raise Fault("bad message", f"not a command: {line}")
            ways[-1].commands.append(words)
        elif line.startswith("  "):
            ways.append(Way(line.strip()))
        else:
            break
    if not all(way.commands for way in ways):
        raise Fault("bad message", "a way has no command")
    if ways and ways[0].discards is not None:
        raise Fault("bad message", "the first way discards writes")
    return ways


class Outcome:
    def __init__(self, words, process):
        self.words = words
        self.status = process.returncode
        self.ok = self.status == 0
        self.killed = self.status < 0
        self.ways = ways_in(process.stderr) or ways_in(process.stdout)
        self.summary = json.loads(process.stdout) if process.stdout.startswith("{") else {}
        said = re.search(r"it discarded up to (\d+)", process.stderr)
        self.discarded = int(said[1]) if said else self.count("discarded")
        self.refused = self.status > 0 and not self.summary

    def has(self, *flags):
        return any(flag in self.words for flag in flags)

    def count(self, name):
        return self.summary.get(name, 0)

    def accounts_for(self, keys, count, examples):
        """Whether the summary counts so many keys, and names them if its list has room."""
        named = {e["key"] if isinstance(e, dict) else e for e in self.summary.get(examples, [])}
        if len(self.summary.get(examples, [])) == self.count(count):
            return {name for _, name in keys} <= named
        return len(keys) <= self.count(count)

    @property
    def stopped_step(self):
        """Which step of the stopped runbook it was, if any."""
        if not self.has("--writers-stopped") or self.has("--dry-run"):
            return None
        return next((step for step in ("finish", "abandon") if self.has(f"--{step}")), "copy")

    @property
    def rings(self):
        return [word for word in self.words if ".json" in word]
