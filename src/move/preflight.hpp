#pragma once

#include "move/listing.hpp"

namespace keywheel::detail {

struct PreflightRules {
  /// An earlier attempt's copies are on the targets, by right.
  bool has_copies = false;
  /// A dry run lists even a server that its connections could make evict.
  bool is_dry_run = false;
};

/// Adds to `findings` all that would stop the move, and returns the measured keys of the servers
/// that have a part in it; or nothing, if they cannot be listed. It only reads. Servers that
/// Move::look could not ask are the caller's to explain.
[[nodiscard]] std::optional<Listing> preflight(const Move& move, PreflightRules rules,
                                               Findings& findings);

/// Deletes the keys that preflight let pass because of --delete-strays, or as a cache's.
void erase_dormant_keys(const Move& move, const Flows& dormant);

/// Refuses these keys, which targets hold and would come to own. `again` is the command that was
/// given; the way that discards them adds --delete-strays to it, and --force if `with_force`.
void explain_dormant_keys(const Move& move, const Flows& dormant, const Request& again,
                          bool with_force, Findings& findings);

/// For two rings that place every key alike: with --refill gives strays to the owners that lack
/// them; and reports the rest, or with --delete-strays deletes them.
void tidy_strays(const Move& move);

/// Refuses a move with the writers stopped that was left unfinished. Its record says how it ends.
void explain_unfinished(const Record& record, Findings& findings);

/// Refuses a ring that the servers were moved away from with the writers stopped.
void check_ring_is_current(const Move& move, const Request& again, Findings& findings);

}  // namespace keywheel::detail
