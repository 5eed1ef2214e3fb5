"""Ring files as the test reads them, and the changes that an operator plans."""

import json
import shutil
import subprocess

from careless.machines import NAMES

STORE = "store.json"
MOST_MACHINES = 5
_placements = {}


def _place(binary, document):
    """Each key's node. `locate` is tested on its own, and shares nothing with the mover."""
    nodes = [{"name": node["name"], "weight": node.get("weight", 1)} for node in document["nodes"]]
    text = json.dumps({"keywheel": 1, "options": {"slots": 4096}, "nodes": nodes})
    if text not in _placements:
        command = [binary, "locate", "/dev/stdin", *NAMES]
        lines = subprocess.run(command, input=text, text=True, capture_output=True, check=True)
        _placements[text] = dict(line.split("\t") for line in lines.stdout.splitlines())
    return _placements[text]


class Ring:
    """Two are equal if they put every key on the same server."""

    def __init__(self, world, document):
        self.guard = document.get("guard")
        self.is_cache = document.get("data") == "cache"
        self.weights = {node["name"]: node.get("weight", 1) for node in document["nodes"]}
        self.nodes = {node["name"]: world.at(node["address"]) for node in document["nodes"]}
        placed = _place(world.binary, document)
        self._owners = {name: self.nodes.get(node) for name, node in placed.items()}
        leaving = (self.guard or {}).get("from")
        self.leaving = leaving and Ring(world, leaving)

    def __eq__(self, other):
        return isinstance(other, Ring) and self._owners == other._owners

    def owner(self, key):
        return self._owners[key[1]]

    @property
    def sides(self):
        """Itself and, during an online move, the ring that keys are leaving."""
        return [self, self.leaving] if self.leaving else [self]

    @property
    def all_nodes(self):
        return {name: machine for side in self.sides[::-1] for name, machine in side.nodes.items()}

    @property
    def machines(self):
        return list(dict.fromkeys(m for side in self.sides for m in side.nodes.values()))


def write_first(world, name, machines, databases):
    document = {"keywheel": 1, "options": {"slots": 4096}, "backend": world.scene.backend}
    if databases:
        document |= {"keywheel": 2, "databases": list(databases)}
    if world.scene.cache:
        document |= {"keywheel": 2, "data": "cache"}
    nodes = [{"name": f"n{i}", "address": machine.address} for i, machine in enumerate(machines)]
    (world.folder / name).write_text(json.dumps({**document, "nodes": nodes}))


def copy_current(world):
    name = f"r{len(world.files)}.json"
    if world.scene.online:
        world.prepare("pull", STORE, name)
    else:
        shutil.copy(world.folder / world.current, world.folder / name)
    world.files.append(name)
    return name


def _joining(world, ring):
    """A server for a new node: one that has left, a new one, or one that the ring has already."""
    running = [machine for machine in world.members if machine.up]
    heirs = [machine.heir for machine in world.members]
    spare = [m for m in running if m not in ring.machines and m not in heirs]
    shared = [machine for machine in running if machine in ring.machines]
    if shared and world.scene.shared_addresses and world.random.random() < 0.4:
        return world.random.choice(shared)
    if spare and (len(running) >= MOST_MACHINES or world.random.random() < 0.6):
        return world.random.choice(spare)
    return world.new_member()


def plan(world, changes=("grow", "grow", "shrink", "reweight", "readdress")):
    """Writes a changed copy of the clients' ring, and returns its name."""
    name = copy_current(world)
    ring = world.ring(name)
    change, node = world.random.choice(changes), world.random.choice(list(ring.nodes))
    dead = [node for node, machine in ring.nodes.items() if machine.gone]
    if dead and not world.scene.online:
        edits = [["set", name, node, "--address", world.new_member().address] for node in dead]
    elif change == "readdress":
        edits = [["set", name, node, "--address", _joining(world, ring).address]]
    elif change == "reweight":
        edits = [["set", name, node, "--weight", str(ring.weights[node] % 2 + 1)]]
    elif len(ring.nodes) > (1 if change == "shrink" else 4):
        edits = [["remove", name, node]]
    else:
        node = next(f"n{i}" for i in range(9) if f"n{i}" not in ring.nodes)
        edits = [["add", name, node, "--address", _joining(world, ring).address]]
    for words in edits:
        world.prepare(*words)
    world.note(f"{name} is {world.describe(name)}")
    return name
