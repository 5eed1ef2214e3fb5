#pragma once

#include "move/audit.hpp"
#include "move/listing.hpp"
#include "move/online/guarded_store.hpp"

namespace keywheel::detail {

/// The work of Move or Revert: everything up to the point from which old copies may be deleted.
/// `listing` is preflight's, if the migration has only just begun. Fills in the ledger, and returns
/// the audit of the old copies; or nothing, if a key failed.
[[nodiscard]] std::optional<Audit> copy_phase(Move& move, const GuardedStore& store,
                                              std::optional<Listing> listing, Ledger& ledger);

/// Begins an attempt in a new migration, or with `goes_on` another in the one that is under way.
void begin_online_attempt(Move& move, bool goes_on);

/// In Move, before a revert: gives each source that has lost data the copies of the keys that it
/// lacks. Once the revert is published, clients take an unmarked key's first owner at its word.
void give_back_lost_keys(const Move& move);

/// In Move: the old copies that a writer which is not fenced has written since an earlier attempt
/// read them, and whose keys clients have used on their new owners too. Refuses them unless
/// `allowed`.
[[nodiscard]] Flows written_on_both_sides(const Move& move, const GuardedStore& store,
                                          bool allowed);

}  // namespace keywheel::detail
