"""The client, on a fleet that is not moving."""

from online_move import EPOCH, fill, key_on
from relay import Relay


def test_the_client_finds_keys_as_the_server_does(guarded, client):
    ask = client()
    fill(ask, 20)
    assert all(server.keys() for server in guarded[:2])
    assert ask("lpush list a ; MGET k0 none list k1 k2 k3") == "1 ; [ 0 nil nil 1 2 3 ]"
    assert (
        ask("ZADD {z}a 1 x ; ZUNIONSTORE {z}b 1 {z}a ; OBJECT ENCODING {z}b") == "1 ; 1 ; listpack"
    )
    assert ask("EVAL return(redis.call('incr',KEYS[1])) 1 k7") == "8"
    assert ask("INCRBY big 9007199254740993 ; INCR list ; GET k1").startswith(
        "9007199254740993 ; WRONGTYPE"
    )


def test_movable_keys_are_those_that_the_server_names(redis_fleet, guard, client):
    (server,) = redis_fleet(1)
    guard([server])
    ask = client()
    examples = [
        *(f"{name} s 2 a b c" for name in ("EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO")),
        *(f"{name} f 1 a b" for name in ("FCALL", "FCALL_RO")),
        *(f"{name} 2 a b WITHSCORES" for name in ("ZUNION", "ZINTER", "ZDIFF")),
        *(f"{name} d 2 a b WEIGHTS 1 3" for name in ("ZUNIONSTORE", "ZINTERSTORE")),
        *(f"{name} 2 a b LIMIT 1" for name in ("SINTERCARD", "ZINTERCARD")),
        *("ZDIFFSTORE d 2 a b", "LMPOP 2 a b LEFT", "ZMPOP 2 a b MIN COUNT 1"),
        *("XREAD COUNT 1 STREAMS a b 0 3", "XREADGROUP GROUP g c NOACK STREAMS a b 0 3"),
        *("SORT a LIMIT 0 1 STORE d", "SORT_RO a ALPHA"),
        *("GEORADIUS a 1 3 5 km STORE d", "GEORADIUSBYMEMBER a m 5 km STOREDIST d"),
    ]
    for name, *words in map(str.split, examples):
        keys = {key.decode() for key in server("COMMAND", "GETKEYS", name, *words)}
        tagged = [f"{{t}}{word}" if word in keys else word for word in words]
        assert not ask(" ".join([name, *tagged])).startswith("REFUSED"), name
        # The client refuses keywheel's own prefix in just the words that it takes for keys.
        found = {
            word
            for i, word in enumerate(words)
            if "are keywheel's" in ask(" ".join([name, *tagged[:i], EPOCH, *tagged[i + 1 :]]))
        }
        assert found == keys, name


def test_a_reply_past_the_nesting_limit_is_an_error_and_the_client_goes_on(guarded, client):
    ask = client()
    assert ask("EVAL return{{{{1}}}} 1 k").split() == [*"[[[[1]]]]"]
    assert "nested" in ask(f"EVAL return{'{' * 50}1{'}' * 50} 1 k")
    assert ask("INCR k") == "1"


def test_the_client_refuses_by_name_before_anything_runs(guarded, client):
    ask = client()
    for command in (
        *(
            "BLPOP a 0",
            "XREAD BLOCK 0 STREAMS a 0",
            "FLUSHALL",
            "KEYS *",
            "MULTI",
            "WATCH a",
            "SELECT 1",
        ),
        *("SSUBSCRIBE a", "MOVE a 1", "SORT a BY w*", "COPY {a}1 {a}2 DB 1", "EVAL return(1) 0"),
        *(
            "MSETNX a 1 b 2",
            "MSET a 1 b",
            "RENAME a b",
            "GEORADIUS g 1 1 5 km STORE g STORE h",
            "NOSUCH a",
            "GET",
            f"DEL {EPOCH}",
        ),
    ):
        answer = ask(f"SET first 1 ; {command}")
        assert answer.lower().startswith(f'refused the command "{command.split()[0].lower()}'), (
            answer
        )
    assert ask("GET first") == "nil"


def test_a_write_whose_reply_is_lost_is_not_repeated(redis_fleet, guard, client):
    (server,) = redis_fleet(1)
    to_lose = [b"INCR", b"STRLEN"]

    def lose(request):
        return bool(to_lose) and to_lose[0] in request and bool(to_lose.pop(0))

    with Relay(server.port, lose) as relay:
        guard([relay])
        ask = client()
        assert ask("INCR n").startswith("UNKNOWN")
        assert ask("STRLEN n") == "1", "a read is tried again"
        assert (server("GET", "n"), to_lose) == (b"1", [])


def test_a_full_server_still_reads_and_deletes(keywheel, guarded, client):
    ask = client()
    key = key_on(keywheel, 0)
    ask(f"SET {key} 1")
    guarded[0]("CONFIG", "SET", "maxmemory", 1)
    answers = ask(f"GET {key} ; SET {key} 2 ; DEL {key} ; GET {key}").split(" ; ")
    assert [answer[:3] for answer in answers] == ["1", "OOM", "1", "nil"]


def test_a_server_that_lost_its_data_is_not_used_until_admitted(keywheel, guarded, client):
    ask = client()
    key = key_on(keywheel, 0)
    ask(f"SET {key} 1")
    guarded[0]("FLUSHALL")
    for command in (f"SET {key} 2", f"GET {key}"):
        assert "NOT RUN" in (answer := ask(command))
        assert "no epoch" in answer
    assert not guarded[0].keys()
    keywheel("guard", "store.json")
    assert ask(f"SET {key} 2") == "OK"
