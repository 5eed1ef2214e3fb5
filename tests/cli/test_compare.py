"""`compare`: one set of nodes under every scheme."""

import pytest

SERVERS = [f"10.0.0.{i}:11211" for i in range(1, 11)]


def by_scheme(rows):
    return {row["scheme"]: row for row in rows}


def test_figures_agree_with_stats_and_plan(keywheel, write_ring):
    ring = write_ring("r.json", SERVERS, scheme="ring", options={"points": 50})
    report = keywheel.json("compare", ring)
    assert not report["refused"]
    rows = by_scheme(report["schemes"])

    own = rows["ring"]
    assert own["peak_to_fair"] == keywheel.json("stats", ring)["peak_to_fair"]
    removal = keywheel.json("remove", ring, report["leaving"], "--dry-run")
    assert own["leave"]["moved"] == removal["moved"]
    points = {row["points"]: row["peak_to_fair"] for row in report["ring_points"]}
    assert points[10] > points[200]
    assert points[50] == own["peak_to_fair"]

    for scheme in ("wheel", "jump", "rendezvous", "guava"):
        assert rows[scheme]["join"]["moved"] == pytest.approx(1 / 11, abs=0.01)
        assert rows[scheme]["leave"]["moved"] == pytest.approx(1 / 10, abs=0.01)
        assert rows[scheme]["join"]["between_unchanged"] == 0
    assert rows["modulo"]["join"]["between_unchanged"] == pytest.approx(9 / 11, abs=0.01)
    assert rows["wheel"]["memory_bytes"] > rows["jump"]["memory_bytes"]
    assert all(row["lookup_ns"] > 0 and row["join"] for row in rows.values())


def test_schemes_that_refuse_are_listed_with_the_reason(keywheel, write_ring):
    ring = write_ring("r.json", ["a", {"name": "b", "weight": 2}, {"name": "c", "weight": 0}])
    report = keywheel.json("compare", ring)
    refused = by_scheme(report["refused"])
    assert "weight" in refused["jump"]["reason"]
    assert "twemproxy" not in refused, "a drained node is left out"
    assert not refused.keys() & by_scheme(report["schemes"]).keys()
    assert report["leaving"] == "b"

    table, reasons = keywheel("compare", ring).split("REFUSED BY")
    assert "wheel *" in table
    assert refused["jump"]["reason"] in reasons


def test_nothing_to_compare(keywheel, write_ring):
    assert "no node has weight" in keywheel.error("compare", write_ring("r.json", []))
