"""Acts at an exact point of a run, while the request that marks that point is held up."""

import contextlib
import threading

from relay import Relay

# Conditions and actions share the test's own connections, so only one runs at a time.
LOCK = threading.Lock()


class Tap(Relay):
    """A relay that takes the place of the server's `address`."""

    def __init__(self, server, **options):
        super().__init__(server.port, self._check, **options)
        server.address = self.address
        self._waiting = []
        self._errors = []

    @contextlib.contextmanager
    def at(self, condition, action):
        """Calls `action()` before the first request for which `condition()` holds. The test fails
        if the block ends without one."""
        hook = (condition, action)
        self._waiting.append(hook)
        try:
            yield
        finally:
            with LOCK:
                missed = hook in self._waiting
                if missed:
                    self._waiting.remove(hook)
            if self._errors:
                raise self._errors[0]
        assert not missed, "the run never came to that point"

    def _check(self, _):
        with LOCK:
            for condition, action in list(self._waiting):
                try:
                    if condition():
                        self._waiting.remove((condition, action))
                        action()
                except Exception as error:
                    self._errors.append(error)
