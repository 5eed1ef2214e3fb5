"""The short form of the proof. `make proof` runs the long one."""

from trial import FAULTS, Trial


def faults_in(verdict):
    return {fault: verdict[fault] for fault in FAULTS if verdict[fault]}


def test_every_change_loses_nothing_with_a_file_store(keywheel_bin, servers):
    trial = Trial(keywheel_bin, servers, servers.folder / "store.json", seed=1, most_kills=1)
    with trial.running():
        trial.every_change()
        verdict = trial.verdict()
    assert faults_in(verdict) == {}
    assert verdict["operations"] > 30_000
    assert all(verdict[hardship] for hardship in ("kills", "pauses", "held_requests"))


def test_growing_and_reverting_lose_nothing_with_etcd(keywheel_bin, servers, etcd):
    trial = Trial(keywheel_bin, servers, etcd.url("proof/ring"), seed=2, most_kills=1)
    with trial.running():
        trial.grow()
        trial.revert()
        verdict = trial.verdict()
    assert faults_in(verdict) == {}
    assert verdict["kills"]


def test_the_checker_finds_faults_without_the_guard(keywheel_bin, servers):
    trial = Trial(keywheel_bin, servers, servers.folder / "store.json", seed=3, most_kills=1)
    with trial.running(guarded=False):
        # The plain clients are sound for as long as no key moves.
        while (counts := trial.loads.counts())["operations"] < 40_000:
            pass
        assert counts["lost_writes"] == counts["stale_reads"] == counts["revived_keys"] == 0
        trial.there_and_back()
        verdict = trial.verdict()
    assert {"lost_writes", "stale_reads", "revived_keys"} <= faults_in(verdict).keys()
