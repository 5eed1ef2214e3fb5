"""The client, when a server is stopped, late, demoted, full or hard to find."""

import contextlib
import signal
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from etcd import with_enough_time
from mishaps import promote, replica_of
from online_move import calls, key_on
from relay import Relay

# The first write ends one transaction, and the second begins the next.
ACROSS_TRANSACTIONS = " ; ".join([*["GET a"] * 2047, "SET k delayed", "SET k second"])


@contextlib.contextmanager
def stopped(server: Any) -> Iterator[None]:
    server.server.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        server.server.process.send_signal(signal.SIGCONT)


@pytest.fixture
def fake_names(keywheel: Any, monkeypatch: pytest.MonkeyPatch) -> None:
    source = Path(__file__).parents[1] / "support" / "fake_names.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "names.so", source, "-ldl"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(Path("names.so").resolve()))


@pytest.mark.parametrize("sick", [0, 1])
def test_a_stopped_server_delays_only_its_own_keys(
    keywheel: Any, guarded: Any, client: Any, monkeypatch: pytest.MonkeyPatch, sick: int
) -> None:
    key = key_on(keywheel, 1 - sick)
    monkeypatch.setenv("KEYWHEEL_SERVER_TIMEOUT", "30")
    with stopped(guarded[sick]):
        start = time.monotonic()
        answer = client()(f"EVAL return(7) 1 {key} ; XREAD STREAMS {key} 0")
        assert (answer, time.monotonic() - start < 15) == ("7 ; nil", True)


def test_a_pipeline_of_scripts_is_one_transaction(
    redis_fleet: Any, guard: Any, client: Any
) -> None:
    (server,) = redis_fleet(1)
    guard([server])
    ask = client()
    ask("SET k 1")
    server("CONFIG", "RESETSTAT")
    assert ask(" ; ".join(f"EVAL return(7) 1 k{i}" for i in range(200))) == " ; ".join("7" * 200)
    assert calls(server, "command|getkeys") == 0
    # One more, if the watch on the epoch had to be renewed.
    assert calls(server, "exec") in (1, 2)


def test_no_write_overtakes_one_that_timed_out(
    redis_fleet: Any, guard: Any, client: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    (server,) = redis_fleet(1)
    timed_out = threading.Event()

    def hold(request: bytes) -> bool:
        if b"delayed" in request:
            timed_out.wait()
        return False

    def attempt(seconds: float) -> list[str] | None:
        monkeypatch.setenv("KEYWHEEL_SERVER_TIMEOUT", str(seconds))
        answers = client()(ACROSS_TRANSACTIONS).split(" ; ")[2047:]
        return answers if answers and answers[0].startswith("UNKNOWN") else None

    with Relay(server.port, hold) as relay:
        guard([relay])
        assert with_enough_time(attempt, 0.5)[1].startswith("NOT RUN")
        assert server("GET", "k") is None
        timed_out.set()


def test_a_lost_reply_stops_only_later_commands_on_its_key(
    redis_fleet: Any, guard: Any, client: Any
) -> None:
    (server,) = redis_fleet(1)
    with Relay(server.port, lambda request: b"delayed" in request) as relay:
        guard([relay])
        lost, later, other = client()(f"{ACROSS_TRANSACTIONS} ; SET b 1").split(" ; ")[2047:]
    assert (lost[:7], other) == ("UNKNOWN", "OK")
    assert later.startswith("NOT RUN an earlier write to its key")
    assert server("GET", "k") == b"delayed"


@pytest.mark.unsanitized
def test_a_name_is_looked_up_again_when_its_server_is_demoted(
    redis_fleet: Any, guard: Any, client: Any, request: pytest.FixtureRequest
) -> None:
    (old,) = redis_fleet(1)
    new = replica_of(redis_fleet, old)
    request.getfixturevalue("fake_names")
    name = Path("primary.invalid")
    name.write_text(old.address)
    guard([SimpleNamespace(address=f"{name}:{old.port}")])
    ask = client()
    assert ask("INCR n") == "1"
    promote(new, old)
    old("REPLICAOF", *new.address.split(":"))
    name.write_text(new.address)
    assert ask("INCR n") == "2"
    assert new("GET", "n") == b"2"


@pytest.mark.unsanitized
def test_a_slow_lookup_times_out_and_delays_no_other_name(
    keywheel: Any,
    redis_fleet: Any,
    ring_of: Any,
    client: Any,
    monkeypatch: pytest.MonkeyPatch,
    request: pytest.FixtureRequest,
) -> None:
    (server,) = redis_fleet(1)
    names = [f"{name}.invalid:{server.port}" for name in ("slow", "quick")]
    ring_of("old.json", [SimpleNamespace(address=name) for name in names])
    line = f"SET {key_on(keywheel, 0)} 1 ; SET {key_on(keywheel, 1)} 1"
    Path("quick.invalid").write_text(server.address)
    request.getfixturevalue("fake_names")

    def attempt(seconds: float) -> str | None:
        monkeypatch.setenv("KEYWHEEL_SERVER_TIMEOUT", str(seconds))
        answer = client("old.json")(line)
        return answer if answer.endswith("OK") else None

    expected = f"NOT RUN {names[0]}: cannot look up its name: it timed out ; OK"
    assert with_enough_time(attempt, 0.5) == expected


def test_a_stream_may_be_named_as_an_option_is(guarded: Any, client: Any) -> None:
    answer = client()("XADD block 1-1 f v ; XREAD STREAMS block 0")
    assert answer == "1-1 ; [ [ block [ [ 1-1 [ f v ] ] ] ] ]"


def test_a_full_server_runs_a_script_that_only_reads(
    keywheel: Any, guarded: Any, client: Any
) -> None:
    ask, key = client(), key_on(keywheel, 0)
    ask(f"SET {key} 5")
    guarded[0]("CONFIG", "SET", "maxmemory", 1)
    assert ask(f"EVAL return(redis.call('get',KEYS[1])) 1 {key}") == "5"
    assert ask(f"EVAL return(redis.call('incr',KEYS[1])) 1 {key}").startswith("OOM")
    assert guarded[0]("GET", key) == b"5"


@pytest.mark.parametrize("password", ["", "secret"])
def test_too_many_clients_is_not_taken_for_a_bad_password(
    redis_fleet: Any, ring_of: Any, client: Any, monkeypatch: pytest.MonkeyPatch, password: str
) -> None:
    (server,) = redis_fleet(1)
    server("CONFIG", "SET", "maxclients", 1, "requirepass", password)
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", password)
    ask = client(ring_of("store.json", [server]))
    for _ in range(20):
        assert "max number of clients reached" in ask("SET k 1")
    server("CONFIG", "SET", "maxclients", 10)
    assert ask("SET k 1") == "OK"
