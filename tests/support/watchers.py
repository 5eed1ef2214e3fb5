"""The `watch` fixture: `keywheel watch` processes that must end in good order with the test."""

import select

import pytest


def line_with(stream, text):
    """The next line of an unbuffered pipe that holds `text`."""
    while select.select([stream], [], [], 30)[0] and (line := stream.readline().decode()):
        if text in line:
            return line
    pytest.fail(f"no line with {text!r} came")


@pytest.fixture
def watch(keywheel):
    started = []

    def start(*args):
        started.append(keywheel.start("watch", *args, bufsize=0))
        return started[-1]

    yield start
    for process in started:
        if process.returncode is None:
            process.terminate()
            process.communicate(timeout=30)
            assert process.returncode == 0
