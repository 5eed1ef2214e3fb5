"""The `watch` fixture: `keywheel watch` processes that must end in good order with the test."""

import subprocess
import uuid
from pathlib import Path

import pytest
from etcd import eventually


class Watcher:
    """A running `keywheel watch`."""

    def __init__(self, keywheel, args, env):
        name = uuid.uuid4().hex
        self._out, self._err = Path(f"{name}.out").resolve(), Path(f"{name}.err").resolve()
        self._problems_seen = 0
        with self._out.open("wb") as out, self._err.open("wb") as err:
            self.process = keywheel.start(
                "watch", *args, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env
            )

    def lines(self):
        return self._out.read_text().split("\n")[:-1]

    def problems(self):
        return self._err.read_text()

    def reaches(self, version):
        """Waits for its line about `version`, and returns that."""
        start = f"version {version} "
        return self._awaited(lambda: [line for line in self.lines() if line.startswith(start)])[0]

    def complains(self, text):
        """Waits for a problem that holds `text`, later than the last one that was waited for."""
        self._awaited(lambda: text in self.problems()[self._problems_seen :])
        self._problems_seen = self.problems().index(text, self._problems_seen) + len(text)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.problems()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _awaited(self, condition):
        eventually(lambda: condition() or self.process.poll() is not None)
        value = condition()
        assert value, self.problems()
        return value


@pytest.fixture
def watch(keywheel):
    started = []

    def start(*args, env=None):
        started.append(Watcher(keywheel, args, env))
        return started[-1]

    yield start
    try:
        for watcher in started:
            if watcher.process.returncode is None:
                watcher.stop()
    finally:
        for watcher in started:
            watcher.kill()
