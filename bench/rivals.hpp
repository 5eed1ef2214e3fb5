#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <string>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <keywheel/cluster.hpp>

// What an engineer would write in keywheel's place, with the hash inlined into the caller's loop.
namespace bench {

[[gnu::flatten]] static inline std::uint64_t xxh3(std::string_view key) {
  return XXH3_64bits(key.data(), key.size());
}

[[gnu::noinline, gnu::flatten, maybe_unused]] static std::uint64_t hash_alone(
    std::string_view key) {
  return xxh3(key);
}

/// Sorted points and std::lower_bound. It has the same points as the `ring` scheme.
class PlainRing {
 public:
  explicit PlainRing(const keywheel::Cluster& cluster) {
    constexpr int points_per_node = 128;
    std::vector<std::pair<std::uint64_t, keywheel::NodeId>> points;
    points.reserve(cluster.nodes.size() * points_per_node);
    for (keywheel::NodeId id = 0; id < cluster.nodes.size(); ++id) {
      std::string label = cluster.nodes[id].name + "#000";
      char* digits = &label[label.size() - 3];
      for (int i = 0; i < points_per_node; ++i) {
        const char* end = std::to_chars(digits, digits + 3, i).ptr;
        points.emplace_back(xxh3({label.c_str(), end}), id);
      }
    }
    std::sort(points.begin(), points.end(), [](auto a, auto b) { return a.first < b.first; });
    positions_.reserve(points.size());
    owners_.reserve(points.size());
    for (const auto& [position, id] : points) {
      positions_.push_back(position);
      owners_.push_back(id);
    }
  }

  [[nodiscard]] keywheel::NodeId locate(std::string_view key) const { return owners_[find(key)]; }

  /// Calls `visit(node)` for each point from the key's on, until it returns false.
  template <class Visit>
  void walk(std::string_view key, Visit visit) const {
    for (std::size_t i = find(key); visit(owners_[i]);) i = i + 1 == owners_.size() ? 0 : i + 1;
  }

 private:
  [[nodiscard]] std::size_t find(std::string_view key) const {
    const auto point = std::lower_bound(positions_.begin(), positions_.end(), xxh3(key));
    return point == positions_.end() ? 0 : static_cast<std::size_t>(point - positions_.begin());
  }

  std::vector<std::uint64_t> positions_;
  std::vector<keywheel::NodeId> owners_;
};

/// A Maglev lookup: the hash modulo a prime that the compiler knows, then one read. Which node is
/// in which entry does not affect the time.
class PlainMaglev {
 public:
  explicit PlainMaglev(std::size_t nodes) {
    for (std::size_t i = 0; i < size; ++i) table_.push_back(static_cast<std::uint16_t>(i % nodes));
  }

  [[nodiscard]] keywheel::NodeId locate(std::string_view key) const {
    return table_[xxh3(key) % size];
  }

 private:
  static constexpr std::size_t size = 65'537;
  std::vector<std::uint16_t> table_;
};

}  // namespace bench
