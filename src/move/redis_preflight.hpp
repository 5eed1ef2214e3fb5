#pragma once

#include "client/change.hpp"
#include "move/redis_server.hpp"
#include "move/run.hpp"

// The checks before any key of a Redis or Valkey fleet is copied. Each throws Error, naming the
// server.
namespace keywheel::detail {

/// Only reads. Refuses one server under two names, a replica, a Redis Cluster node, a release
/// before 7.0, clocks that disagree, and a target without room for what it will get. With
/// `guarded`, also a policy that could evict an epoch or a mark.
void check_servers(Links& links, const Change& change, bool guarded);

/// Tries a restore on each target of what its sources dump. This writes and deletes a reserved key.
void check_payloads(Links& links, const Change& change);

/// Deletes `keys` from `link`'s database, and returns how many there were.
using DeleteKeys = std::function<std::uint64_t(Link& link, Words keys)>;

/// A key that a target holds but does not own would come to life when it does. This refuses those,
/// or with MigrationOptions::delete_strays deletes them. It reports the other strays of targets
/// that are not sources; those of sources are left to the scan that copies.
void check_strays(Run& run, const Change& change, const DeleteKeys& delete_keys);

}  // namespace keywheel::detail
