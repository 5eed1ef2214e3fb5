"""Online moves of memcached, while nothing fails: clients cannot tell them from one server."""

import itertools
import json
import random
import re
import time
from pathlib import Path

import pytest
import test_memcached_differential as differential
from certificates import make_certificates
from etcd import eventually, with_enough_time
from memcached_move import KEYS, Contest, fill, fleet_of, read, values
from online_move import stop_in_move
from servers import HOST
from test_back_pressure import MB, memory
from test_memcached_differential import ODD_LINES, ODD_STORES, OVERFLOWS, TOO_LARGE, masked
from test_memcached_pools import LOGIN, lab, store
from test_moves_under_proxies import repeating

__all__ = ["fleet_of", "lab"]

PLACEHOLDER_FLAGS = 4294245997
DAY = 24 * 3600


@pytest.mark.parametrize("ending", ["new.json", "--revert"])
def test_two_proxies_stay_atomic_and_miss_nothing(fleet_of, keywheel, ending):
    fleet = fleet_of(3, old=(0, 1), new=(1, 2), is_direct=True)
    proxies = [fleet.proxy(), fleet.proxy("--threads", 2)]
    clients = [fleet.lab.client(proxy) for proxy in (*proxies, proxies[1])]
    # A busy machine can make a proxy late, but hardly every time.
    for attempt in range(5):
        contest = Contest(attempt, clients)
        with repeating(*contest.steps):
            if ending == "--revert":
                stop_in_move(keywheel)
            fleet.migrate(ending)
        contest.check()
        if not contest.lapses():
            break
        fleet.migrate("old.json")
    assert not contest.lapses()
    fleet.check_placement("old.json" if ending == "--revert" else "new.json")


def test_a_write_is_overtaken_at_each_of_its_steps(fleet_of):
    fleet = fleet_of()
    slow, fast = fleet.client(), fleet.client()
    lone = fleet.lab.client(fleet.lab.fleet(1)[0])
    writes = ["incr {} 1\r\n", "append {} 0 0 1\r\n7\r\n", "add {} 0 0 1\r\n3\r\n", "delete {}\r\n"]
    writes += [store("{}", "50")]
    firsts = [*writes, "get {}\r\n", "touch {} 0\r\n"]
    cases = list(itertools.product(firsts, writes, ["10", None]))
    most_steps = 12

    def key_of(case, skip):
        return f"key-{case:03}-{skip:02}"

    for case, (_, _, value) in enumerate(cases):
        if value:
            fill(fast, value, [key_of(case, skip) for skip in range(most_steps)])

    def in_turn(value, *requests):
        lone(store("k", value) if value else "delete k\r\n")
        return [lone(request.format("k")) for request in (*requests, "get {}\r\n")]

    fleet.enter("move")
    assert slow("delete other\r\n") == fast("delete other\r\n") == "NOT_FOUND\r\n"
    look = "get {}\r\n"
    for case, (first, write, value) in enumerate(cases):
        # The first takes effect before, between or after the two commands of the other client.
        allowed = []
        for place in range(3):
            others = [look, write]
            replies = in_turn(value, *others[:place], first, *others[place:])
            allowed.append([replies.pop(place), *replies])
        for skip in range(most_steps):
            key = key_of(case, skip)
            if not fleet.send_delayed(slow, key, first.format(key), skip):
                slow.read()
                break
            replies = [fast(look.format(key)), fast(write.format(key))]
            fleet.release()
            replies = [slow.read(), *replies, fast(f"get {key}\r\n")]
            assert [reply.replace(key, "k") for reply in replies] in allowed, (first, write, skip)
        assert 0 < skip < most_steps - 1


@pytest.mark.parametrize("when", ["move", "clean", "revert"])
def test_seeded_commands_give_the_bytes_of_one_memcached(fleet_of, monkeypatch, when):
    fleet = fleet_of(3, new=(1, 2))
    ours, theirs = fleet.client(), fleet.lab.client(fleet.lab.fleet(1)[0])
    rng = random.Random(when)
    rounds = [[f"{i}a", f"{i}b", f"{i}é\t", f"{i}é".ljust(250, "k")] for i in range(50)]
    if when == "revert":
        fleet.enter("move")
    for names in rounds:
        text = ""
        for name in rng.sample(names, 3):
            value, life = rng.choice(differential.VALUES), rng.choice([0, 5000])
            text += f"set {name} {rng.randrange(2**32)} {life} {len(value)}\r\n{value}\r\n"
        assert ours(text) == theirs(text)
    fleet.enter(when)
    for names in rounds:
        monkeypatch.setattr(differential, "NAMES", names)
        requests = [differential.command(rng) for _ in range(rng.choice([1, 3, 10, 30]))]
        # memcached hangs up on a long `gat` line that does not come in one piece.
        text = "".join(each for each in requests if not each.startswith("gat") or len(each) < 2000)
        assert masked(ours(text)) == masked(theirs(text)), text[:2000]
    fleet.migrate()
    for names in rounds:
        text = "".join(f"mg {name} v f t\r\n" for name in names)
        assert masked(ours(text)) == masked(theirs(text)), names
    fleet.check_placement("old.json" if when == "revert" else "new.json")


