"""locate, and the key files that every command reads."""

import json
import random
import select
from pathlib import Path

import pytest

KEYS = ["user:1", "café", " spaced ", "[1,2]", r"App\User", "-5", "plan", "k" * 100]


def owners(keywheel, ring, *args, **options):
    """(key, nodes) for each key, by way of the JSON output."""
    lines = keywheel.run("locate", ring, "--json", *args, **options).stdout.splitlines()
    return [
        (bytes.fromhex(row["key_hex"]) if "key_hex" in row else row["key"].encode(), row["nodes"])
        for row in map(json.loads, lines)
    ]


def test_arguments_stdin_and_a_file_agree(keywheel, ring):
    text = "\n".join(KEYS).encode() + b"\n"
    Path("keys").write_bytes(text)
    answer = keywheel("locate", ring, *KEYS)
    assert [line.split("\t")[0] for line in answer.splitlines()] == KEYS
    assert keywheel("locate", ring, stdin=text) == answer
    assert keywheel("locate", ring, "--keys", "keys") == answer
    assert keywheel("locate", ring, "--keys", "-", stdin=text) == answer
    assert keywheel("locate", ring, "-0", stdin=text.replace(b"\n", b"\0")) == answer
    assert keywheel("locate", ring, "--", "--json").startswith("--json\t")


def test_trailing_spaces_are_kept_with_one_warning(keywheel, ring):
    result = keywheel.run("locate", ring, stdin=b"a b\nc \n" + b"d \n" * 50_000)
    assert result.stdout.splitlines()[1].startswith(b"c \t")
    [warning] = result.stderr.splitlines()
    assert b"line 2 ends with a space" in warning


def test_nul_separated_keys_are_taken_as_they_are(keywheel, ring):
    keys = [b"\xff\xfe", b"", b"a\r", b"x\ny", b'\xef\xbb\xbf"q']
    assert [key for key, _ in owners(keywheel, ring, "-0", stdin=b"\0".join(keys))] == keys


@pytest.mark.parametrize(
    ("key", "shown"),
    [
        ("a\tb", r'"a\tb"'),
        ("a\nb\\", r'"a\nb\\"'),
        ("a\r\n", r'"a\r\n"'),
        ("a\r", r'"a\r"'),
        ("\x1b[m", r'"\x1b[m"'),
        ('"q"', r'"\"q\""'),
        ('say "q"', 'say "q"'),
    ],
)
def test_an_ambiguous_key_is_quoted(keywheel, ring, key, shown):
    [(_, [owner])] = owners(keywheel, ring, key)
    assert keywheel("locate", ring, key) == f"{shown}\t{owner}\n"
    assert keywheel("locate", ring, "-0", stdin=key.encode()) == f"{shown}\t{owner}\n"


def test_a_blank_line_is_answered_but_not_counted(keywheel, ring):
    assert keywheel("locate", ring, stdin=b"a\n\nb\n") == keywheel("locate", ring, "a", "", "b")
    assert keywheel.json("stats", ring, "--keys", "-", stdin=b"\na\n\r\nb\n\n")["keys"] == 2
    assert keywheel.json("stats", ring, "--keys", "-", "-0", stdin=b"a\0\0b")["keys"] == 3


def test_the_batch_path_agrees_with_single_lookups(keywheel, write_ring):
    ring = write_ring("r.json", ["a", "n" * 31, "m" * 32, "long" * 200], options={"slots": 1024})
    rng = random.Random(1)
    lengths = [rng.choice([0, 1, 2, 9, 30, 63, 64, 65, 200]) for _ in range(8000)]
    lengths[100], lengths[5000] = 1_000_000, 65_536
    keys = [rng.randbytes(n).hex()[:n].encode() for n in lengths]
    text = b"\n".join(keys) + b"\n"
    expected = owners(keywheel, ring, stdin=text)
    assert [key for key, _ in expected] == keys
    lines = keywheel.run("locate", ring, stdin=text).stdout.splitlines()
    assert lines == [key + b"\t" + nodes[0].encode() for key, nodes in expected]


def test_the_key_length_limit(keywheel, ring):
    longest = b"k" * (8 << 20)
    assert keywheel.run("locate", ring, stdin=longest + b"\r\n").stdout[:-3] == longest
    for too_long in (longest + b"k\n", longest * 2):
        message = keywheel.error("stats", ring, "--keys", "-", stdin=b"a\n" + too_long)
        assert "line 2" in message
        assert "8 MiB" in message


def test_replicas_begin_with_the_owner_and_stop_at_the_node_count(keywheel, ring):
    line = keywheel("locate", ring, "k", "--replicas", str(10**18)).split()
    assert sorted(line[1:]) == ["a", "b", "c"]
    assert keywheel("locate", ring, "k", "--replicas", "2").split() == line[:3]
    assert keywheel("locate", ring, "k").split() == line[:2]


@pytest.mark.parametrize("nodes", [[], [{"name": "a", "weight": 0}]])
def test_no_owner(keywheel, write_ring, nodes):
    ring = write_ring("r.json", nodes)
    assert keywheel("locate", ring, "k", "--replicas", "3") == "k\tNONE\n"
    assert keywheel("locate", ring, stdin=b"k\n") == "k\tNONE\n"
    assert keywheel.json("locate", ring, "k") == {"key": "k", "nodes": []}


def test_a_coprocess_gets_each_answer_at_once(keywheel, ring):
    with keywheel.start("locate", ring, bufsize=0) as process:
        for sent, key in [
            (b"a\n", "a"),
            (b"\n", ""),
            (b"b\nunfin", "b"),
            (b"ished\n", "unfinished"),
        ]:
            process.stdin.write(sent)
            assert select.select([process.stdout], [], [], 30)[0]
            assert process.stdout.readline().decode() == keywheel("locate", ring, key)
    assert process.returncode == 0
