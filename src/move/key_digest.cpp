#include "move/key_digest.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <sstream>

#include <fmt/core.h>

#include "hash/xxh3.hpp"

namespace keywheel::detail {

std::optional<KeyDigest> KeyDigest::parse(std::string_view text) {
  std::istringstream numbers{std::string(text)};
  KeyDigest digest(0);
  if (!(numbers >> digest.origin_) || digest.origin_ < 0) return std::nullopt;
  while (!numbers.eof()) {
    std::int64_t start = 0;
    Group group;
    if (!(numbers >> start >> group.keys >> group.sum)) return std::nullopt;
    digest.groups_[start] = group;
  }
  return digest;
}

std::string KeyDigest::text() const {
  std::string text = std::to_string(origin_);
  for (const auto& [start, group] : groups_)
    text += fmt::format(" {} {} {}", start, group.keys, group.sum);
  return text;
}

void KeyDigest::add(int database, std::string_view key, std::uint64_t value_hash,
                    std::int64_t expiry) {
  std::int64_t start = std::numeric_limits<std::int64_t>::max();
  if (expiry >= 0) {
    const auto distance = static_cast<std::uint64_t>(std::max<std::int64_t>(expiry - origin_, 0));
    const std::uint64_t span = std::max<std::uint64_t>(std::bit_floor(distance) / 8, 1);
    start = origin_ + static_cast<std::int64_t>(distance - distance % span);
  }
  Group& group = groups_[start];
  ++group.keys;
  group.sum += xxh3(fmt::format("{} {}", database, expiry), xxh3(key, value_hash));
}

bool KeyDigest::explains(const KeyDigest& later, std::int64_t now) const {
  const auto is_known = [&](const auto& entry) { return groups_.contains(entry.first); };
  const auto is_explained = [&](const auto& entry) {
    const auto found = later.groups_.find(entry.first);
    const Group left = found == later.groups_.end() ? Group{} : found->second;
    return left == entry.second || (entry.first <= now && left.keys < entry.second.keys);
  };
  return std::ranges::all_of(later.groups_, is_known) && std::ranges::all_of(groups_, is_explained);
}

}  // namespace keywheel::detail
