#pragma once

#include "client/change.hpp"
#include "move/redis_server.hpp"

// The checks before any key of a Redis or Valkey fleet is copied. Each throws Error, naming the
// server.
namespace keywheel::detail {

/// Only reads. Refuses one server under two names, a replica, a Redis Cluster node, a release
/// before 7.0, and clocks that disagree. With `guarded`, also a policy that could evict an epoch or
/// a mark.
void check_servers(Links& links, const Change& change, bool guarded);

/// Tries a restore on each target of what its sources dump. This writes and deletes a reserved key.
void check_payloads(Links& links, const Change& change);

}  // namespace keywheel::detail
