#pragma once

#include "move/move.hpp"

namespace keywheel::detail {

/// Each key that was copied, with the hash and expiry that its original had. It is what tells a
/// late write from an eviction or an expiry. Each target keeps its own part, beside the copies.
struct Ledger {
  [[nodiscard]] bool covers(const std::string& target) const { return targets.contains(target); }
  /// Takes these keys out, so that they count as never copied.
  void omit(const Flows& keys);
  /// Null if no key went that way.
  [[nodiscard]] const KeyList* find(const std::string& source, const std::string& target) const;

  /// By source, and then target.
  Flows flows{};
  /// Those whose parts are here, and list all that they were given.
  std::set<std::string> targets{};
};

/// Gives each target its part, if it has room, and names that in its record.
void save_ledger(Move& move, const Ledger& ledger);
/// The parts that the records name, where they are whole.
[[nodiscard]] Ledger load_ledger(const Move& move);
/// Deletes the server's part.
void erase_ledger(const Move& move, Servers& servers, const std::string& server);

}  // namespace keywheel::detail
