#pragma once

#include "move/ledger.hpp"

namespace keywheel::detail {

/// Why a copy of a key cannot be deleted without a word.
enum class Doubt : std::uint8_t {
  /// It was changed or made since the copy, and the other server does not have that.
  written,
  /// It was deleted since the copy, or on memcached touched or invalidated. Its entry is the
  /// ledger's.
  removed,
  /// The two servers' values differ, and no record says which is newer.
  unexplained,
  /// It is as it was copied, but the other server lacks it and may have lost it.
  missing,
};

/// One side's copies of the moving keys, by whether they can be deleted. Flows go by their holder,
/// and then the other server.
struct Audit {
  [[nodiscard]] std::uint64_t count(Doubt doubt) const;
  /// Of every kind together.
  [[nodiscard]] std::uint64_t count() const;
  [[nodiscard]] Flows all_doubts() const;

  Side side = Side::originals;
  /// The other server holds their successors.
  Flows spare{};
  std::map<Doubt, Flows> doubts{};
};

struct AuditRules {
  /// Off once the mover has begun to delete on this side, as its own deletes look the same.
  bool sees_removals = true;
  /// Where the ledger is gone: take the copies to be unchanged, as they should be behind a fence.
  bool assumes_unchanged = false;
  /// The copy has only just ended, so a target that has been quiet has all that the ledger lists.
  bool is_fresh = false;
  /// The keys are going back to servers that never gave them up. One that is not there was deleted.
  bool is_going_back = false;
};

/// Compares one side with the ledger, and where that does not settle it, with the other side. It
/// only reads, and does not even do that on a source that has been quiet.
[[nodiscard]] Audit audit(const Move& move, Side side, const Ledger& ledger, AuditRules rules);

/// Those of the keys whose values on the two servers differ. Entries must be as read on the holder.
[[nodiscard]] Flows differing(const Move& move, const Flows& originals);

/// Adds the true cause of each doubt, by server.
void explain(const Move& move, const Audit& found, Findings& findings);

}  // namespace keywheel::detail
