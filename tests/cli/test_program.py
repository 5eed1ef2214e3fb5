"""What all commands share: help, usage errors, pipes and terminals."""

import contextlib
import os
import pty
import re
import select
import shlex
import time
from pathlib import Path

import pytest


def section(help_text, heading):
    return [
        line.strip() for line in help_text.split(f"{heading}:\n")[1].split("\n\n")[0].splitlines()
    ]


def read_terminal(terminal):
    """All that was written to a pseudo-terminal whose other end is closed."""
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(terminal, 4096):
            shown += chunk
    os.close(terminal)
    return shown.decode()


def test_version_names_the_kernel(keywheel):
    forced = keywheel("--version", env={**os.environ, "KEYWHEEL_KERNEL": "scalar"})
    assert re.fullmatch(r"keywheel \d+\.\d+\.\d+ \(kernel: scalar\)\n", forced)


@pytest.mark.parametrize(
    "command", ["init", "add", "remove", "set", "locate", "stats", "plan", "compare", "shell"]
)
def test_the_examples_in_the_help_run(keywheel, write_ring, command):
    assert any(line.startswith(command) for line in section(keywheel("--help"), "Commands"))
    examples = section(keywheel(command, "--help"), "Examples")
    assert examples
    Path("keys.txt").write_text("a\nb\n")
    for example in (example for example in examples if "<" not in example):
        for name in () if command == "init" else ("ring.json", "old.json", "new.json"):
            write_ring(name, ["cache-1", "cache-2", "cache-3"], options={"slots": 1024})
        keywheel(*shlex.split(example)[1:])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("locat", 'did you mean "locate"'),
        ("locate", "RING is missing"),
        ("locate r k --replica 2", 'did you mean "--replicas"'),
        ("locate r k --replicas", "--replicas"),
        ("locate r k --replicas 0", "from 1"),
        ("locate r k --replicas 1 --replicas 2", "twice"),
        ("locate r k --keys f", "not both"),
        ("stats r extra", 'unexpected argument "extra"'),
        ("plan r r --list", "--list needs --keys"),
        ("plan r r --max-moved nan", "percentage"),
        ("plan r r --max-moved 101", "percentage"),
    ],
)
def test_wrong_usage(keywheel, words, message):
    assert message in keywheel.error(*words.split(), status=2)


def test_a_ring_can_come_from_a_pipe(keywheel, ring):
    assert keywheel("stats", "/dev/stdin", stdin=ring.read_bytes()) == keywheel("stats", ring)


def test_an_unreadable_key_file_is_named(keywheel, ring):
    assert "absent: cannot read" in keywheel.error("locate", ring, "--keys", "absent")
    assert "Is a directory" in keywheel.error("locate", ring, "--keys", ".")


@pytest.fixture
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def test_a_closed_pipe_ends_the_stream_quietly(keywheel, ring, closed_pipe):
    with keywheel.start("locate", ring, stdout=closed_pipe, bufsize=0) as process:
        process.stdin.write(b"key\n")
        assert process.wait(timeout=30) == 0
        assert process.stderr.read() == b""


def test_a_closed_pipe_does_not_open_the_gate(keywheel, ring, write_ring, closed_pipe):
    other = write_ring("other.json", "xyz", options={"slots": 4096})
    keywheel.run("plan", ring, other, "--max-moved", "5", stdout=closed_pipe, status=3)


def test_a_full_disk_is_a_failure(keywheel, ring):
    with Path("/dev/full").open("wb") as full:
        assert "No space left" in keywheel.error("locate", ring, "k", stdout=full)


def test_tables_align_by_screen_width_and_have_bars_only_on_a_terminal(keywheel, write_ring):
    ring = write_ring("r.json", ["節点節点", "cafe\u0301", "plain"], options={"slots": 1024})
    piped = keywheel("stats", ring)
    rows = piped.replace("節点", "wide").replace("\u0301", "").splitlines()[-4:]
    assert len({len(row) for row in rows}) == 1
    assert "█" not in piped

    terminal, screen = pty.openpty()
    keywheel.run("stats", ring, stdout=screen)
    os.close(screen)
    assert "█" in read_terminal(terminal)


def test_progress_shows_on_a_terminal_and_is_erased(keywheel, ring):
    terminal, screen = pty.openpty()
    with keywheel.start("stats", ring, "--keys", "-", stderr=screen) as process:
        os.close(screen)
        deadline = time.monotonic() + 30
        while not select.select([terminal], [], [], 0.05)[0] and time.monotonic() < deadline:
            process.stdin.write(b"key\n" * 50_000)
        process.communicate()
    assert re.search(r"[\d,]+ keys\r\x1b\[K$", read_terminal(terminal))