FIRST_REQUESTS = [
    *[f"{verb} a 7 0 2\r\n22" for verb in ("set", "add", "replace", "append", "prepend")],
    *[f"{verb} a 7 0 2 noreply\r\n22" for verb in ("set", "add", "replace", "append", "prepend")],
    *[f"ms a 2 M{mode} {flags}\r\n22" for mode in "SEARP" for flags in ("q", "k O1 c", "C1 q")],
    *["cas a 0 0 2 1\r\n22", "cas a 0 0 2 0\r\n22", "ms a 2 C0\r\n22", "md a C0", "md a C1 q"],
    *["get a a", "gets a", "gat 100 a", "gats 100 a", "gat -1 a", "touch a 100", "touch a -1"],
    *["touch a 100 noreply", "incr a 1", "decr a 1 noreply", "delete a", "delete a noreply"],
    *["mg a", "mg a q", "mg a s v f t c k O1", "mg a v q k", "mg a T100 t v", "mg a T-1", "mg a u"],
    *["mg a N100 v t", "mg a N100 q", "mg a N100 c f s", "mg a R9000 v", "mg a R10 v"],
    *["md a", "md a q", "md a k O1", "md a I", "md a I T100 q"],
    *["ma a", "ma a q", "ma a v t c k O1", "ma a N100 J5 v", "ma a N0 q", "ma a T100 t", "ma a C1"],
    *[f"set a 0 0 {len(TOO_LARGE)}\r\n{TOO_LARGE}", f"add a 0 0 {len(TOO_LARGE)}\r\n{TOO_LARGE}"],
    *[line for line in ODD_LINES if " a" in line],
    *[f"{line}\r\nget b" for line in ODD_STORES if not line.startswith(OVERFLOWS)],
]


def test_each_request_as_the_first_on_a_moving_key(fleet_of):
    fleet = fleet_of()
    ours, theirs = fleet.client(), fleet.lab.client(fleet.lab.fleet(1)[0])
    cases = list(itertools.product(FIRST_REQUESTS, ["present", "absent"]))
    text = "".join(f"set present{i} 5 5000 2\r\n55\r\n" for i in range(len(cases)))
    assert ours(text) == theirs(text)
    fleet.enter("move")
    differences = {}
    for i, (request, kind) in enumerate(cases):
        text = re.sub(r" a\b", f" {kind}{i}", f"{request}\r\nmg a v f t\r\n")
        got, wanted = masked(ours(text)), masked(theirs(text))
        if got != wanted:
            differences[request[:40], kind] = (got, wanted)
    assert not differences, "\n".join(map(repr, differences.items()))


def test_flags_and_expiry_are_kept(fleet_of):
    fleet = fleet_of()
    client = fleet.client()
    began = int(time.time())
    # What is done to each key during the move, and the life that this gives it.
    requests = {"": None, "get {}\r\n": None, "incr {} 0\r\n": None, "gets {}\r\n": None}
    requests |= {"touch {} 7000\r\n": 7000, "gat 7000 {}\r\n": 7000, "mg {} T7000\r\n": 7000}
    lives = [0, 1000, 30 * DAY - 1, 30 * DAY + 1000, 400 * DAY]
    cases = list(itertools.product(requests, [0, 1, 2**32 - 1], lives))
    for i, (_, flags, life) in enumerate(cases):
        expiry = began + life if life > 30 * DAY else life
        assert client(f"set key{i} {flags} {expiry} 1\r\n5\r\n") == "STORED\r\n"
    fleet.enter("move")
    for i, (request, _, _) in enumerate(cases):
        assert "ERROR" not in client(request.format(f"key{i}"))
    fleet.migrate()
    for i, (request, flags, life) in enumerate(cases):
        value, kept, left = fleet.servers[1].item(f"key{i}")
        assert (value, kept) == (b"5", flags), cases[i]
        life = requests[request] or life
        slack = 5 + time.time() - began
        assert abs(left - life) < slack if life else left == -1, cases[i]


