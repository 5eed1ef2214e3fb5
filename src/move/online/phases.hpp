#pragma once

#include "move/online/guarded_store.hpp"
#include "move/preflight.hpp"

namespace keywheel::detail {

/// `next`, with what it takes from the store's ring.
[[nodiscard]] Placement successor(const GuardedStore& store, Cluster next);

/// What a migration from the store's stable ring would be refused for. `move` has been looked at.
[[nodiscard]] std::optional<Listing> preflight_online(Move& move, const GuardedStore& store,
                                                      bool is_dry_run, Findings& findings);

/// Finishes any migration that is under way, and then goes to `next`.
void migrate(Run& run, GuardedStore& store, const Cluster& next);

}  // namespace keywheel::detail
