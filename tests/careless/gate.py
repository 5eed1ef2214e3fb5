"""Stands between programs and servers, so that a program can be stopped at a chosen request.

It has no thread: bytes pass only while `run` waits for a program.
"""

import contextlib
import os
import selectors
import socket
import subprocess
import tempfile
import time

from servers import HOST, connect

PATIENCE = 90


class Gate:
    def __init__(self):
        self._selector = selectors.DefaultSelector()

    def open(self, machine):
        listener = socket.create_server((HOST, machine.public_port))
        self._selector.register(listener, selectors.EVENT_READ, (machine, None, False))

    def shut(self, machine):
        """Cuts the machine's connections, and refuses new ones."""
        for entry in list(self._selector.get_map().values()):
            if entry.data[0] is machine:
                self._close(entry.fileobj)

    def close(self):
        self._selector.close()

    def run(self, command, folder, stdin="", on_request=None, **variables):
        """Calls `on_request(process, machine, bytes)` after passing each request on."""
        with contextlib.ExitStack() as stack:
            streams = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(3)]
            streams[0].write(stdin.encode())
            streams[0].seek(0)
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, **variables},
                **dict(zip(("stdin", "stdout", "stderr"), streams, strict=True)),
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            deadline = time.monotonic() + PATIENCE
            while process.poll() is None:
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(command, PATIENCE)
                for request in self._pass_on(0.002) or ():
                    if on_request:
                        on_request(process, *request)
            self.drain()
            output = [os.pread(stream.fileno(), 1 << 20, 0).decode() for stream in streams[1:]]
            return subprocess.CompletedProcess(command, process.returncode, *output)

    def drain(self):
        """Delivers what has been sent. Returns whether there was anything."""
        busy = False
        while self._pass_on(0) is not None:
            busy = True
        return busy

    def _pass_on(self, timeout):
        """The requests that it passed on, or None if all was quiet."""
        ready = self._selector.select(timeout)
        requests = []
        for entry, _ in ready:
            end, (machine, peer, is_request) = entry.fileobj, entry.data
            if peer is None:
                self._accept(end, machine)
                continue
            piece = b""
            with contextlib.suppress(OSError):
                piece = end.recv(1 << 20)
                peer.sendall(piece)
            if not piece:
                self._close(end)
                self._close(peer)
            elif is_request:
                requests.append((machine, piece))
        return requests if ready else None

    def _accept(self, listener, machine):
        client, server = listener.accept()[0], connect(machine.port)
        for end, peer in ((client, server), (server, client)):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(end, selectors.EVENT_READ, (machine, peer, end is client))

    def _close(self, end):
        if end.fileno() >= 0:
            self._selector.unregister(end)
            end.close()
