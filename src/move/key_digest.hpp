#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace keywheel::detail {

/// Stands for a set of keys, with their values and expiry, in any order and in a few kilobytes.
///
/// Keys that expire must not look like writes, so keys are summed in groups by when they expire.
/// A group spans at most an eighth of its distance from the origin. Times are Unix milliseconds.
class KeyDigest {
 public:
  explicit KeyDigest(std::int64_t origin) : origin_(origin) {}

  /// Empty if `text` is not what text() gives.
  [[nodiscard]] static std::optional<KeyDigest> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::int64_t origin() const noexcept { return origin_; }

  /// `expiry` is negative for none.
  void add(int database, std::string_view key, std::uint64_t value_hash, std::int64_t expiry);

  /// Whether expiry up to `now` is enough to explain `later`, which has the same origin. Of a group
  /// that has begun to expire, it can tell only that it has fewer keys.
  [[nodiscard]] bool explains(const KeyDigest& later, std::int64_t now) const;

 private:
  struct Group {
    std::uint64_t keys = 0;
    std::uint64_t sum = 0;

    bool operator==(const Group&) const = default;
  };

  std::int64_t origin_;
  /// By the earliest expiry that the group can hold.
  std::map<std::int64_t, Group> groups_;
};

}  // namespace keywheel::detail
