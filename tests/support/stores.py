"""Rings to put in a store, and what the command then says of it."""

import json
import os


def document(*names):
    nodes = [{"name": name} for name in names]
    return json.dumps({"keywheel": 1, "options": {"slots": 4096}, "nodes": nodes}).encode()


def environment(**settings):
    """This process's, with each setting as KEYWHEEL_ETCD_NAME."""
    own = {f"KEYWHEEL_ETCD_{name.upper()}": str(value) for name, value in settings.items()}
    return {**os.environ, **own}


def versions(keywheel, store):
    return [entry["version"] for entry in keywheel.json("history", store)["versions"]]


def node_names(keywheel, store, **options):
    return [node["name"] for node in json.loads(keywheel("pull", store, **options))["nodes"]]
