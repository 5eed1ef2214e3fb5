"""`shell`: the what-if loop."""

import os
import pty
from collections import Counter

import pytest


@pytest.fixture
def shell(keywheel):
    """The answer lines to a script."""

    def run(script, *args):
        result = keywheel.run("shell", *args, stdin=script.encode())
        assert not result.stderr
        return result.stdout.decode().splitlines()

    return run


def test_reweighting_a_ring(shell):
    script = """\
ADD_NODE S 2
ADD_NODE Q 3
ADD_NODE P
ADD_NODE R 1
POINTS
POINTS Q
TRACK 4000
SETWEIGHT Q 1
DIFF
DIFF
WEIGHTS
"""
    assert shell(script, "--option", "hash=fnv1a-mix") == [
        *["OK"] * 4,
        *["896", "384", "OK", "OK"],
        *["Q -> P: 217", "Q -> R: 276", "Q -> S: 455", "moved=948/4000"],
        "moved=0/4000",
        *["P: 1", "Q: 1", "R: 1", "S: 2"],
    ]


def test_answers_without_nodes_and_for_unknown_ones(shell):
    dialogue = [
        ("LOOKUP k", "NONE"),
        ("REPLICAS k 2", "NONE"),
        ("POINTS", "0"),
        ("TRACK 10", "OK"),
        ("ADD_NODE a 2", "OK"),
        ("ADD_NODE a 5", "EXISTS"),
        ("WEIGHTS", "a: 2"),
        ("REMOVE_NODE b", "UNKNOWN"),
        ("SETWEIGHT b 1", "UNKNOWN"),
        ("POINTS b", "0"),
        ("REPLICAS k 99999999999", "a"),
        ("DIFF", "NONE -> a: 10\nmoved=10/10"),
        ("SETWEIGHT a 0", "OK"),
        ("LOAD 10", "a: 0"),
        ("REMOVE_NODE a", "OK"),
        ("DIFF", "a -> NONE: 10\nmoved=10/10"),
    ]
    lines, answers = zip(*dialogue, strict=True)
    assert shell("\n".join(lines)) == "\n".join(answers).splitlines()


def test_counts_agree_with_locate_and_the_ring_is_not_written(shell, keywheel, ring):
    keys = [f"key{i}" for i in range(700)]
    located = keywheel("locate", ring, "--replicas", "2", *keys).splitlines()
    lists = [line.split("\t")[1:] for line in located]
    owners = Counter(nodes[0] for nodes in lists)
    copies = Counter(node for nodes in lists for node in nodes)
    before = ring.read_bytes()
    assert shell("REPLICAS key5 2\nLOAD 700\nSPREAD 700 2\nREMOVE_NODE a", ring) == [
        " ".join(lists[5]),
        *(f"{name}: {counts[name]}" for counts in (owners, copies) for name in "abc"),
        "OK",
    ]
    assert ring.read_bytes() == before


@pytest.mark.parametrize("scheme", ["ring", "wheel", "maglev", "modulo", "twemproxy", "hashwheel"])
def test_the_nodes_points_add_up(shell, write_ring, scheme):
    ring = write_ring("r.json", "abc", scheme=scheme)
    total, *each = map(int, shell("POINTS\nPOINTS a\nPOINTS b\nPOINTS c", ring))
    assert sum(each) == total > 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("LOOKPU k", 'did you mean "LOOKUP"'),
        ("LOOKUP two words", "usage: LOOKUP key"),
        ("ADD_NODE", "usage: ADD_NODE name [weight]"),
        ("ADD_NODE d -1", "the weight must be"),
        ("ADD_NODE NONE", "no owner"),
        ("ADD_NODE d 2", "weight"),
        ("SETWEIGHT a 2", "weight"),
        ("REMOVE_NODE a", "jump"),
        ("LOAD 999999999999", "from 0 to 100000000"),
        ("DIFF", "TRACK n first"),
        ('LOOKUP "open', "never closed"),
        pytest.param("LOOKUP " + "k" * 2**21, "longer than the limit", id="long"),
    ],
)
def test_a_bad_line_gets_one_error_and_changes_nothing(shell, ring, line, message):
    error, *rest = shell(f"{line}\nWEIGHTS\n", ring, "--scheme", "jump")
    assert error.startswith("ERROR: ")
    assert message in error
    assert rest == ["a: 1", "b: 1", "c: 1"]


def test_guava_takes_only_integers(shell):
    _, good, *bad = shell("ADD_NODE a\nLOOKUP 7\nLOOKUP k\nLOAD 5\nTRACK 5", "--scheme", "guava")
    assert good == "a"
    assert [line[:6] for line in bad] == ["ERROR:"] * 3


def test_quit_ends_the_script(shell):
    assert shell("ADD_NODE a\nquit\nWEIGHTS\n") == ["OK"]


def test_keys_are_read_as_locate_prints_them(shell, keywheel, ring):
    keys = [f"{start}{i}" for i in range(10) for start in ("#", "a b\t")]
    located = [line.split("\t") for line in keywheel("locate", ring, *keys).splitlines()]
    script = "".join(f"LOOKUP {key}\n" for key, _ in located)
    assert shell(script, ring) == [node for _, node in located]


def test_help_lists_the_commands(shell):
    assert {"ADD_NODE", "SPREAD", "QUIT"} <= {line.split()[0] for line in shell("HELP")}


def test_each_line_is_answered_at_once(keywheel):
    with keywheel.start("shell", bufsize=0) as process:
        for answer in (b"OK\n", b"EXISTS\n"):
            process.stdin.write(b"ADD_NODE a\n")
            assert process.stdout.readline() == answer


def test_a_terminal_gets_a_prompt(keywheel):
    keyboard, terminal = pty.openpty()
    with keywheel.start("shell", stdin=terminal) as process:
        os.write(keyboard, b"POINTS\nQUIT\n")
        assert process.communicate(timeout=30) == (b"0\n", b"keywheel> " * 2)
    os.close(keyboard)
    os.close(terminal)


def test_a_run_of_edits_costs_one_build(keywheel):
    # A build for each line would take many minutes.
    script = "".join(f"ADD_NODE n{i}\n" for i in range(1000)) + "POINTS"
    answers = keywheel("shell", "--option", "points=2000", stdin=script.encode(), timeout=30)
    assert answers.endswith("OK\n2000000\n")
