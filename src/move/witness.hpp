#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "move/key_list.hpp"

namespace keywheel::detail {

/// Stands for all the keys that leave a source, with their values and expiry, in any order and in a
/// few kilobytes. It can say that none has been written when the ledger is gone, but not which has.
///
/// On memcached it is the highest CAS id, as any later store has a higher one. On Redis it is a sum
/// of hashes. Keys that expire must not look like writes, so they are summed in groups by when they
/// expire, each spanning at most an eighth of its distance from the origin.
class Witness {
 public:
  /// Times are Unix milliseconds.
  explicit Witness(std::int64_t origin) : origin_(origin) {}
  /// An empty one, to be filled and then compared with `text`.
  [[nodiscard]] static Witness like(std::string_view text);

  void add(int database, const Entry& entry);
  [[nodiscard]] std::string text() const;

  /// Whether expiry up to `now` is all that has happened since `earlier`, a text(). Of a group that
  /// has begun to expire, it can tell only that it has fewer keys.
  [[nodiscard]] bool follows_from(std::string_view earlier, std::int64_t now) const;

 private:
  struct Group {
    std::uint64_t keys = 0;
    std::uint64_t sum = 0;

    bool operator==(const Group&) const = default;
  };

  std::int64_t origin_;
  std::uint64_t highest_cas_ = 0;
  /// By the earliest expiry that the group can hold.
  std::map<std::int64_t, Group> groups_;
};

}  // namespace keywheel::detail
