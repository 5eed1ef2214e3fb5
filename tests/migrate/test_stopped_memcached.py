"""`migrate --writers-stopped`, in what is peculiar to memcached."""

import getpass
import time

import pytest
from certificates import make_certificates
from relay import Relay
from servers import HOST
from stopped_move import DAY, KEYS, get, put


def test_memcached_login_over_tls(memcached_fleet, move, servers, monkeypatch):
    files = make_certificates(servers.folder)
    logins = servers.folder / "logins"
    logins.write_text("mover:secret\n")

    def start():
        port = servers.free_port()
        tls = f"ssl_chain_cert={files.cert},ssl_key={files.key}"
        flags = ["-Y", logins, "-Z", "-o", tls, "-l", f"notls:{HOST}:{port}"]
        [server] = memcached_fleet(1, *flags, login="mover secret")
        server.server.wait_for(port)
        server.port = port
        return server

    change = move([start()], [start()]).fill()
    sized = {b"%0200d" % i: b"x" * (i * 97) for i in range(400)}
    change.old[0].store(sized)
    monkeypatch.setenv("KEYWHEEL_SERVER_CA", files.ca)
    assert "needs a login" in change.error()
    monkeypatch.setenv("KEYWHEEL_SERVER_USER", "mover")
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "wrong")
    assert "refused the user" in change.error()
    monkeypatch.setenv("KEYWHEEL_SERVER_PASSWORD", "secret")
    change.run()
    assert change.run("--finish")["deleted"] == len(KEYS) + len(sized)
    assert all(get(change.new[0], key) == value for key, value in sized.items())


def test_memcached_flags_expiry_binary_keys_and_large_values(memcached_fleet, move):
    old, new = memcached_fleet(2, "-m", 256)
    values = {b"\0 \r\n\xff%": b"END\r\n", b"\xfe" * 250: b"", b"k" * 250: b"long"}
    values |= {b"%0240d" % i: bytes([i % 256]) * 100_000 for i in range(400)}
    old.store(values, flags=2**32 - 1)
    old.store({"soon": b"1"}, ttl=1000)
    old.store({"late": b"1"}, ttl=int(time.time()) + 90 * DAY)
    change = move([old], [new])
    assert change.survey()["keys"] == len(values) + 2
    assert change.run()["copied"] == len(values) + 2
    assert all(new.item(key) == (value, 2**32 - 1, -1) for key, value in values.items())
    for key in ("soon", "late"):
        assert 0 < new.item(key)[2] == pytest.approx(old.item(key)[2], abs=20)
    change.run("--finish")
    assert not old.keys()


@pytest.mark.parametrize(
    ("source_flags", "target_flags", "cause"),
    [
        ((), ("-m", 4), "would evict"),
        (("-I", "4m"), (), "item size limit"),
        (("-X",), (), "cannot list"),
        (("-C",), (), "no CAS ids"),
    ],
)
def test_memcached_preflight(memcached_fleet, move, source_flags, target_flags, cause):
    [old], [new] = memcached_fleet(1, *source_flags), memcached_fleet(1, *target_flags)
    old.store(dict.fromkeys(KEYS[:10], b"x" * (2000000 if "-I" in source_flags else 500000)))
    assert cause in move([old], [new]).error()
    assert not new.keys()


def test_a_cut_off_memcached_listing_is_an_error(memcached_fleet, move):
    old, new = memcached_fleet(2)
    old.store({key: key for key in KEYS})
    cuts = [b"metadump"]
    with Relay(old.port, lambda request: any(word in request for word in cuts)) as relay:
        old.address = relay.address
        change = move([old], [new])
        assert "cut off" in change.error()
        assert "cut off" in change.error("--finish")
        cuts.clear()
        assert "no record of a copy" in change.error("--finish")
    assert old.keys() == set(KEYS)


def test_invalidated_items_do_not_come_back_fresh(memcached_fleet, move):
    old, new = memcached_fleet(2)
    put(old, {b"stale": b"old", b"fresh": b"new"})
    assert old("md stale I") == "HD"
    change = move([old], [new])
    assert change.run()["copied"] == 1
    change.run("--finish")
    assert new.keys() == {b"fresh"}


def test_the_first_item_that_expires_may_follow_others_in_flight(memcached_fleet, move):
    old, new = memcached_fleet(2)
    values = {key: key * 3000 for key in KEYS[:200]}
    put(old, values)
    put(old, {KEYS[7]: values[KEYS[7]]}, seconds=1000)
    assert move([old], [new]).run()["copied"] == len(values)
    assert {key: get(new, key) for key in values} == values


def test_many_large_items_to_a_unix_socket(memcached_fleet, servers, keywheel, write_ring):
    [old] = memcached_fleet(1)
    put(old, {b"key:%d" % i: bytes(16_000) for i in range(1500)})
    path = servers.folder / "memcached.sock"
    servers.start("memcached", "-s", path, "-u", getpass.getuser(), ready=path)
    rings = [
        write_ring(name, [address], backend="memcached")
        for name, address in (("old.json", old.address), ("new.json", str(path)))
    ]
    assert keywheel.json("migrate", *rings, "--writers-stopped")["copied"] == 1500
