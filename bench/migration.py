"""Times `keywheel migrate` against `redis-cli --cluster reshard` and `memcached-tool dump`."""

import binascii
import contextlib
import json
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
SLOTS = 16_384
MEMCACHED_TOOL = "/usr/share/memcached/scripts/memcached-tool"
# The dump is timed on no more keys than this, to keep the suite short.
MOST_DUMPED = 250_000
# Microseconds. Logging every command would slow the movers down.
SLOWLOG_FLOOR = 200


@dataclass(frozen=True)
class Data:
    name: str
    count: int
    size: int

    def names(self) -> list[bytes]:
        return [b"user:%08d" % i for i in range(self.count)]

    def values(self) -> Iterator[bytes]:
        chance = random.Random(1)
        return (chance.randbytes(self.size) for _ in range(self.count))


SMALL = Data("100 bytes", 1_000_000, 100)
LARGE = Data("100 KB", 8_000, 100_000)


@dataclass(frozen=True)
class Result:
    keys: int
    seconds: float
    stall_ms: float = 0

    @property
    def rate(self) -> float:
        return self.keys / self.seconds


def run(*words: object, stdin: bytes = b"") -> str:
    command = [str(word) for word in words]
    result = subprocess.run(command, input=stdin, capture_output=True, timeout=300)
    if result.returncode:
        sys.exit(f"{' '.join(command)}: {(result.stdout[-500:] + result.stderr).decode()}")
    return result.stdout.decode()


def timed(*words: object) -> float:
    start = time.perf_counter()
    run(*words)
    return time.perf_counter() - start


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the servers did not get ready")
        time.sleep(0.02)