def test_cas_ids_across_a_move(fleet_of):
    fleet = fleet_of()
    client, other = fleet.client(), fleet.client()

    def cas_id(key):
        return client(f"gets {key}\r\n").split()[4]

    fill(client, "old")
    last, old_id = KEYS[-1], cas_id(KEYS[-1])
    fleet.enter("move")
    # The new server's ids pass through the one that the item had on the old server.
    tries = 2 * len(KEYS)
    text = f"{store(last, 'new')}cas {last} 0 0 3 {old_id}\r\nbad\r\nmd {last} C{old_id}\r\n"
    assert client(text * tries) == "STORED\r\nEXISTS\r\nEX\r\n" * tries
    request = f"cas {KEYS[0]} 0 0 3 {cas_id(KEYS[0])}\r\nnew\r\n"
    assert other(request * 2) == "STORED\r\nEXISTS\r\n"
    meta_id = client(f"mg {KEYS[1]} c\r\n").split()[1][1:]
    assert other(f"ms {KEYS[1]} 3 C{meta_id}\r\nnew\r\n" * 2) == "HD\r\nEX\r\n"
    request = f"cas {KEYS[2]} 0 0 3 {cas_id(KEYS[2])}\r\nnew\r\n"
    fleet.migrate()
    assert other(request * 2) == "STORED\r\nEXISTS\r\n"
    assert values(client, [*KEYS[:3], last]) == {"new"}


READS = ["get {}", "gets {}", "gat 100 {}", "mg {} v f", "mg {} q k", "mg {} s T100"]
WRITES = ["add {} 0 0 1\r\n5", "replace {} 0 0 1\r\n5", "append {} 0 0 1\r\n5", "incr {} 1"]
WRITES += ["touch {} 100", "delete {}", "cas {} 0 0 1 1\r\n5", "ma {} N0 v", "md {}", "md {} I"]
WRITES += ["ms {} 1 MP\r\n5", "ms {} 1 ME\r\n5"]


@pytest.mark.parametrize("when", ["stable", "move"])
def test_a_placeholder_that_was_left_is_never_seen(fleet_of, when):
    fleet = fleet_of()
    ours, theirs = fleet.client(), fleet.lab.client(fleet.lab.fleet(1)[0])
    kinds = ["absent", "present"] if when == "move" else ["absent"]
    cases = {
        f"{kind}{i}": f"{each}\r\n".format(f"{kind}{i}")
        for kind in kinds
        for i, each in enumerate(READS + WRITES + ["mg {} N100 v"] * (when == "move"))
    }
    for client in (ours, theirs):
        fill(client, "55", [key for key in cases if key.startswith("present")])
    fleet.enter(when)
    fleet.servers[when == "move"].store(dict.fromkeys(cases, b""), 1000, PLACEHOLDER_FLAGS)
    differences = {}
    for key, request in cases.items():
        got = ours(request)
        is_write = request.replace(key, "{}")[:-2] in WRITES
        if when == "stable" and is_write and re.fullmatch("SERVER_ERROR .*\r\n", got):
            got = ours(request)
        look = f"mg {key} v f\r\n"
        got, wanted = masked(got + ours(look)), masked(theirs(request + look))
        if got != wanted:
            differences[request] = (got, wanted)
    assert not differences, "\n".join(map(repr, differences.items()))


def test_invalidated_items_do_not_come_back_fresh(fleet_of):
    fleet = fleet_of()
    client = fleet.client()
    fill(client, "5", ["pulled", "moved"])
    client("md pulled I\r\nmd moved I\r\nmg won N1000\r\n")
    fleet.enter("move")
    client("touch pulled 0\r\n")
    fleet.migrate()
    assert values(client, ["pulled", "moved", "won"]) == {None}


@pytest.mark.parametrize("when", ["move", "revert"])
def test_a_flush_in_mid_move_is_final(fleet_of, when):
    fleet = fleet_of()
    client, other = fleet.client(), fleet.client()
    fill(client, "5")
    fleet.enter("move")
    fill(client, "6", KEYS[::3])
    fleet.enter(when)
    text = f"incr {KEYS[1]} 1\r\nflush_all\r\nget {KEYS[1]}\r\n{store('after', 'new')}"
    assert client(text) == "6\r\nOK\r\nEND\r\nSTORED\r\n"
    assert values(other) == {None}
    fill(other, "new", KEYS[::2])
    fleet.migrate()
    assert values(client, ["after", *KEYS[::2]]) == {"new"}
    assert values(client, KEYS[1::2]) == {None}


@pytest.mark.parametrize("is_time_of_day", [False, True])
def test_a_delayed_flush_reaches_a_server_that_joins_meanwhile(fleet_of, is_time_of_day):
    fleet = fleet_of()
    client = fleet.client()

    def moves_in_time(seconds):
        fleet.migrate("old.json")
        fill(client, "old")
        due = seconds + is_time_of_day * int(time.time())
        assert client(f"flush_all {due}\r\n") == "OK\r\n"
        fleet.migrate("new.json")
        is_in_time = values(client) == {"old"}
        eventually(lambda: values(client) == {None}, seconds + 10)
        return is_in_time

    with_enough_time(moves_in_time, 4)


