#pragma once

#include "client/change.hpp"
#include "move/memcached/server.hpp"

// The checks before any key of a memcached fleet is copied. Each throws Error, naming the server.
namespace keywheel::detail::memcached {

/// Only reads. Refuses a server that cannot list its keys, a source without CAS ids, and an
/// item over its target's size limit.
void check_servers(Servers& servers, const Change& change);

/// Refuses one server under two names. This writes and deletes a reserved key.
void check_distinct(Servers& servers, const Change& change);

/// Only reads, so it goes by process ids, start times and settings, which containers can share.
void check_seem_distinct(Servers& servers, const Change& change);

}  // namespace keywheel::detail::memcached
