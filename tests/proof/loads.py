"""Processes of keywheel_load, which are paused at random while they run."""

import collections
import json
import random
import signal
import subprocess
import threading


class Loads:
    """Returns once they are all writing. They end with `cleanup`, an ExitStack, at the latest."""

    def __init__(self, commands, environment, longest_pause, seed, cleanup):
        self.pauses = 0
        self._processes = []
        for command in commands:
            process = subprocess.Popen(
                command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            self._processes.append(process)
        self._read_counts()
        self._ending = threading.Event()
        self._pauser = threading.Thread(target=self._pause, args=(longest_pause, seed))
        self._pauser.start()
        cleanup.callback(self._end_pauses)

    def counts(self):
        """The sums so far."""
        for process in self._processes:
            process.stdin.write(b"\n")
        return self._read_counts()

    def finish(self):
        """The sums after every key has been read back."""
        self._end_pauses()
        for process in self._processes:
            process.stdin.close()
        return self._read_counts()

    def _read_counts(self):
        total = collections.Counter()
        for process in self._processes:
            line = process.stdout.readline()
            assert line, f"keywheel_load ended with status {process.wait()}"
            total.update(json.loads(line))
        return dict(total)

    def _pause(self, longest, seed):
        chance = random.Random(seed)
        while not self._ending.wait(chance.uniform(0, longest)):
            process = chance.choice(self._processes)
            process.send_signal(signal.SIGSTOP)
            self.pauses += 1
            self._ending.wait(chance.uniform(0, longest))
            process.send_signal(signal.SIGCONT)

    def _end_pauses(self):
        self._ending.set()
        self._pauser.join()