@pytest.mark.parametrize("later", ["flush_all", "flush_all noreply", "flush_all 0 noreply"])
def test_a_delayed_flush_that_another_has_replaced_does_not(lab, fleet_of, later):
    fleet = fleet_of()
    proxy = fleet.proxy("--threads", 2)
    first, second = lab.client(proxy), lab.client(proxy)
    assert first("flush_all 600\r\n") == "OK\r\n"
    assert second(f"{later}\r\n") == ("" if "noreply" in later else "OK\r\n")
    fill(second, "new")
    fleet.migrate("new.json")
    assert values(first) == values(second) == {"new"}
    assert "STAT cmd_flush 0\r\n" in lab.client(fleet.servers[1])("stats\r\n")


def test_guard_status_and_off(lab, keywheel, store_of, ring_of, start_proxy):
    members = lab.fleet(2)
    store_of(members[:1], guarded=False, backend="memcached")
    ring_of("new.json", members, backend="memcached")
    client = lab.client(start_proxy("store.json"))
    fill(client, "old")
    assert "only as a cache" in keywheel.error("guard", "store.json", "--data", "durable")
    keywheel("guard", "store.json")
    assert json.loads(Path("store.json").read_text())["data"] == "cache"
    assert keywheel.json("status", "store.json", "--live")["live"]["clients_work"]
    assert "migrate" in keywheel.error("publish", "new.json", "store.json")
    assert not keywheel.json("migrate", "store.json", "new.json", "--dry-run")["refused"]
    assert not members[1].keys()
    summary = keywheel.json("migrate", "store.json", "new.json")
    assert summary["copied"] == len(members[1].keys()) > 0
    eventually(lambda: values(client) == {"old"})
    keywheel("guard", "store.json", "--off")
    assert values(lab.client(start_proxy("store.json"))) == {"old"}
    fill(client, "new")
    assert values(client) == {"new"}


@pytest.mark.parametrize(("flag", "cause"), [("-C", "CAS ids"), ("-X", "cannot list")])
def test_a_server_that_cannot_be_guarded(lab, keywheel, store_of, flag, cause):
    store_of(lab.fleet(1, flag), guarded=False, backend="memcached")
    assert cause in keywheel.error("guard", "store.json")


def test_a_move_with_logins_over_tls(fleet_of, lab, servers, monkeypatch):
    files = make_certificates(servers.folder)
    logins = servers.folder / "logins"
    logins.write_text("app:sesame\n")
    for name, value in {**LOGIN, "KEYWHEEL_SERVER_CA": files.ca}.items():
        monkeypatch.setenv(name, value)

    def start():
        port = servers.free_port()
        tls = f"ssl_chain_cert={files.cert},ssl_key={files.key}"
        flags = ["-Y", logins, "-Z", "-o", tls, "-l", f"notls:{HOST}:{port}"]
        (server,) = lab.fleet(1, *flags, login="app sesame")
        server.server.wait_for(port)
        return server, port

    members, plain_ports = zip(start(), start(), strict=True)
    fleet = fleet_of(members)
    for server, port in zip(members, plain_ports, strict=True):
        server.port = port
    client = fleet.client("--no-client-auth")
    fill(client, "5")
    fleet.enter("move")
    assert client(f"incr {KEYS[0]} 1\r\n") == "6\r\n"
    fleet.migrate()
    assert read(client) == ["6"] + ["5"] * (len(KEYS) - 1)
    fleet.check_placement("new.json")


@pytest.mark.unsanitized
def test_a_proxy_does_not_keep_the_large_values_that_it_moved(fleet_of, lab):
    fleet = fleet_of(lab.fleet(2, "-m", "400"))
    proxy = fleet.proxy()
    clients = [lab.client(proxy) for _ in range(10)]
    value = "x" * (MB // 2)
    fill(clients[0], value)
    fleet.enter("move")
    for i, client in enumerate(clients):
        adds = "".join(f"add {key} 0 0 1\r\ny\r\n" for key in KEYS[i :: len(clients)])
        client.socket.sendall(f"{adds}mn\r\n".encode())
    assert "".join(client.read() for client in clients) == "NOT_STORED\r\n" * len(KEYS)
    assert memory(proxy) > 25 * MB
    eventually(lambda: memory(proxy, "RssAnon") < 25 * MB)
    assert all(read(clients[0], [key]) == [value] for key in KEYS)