def free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Site(contextlib.ExitStack):
    """A folder and servers on HOST, which go at the end of the block."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="keywheel-")))

    def start(self, command: str, *flags: str) -> int:
        port = free_port()
        words = [*command.format(host=HOST, port=port).split(), *flags]
        process = subprocess.Popen(words, cwd=self.folder, stdout=subprocess.DEVNULL)
        self.enter_context(process)
        self.callback(process.kill)
        wait_until(lambda: listens(port))
        return port

    def redis(self, flags: str = "") -> int:
        # Random values do not compress, and trying would slow every mover.
        command = "redis-server --bind {host} --port {port} --rdbcompression no "
        return self.start(command + flags, "--save", "")

    def memcached(self) -> int:
        return self.start("memcached -l {host} -p {port} -m 2048 -u nobody")

    def ring(self, name: str, backend: str, ports: list[int]) -> Path:
        nodes = [{"name": f"n{i}", "address": f"{HOST}:{port}"} for i, port in enumerate(ports)]
        path = self.folder / name
        path.write_text(json.dumps({"keywheel": 1, "backend": backend, "nodes": nodes}))
        return path


def redis(port: int, *words: object, stdin: bytes = b"") -> str:
    return run("redis-cli", "-h", HOST, "-p", port, *words, stdin=stdin)


def fill_redis(sources: list[int], data: Data, owners: Iterable[int]) -> None:
    commands: list[list[bytes]] = [[] for _ in sources]
    form = b"*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n"
    for key, value, owner in zip(data.names(), data.values(), owners, strict=True):
        commands[owner].append(form % (len(key), key, len(value), value))
    for port, own in zip(sources, commands, strict=True):
        redis(port, "--pipe", stdin=b"".join(own))


def measure_redis(ports: list[int], *mover: object) -> Result:
    """Runs a command that moves keys from the other servers to the last."""
    *sources, target = ports
    before = sum(int(redis(port, "DBSIZE")) for port in sources)
    for port in sources:
        redis(port, "CONFIG", "SET", "slowlog-log-slower-than", SLOWLOG_FLOOR)
        redis(port, "CONFIG", "SET", "slowlog-max-len", 100_000)
        redis(port, "SLOWLOG", "RESET")
    seconds = timed(*mover)
    stall = max(longest_command(port) for port in sources)
    moved = before - sum(int(redis(port, "DBSIZE")) for port in sources)
    # A guarded server also holds its epoch.
    if int(redis(target, "DBSIZE")) - moved not in (0, 1):
        sys.exit("the keys that left the sources are not all on the target")
    return Result(moved, seconds, stall / 1000)


def longest_command(port: int) -> int:
    entries = json.loads(redis(port, "-2", "--quoted-json", "SLOWLOG", "GET", -1))
    return max((int(entry[2]) for entry in entries), default=SLOWLOG_FLOOR)


def migrate_redis(keywheel: str, data: Data) -> Result:
    with Site() as site:
        ports = [site.redis() for _ in range(4)]
        old, store = site.ring("old", "redis", ports[:3]), site.folder / "store"
        located = run(keywheel, "locate", old, stdin=b"\n".join(data.names()) + b"\n")
        fill_redis(ports[:3], data, (int(line[-1]) for line in located.splitlines()))
        run(keywheel, "publish", old, store)
        run(keywheel, "guard", store)
        return measure_redis(ports, keywheel, "migrate", store, site.ring("new", "redis", ports))


def reshard(data: Data, *flags: object) -> Result:
    with Site() as site:
        ports: list[int] = []
        for i in range(4):
            bus = free_port()
            port = site.redis(
                f"--cluster-enabled yes --cluster-port {bus} --cluster-config-file {i}"
            )
            redis(port, "CLUSTER", "SET-CONFIG-EPOCH", i + 1)
            if i < 3:
                slots = [slot for slot in range(SLOTS) if slot * 3 // SLOTS == i]
                redis(port, "CLUSTER", "ADDSLOTSRANGE", slots[0], slots[-1])
            for other in ports:
                redis(other, "CLUSTER", "MEET", HOST, port, bus)
            ports.append(port)
        wait_until(lambda: all("cluster_state:ok" in redis(p, "CLUSTER", "INFO") for p in ports))
        owners = (binascii.crc_hqx(key, 0) % SLOTS * 3 // SLOTS for key in data.names())
        fill_redis(ports[:3], data, owners)
        target = redis(ports[3], "CLUSTER", "MYID").strip()
        words = f"redis-cli --cluster reshard {HOST}:{ports[0]} --cluster-yes --cluster-from all"
        words += f" --cluster-to {target} --cluster-slots {SLOTS // 4}"
        return measure_redis(ports, *words.split(), *flags)


@contextlib.contextmanager
def memcached_input(port: int) -> Iterator[socket.socket]:
    """A connection whose replies are discarded. The block ends once the server has done it all."""

    def drain() -> None:
        while connection.recv(1 << 20):
            pass

    with socket.create_connection((HOST, port)) as connection:
        reader = threading.Thread(target=drain, daemon=True)
        reader.start()
        yield connection
        connection.sendall(b"quit\r\n")
        reader.join()


def memcached_items(port: int) -> int:
    words = run("perl", MEMCACHED_TOOL, f"{HOST}:{port}", "stats").split()
    return int(words[words.index("curr_items") + 1])


@contextlib.contextmanager
def memcached_pair(data: Data) -> Iterator[tuple[Site, int, int]]:
    """A full source and an empty target. Each mover gets its own: memory that the machine has never
    used is slower, and would fall to whichever ran second."""
    with Site() as site:
        source, target = site.memcached(), site.memcached()
        with memcached_input(source) as connection, connection.makefile("wb") as output:
            for key, value in zip(data.names(), data.values(), strict=True):
                output.write(b"set %s 0 0 %d noreply\r\n%s\r\n" % (key, len(value), value))
        yield site, source, target


def dump_memcached(data: Data) -> Result:
    with memcached_pair(data) as (_, source, target):
        start = time.perf_counter()
        with memcached_input(target) as connection:
            dump = ["perl", MEMCACHED_TOOL, f"{HOST}:{source}", "dump", str(MOST_DUMPED)]
            subprocess.run(
                dump, stdout=connection.fileno(), stderr=subprocess.DEVNULL, check=True, timeout=300
            )
        seconds = time.perf_counter() - start
        return Result(memcached_items(target), seconds)


def migrate_memcached(keywheel: str, data: Data) -> tuple[Result, Result]:
    """The copy, and that with its `--finish`."""
    with memcached_pair(data) as (site, source, target):
        old, new = site.ring("old", "memcached", [source]), site.ring("new", "memcached", [target])
        copying = timed(keywheel, "migrate", old, new, "--writers-stopped")
        finishing = timed(keywheel, "migrate", old, new, "--writers-stopped", "--finish")
        if memcached_items(target) < data.count:
            sys.exit("the keys are not all on the target")
        return Result(data.count, copying), Result(data.count, copying + finishing)


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def at_least(ratio: float, target: float) -> str:
    return f"{ratio:.2f}x{'' if ratio >= target else ' (short)'}"


def main(keywheel: str) -> None:
    print("\n## migration")
    movers = ("`migrate`", "`reshard`", "`reshard`, pipeline 1000")
    title = "Three Redis servers become four, keys moved a second"
    table(title, "Values", "Keys moved", *movers, "Over default (5x)", "Over pipeline 1000 (1x)")
    stalls = {}
    for data in (SMALL, LARGE):
        ours, usual, tuned = results = (
            migrate_redis(keywheel, data),
            reshard(data),
            reshard(data, "--cluster-pipeline", 1000),
        )
        rates = (f"{result.rate:,.0f}" for result in results)
        ratios = at_least(ours.rate / usual.rate, 5), at_least(ours.rate / tuned.rate, 1)
        row(data.name, f"{ours.keys:,}", *rates, *ratios)
        stalls[data] = [result.stall_ms for result in results]

    table("Longest command on a source, ms", "Values", *movers, "Over default (2x, small values)")
    for data, times in stalls.items():
        ratio = times[0] / times[1]
        verdict = f"{ratio:.2f}x{' (over)' if data == SMALL and ratio >= 2 else ''}"
        row(data.name, *(f"{stall:.1f}" for stall in times), verdict)

    columns = ("`memcached-tool dump`", "`migrate`", "With `--finish`", "`migrate` over dump (15x)")
    table("One memcached server to another, keys a second", "Values", *columns)
    for data in (SMALL, LARGE):
        rounds = [(dump_memcached(data), *migrate_memcached(keywheel, data)) for _ in range(3)]
        dump, copy, whole = (
            sorted(runs, key=lambda result: result.rate)[1] for runs in zip(*rounds, strict=True)
        )
        rates = (f"{result.rate:,.0f}" for result in (dump, copy, whole))
        row(data.name, *rates, at_least(copy.rate / dump.rate, 15))


if __name__ == "__main__":
    main(sys.argv[1])
