"""A move whose store is etcd, when replies are lost or another mover gets there first."""

import contextlib
import json
import uuid

import pytest
from advice import follow
from etcd import with_enough_time
from etcd_proxy import Proxy

ALL_PHASES = [(1, "stable"), (2, "move"), (3, "clean"), (4, "stable")]
EACH_PUBLISH = pytest.mark.parametrize("number", [1, 2, 3], ids=["move", "clean", "stable"])


class EtcdMove:
    def __init__(self, keywheel, etcd, change):
        self.keywheel, self.etcd, self.change = keywheel, etcd, change
        self.key = f"/{uuid.uuid4().hex}/ring"
        self.url = etcd.url(self.key)
        keywheel("publish", "old.json", self.url)
        keywheel("guard", self.url)

    @contextlib.contextmanager
    def through(self, on_swap):
        """A URL of the store, at which `on_swap(request, number)` gets each try at a publish."""
        swaps = {}

        def intercept(request):
            if not request.is_swap:
                return request.forward()
            return on_swap(request, swaps.setdefault(request.body, len(swaps) + 1))

        with contextlib.closing(Proxy(self.etcd.ports[0], intercept)) as proxy:
            yield self.etcd.url(self.key, [proxy.port])

    def phases(self):
        """Those in the store's history, the oldest first."""
        copies = sorted(self.etcd.keys(f"{self.key}/history/"))
        rings = [json.loads(self.etcd.etcdctl("get", key, "--print-value-only")) for key in copies]
        return [(ring["guard"]["epoch"], ring["guard"]["phase"]) for ring in rings[1:]]


@pytest.fixture
def etcd_move(keywheel, etcd, redis_fleet, move, monkeypatch):
    monkeypatch.setenv("KEYWHEEL_ETCD_TIMEOUT", "60")

    def make():
        two = redis_fleet(2)
        return EtcdMove(keywheel, etcd, move(two[:1], two).fill())

    return make


def test_each_phase_is_published_once_though_its_reply_is_lost(keywheel, etcd_move):
    fleet, lost = etcd_move(), set()

    def lose_the_first_reply(request, number):
        answer = request.forward if number in lost else request.apply
        lost.add(number)
        answer()

    with fleet.through(lose_the_first_reply) as url:
        keywheel("migrate", url, "new.json")
    assert lost == {1, 2, 3}
    assert fleet.phases() == ALL_PHASES
    assert fleet.change.is_done()


@EACH_PUBLISH
def test_a_publish_that_cannot_be_settled_stops_the_mover(keywheel, etcd_move, number):
    def attempt(seconds):
        fleet, lost = etcd_move(), []

        def lose_every_reply(request, this):
            if this != number:
                return request.forward()
            return lost.append(request.apply())

        with fleet.through(lose_every_reply) as url:
            timeout = {"KEYWHEEL_ETCD_TIMEOUT": str(seconds)}
            message = keywheel.error("migrate", url, "new.json", env=timeout)
            if not lost:
                return False
            assert "may or may not" in message
            assert number == 3 or fleet.change.originals_intact()
            follow(keywheel, message.replace(url, fleet.url), "Once that is mended")
        # The last copy is left to the next publish.
        assert fleet.phases() == ALL_PHASES[: 3 if number == 3 else 4]
        assert json.loads(keywheel("pull", fleet.url))["guard"]["epoch"] == 4
        assert fleet.change.is_done()
        return True

    with_enough_time(attempt, 1)


@EACH_PUBLISH
def test_a_mover_that_is_overtaken_publishes_nothing(keywheel, etcd_move, number):
    fleet = etcd_move()

    def overtake(request, this):
        if this == number:
            keywheel("migrate", fleet.url, "new.json")
        request.forward()

    with fleet.through(overtake) as url:
        assert "someone else published" in keywheel.error("migrate", url, "new.json")
    assert fleet.phases() == ALL_PHASES
    assert fleet.change.is_done()
