"""What happens to servers: they die, evict, lose their data and are succeeded by replicas."""

import re

from etcd import eventually
from memcached_servers import Memcached
from servers import HOST

# A memcached that is soon full, and evicts in strict order of use.
SMALL_MEMCACHED = ("-m", 2, "-o", "no_lru_maintainer")


def kill(server):
    server.close()
    server.server.process.kill()
    server.server.process.wait()


def flush(server):
    server("flush_all" if isinstance(server, Memcached) else "FLUSHALL")


def evict_expiring(redis):
    """Makes it evict every key that has an expiry time, and no other."""
    redis("CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", 1)
    eventually(lambda: not re.search(rb"expires=[1-9]", redis("INFO", "keyspace")))
    redis("CONFIG", "SET", "maxmemory", 0)


def crowd_out(memcached, key):
    """Makes a SMALL_MEMCACHED evict this item, and the older ones of its size."""

    def size(name):
        found = re.search(r"size=(\d+)", memcached(f"me {name}"))
        return found and int(found[1])

    memcached.store({"~000000": b""})
    value = bytes(size(key) - size("~000000"))
    count = 0
    while size(key):
        memcached.store({f"~{count + i:06}": value for i in range(2000)})
        count += 2000
    assert memcached(*(f"delete ~{i:06} noreply" for i in range(count)), "mn") == "MN"


def replica_of(redis_fleet, primary):
    primary("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    # A disk is what lets the stream of writes begin without waiting for a periodic reply.
    primary("CONFIG", "SET", "repl-diskless-sync", "no")
    (replica,) = redis_fleet(1, "--replicaof", HOST, primary.port)
    eventually(lambda: replica.info("master_link_status") == "up")
    return replica


def promote(replica, primary):
    """Once it has all of the primary's writes."""
    offset = int(primary.info("master_repl_offset"))
    eventually(lambda: int(replica.info("master_repl_offset")) >= offset)
    replica("REPLICAOF", "NO", "ONE")
