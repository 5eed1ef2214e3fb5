"""The `servers` fixture: real programs that a test starts on 127.0.0.1, and that end with it."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

HOST = "127.0.0.1"


def connect(address, timeout=30):
    """A connection to a port of HOST, or to the path of a Unix socket."""
    if isinstance(address, int):
        return socket.create_connection((HOST, address), timeout)
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(timeout)
        connection.connect(str(address))
    except OSError:
        connection.close()
        raise
    return connection


class Server:
    """A running program. All that it prints goes to `log`."""

    def __init__(self, command, log):
        # Debian puts servers in /usr/sbin, which only root has on its path.
        program = shutil.which(command[0], path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        if not program:
            pytest.fail(f"{command[0]} is not installed; run scripts/setup test")
        self.name = command[0]
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [program, *map(str, command[1:])],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
            )

    def wait_for(self, address, timeout=30):
        """Returns once `address` accepts connections. Fails with the log if it never does."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), connect(address):
                return
            time.sleep(0.01)
        log = self.log.read_text(errors="replace")
        pytest.fail(f"{self.name} does not listen on {address}:\n{log}")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class Servers:
    """Starts servers in `folder`, whose path is short enough for Unix sockets."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self._cleanup = cleanup
        self._started = 0

    def free_port(self):
        """A port that is kept for this test, for a server that sets SO_REUSEADDR, as most do.

        It stays bound but not listening, so Linux gives it to no one else who asks for any port.
        """
        holder = self._cleanup.enter_context(socket.socket())
        holder.bind((HOST, 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder.getsockname()[1]

    def start(self, *command, ready):
        """Runs the command, and waits until the port or socket path `ready` accepts connections."""
        self._started += 1
        server = Server(command, self.folder / f"server-{self._started}.log")
        self._cleanup.callback(server.stop)
        server.wait_for(ready)
        return server


@pytest.fixture
def servers():
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-"))
        yield Servers(Path(folder), cleanup)
