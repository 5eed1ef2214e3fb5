#pragma once

#include "move/audit.hpp"

namespace keywheel::detail {

/// Deletes an audit's spare copies, each only if it is unchanged and the other server still holds
/// its successor, and then makes sure that no other is left. In a cache, doubts drop both copies.
/// With `goes_past_doubt` the keys in doubt are left and named, or with `discards` deleted.
///
/// Returns the doubts that remain otherwise. Throws Error if the other side loses its data
/// meanwhile.
[[nodiscard]] Audit sweep(Move& move, Audit found, const Ledger& ledger, AuditRules rules,
                          bool goes_past_doubt, bool discards);

/// Deletes these keys from the other servers, and reports them as dropped. With `only_unchanged`, a
/// key that is not there as its entry has it is spared.
void drop_other_copies(const Move& move, const Flows& flows, bool only_unchanged,
                       const std::string& cause);

/// For --refill: copies the originals in doubt to the targets that lack them.
void refill(const Move& move, const Audit& found);

/// Adds the ways past doubts about the originals that keep what the new ring has. `again` is the
/// command that deletes them.
void offer_ways_forward(const Move& move, const Audit& found, const Request& again,
                        Findings& findings);

/// For a cache: drops the other copies of all keys in doubt.
void drop_doubts(const Move& move, const Audit& found);

}  // namespace keywheel::detail
