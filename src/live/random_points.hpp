#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace keywheel::detail {

/// Hands out free positions below a range, in an order that only the seed decides. The rule is in
/// docs/hash-wheel.md, and is frozen like any placement.
class RandomPoints {
 public:
  using Seed = std::array<std::uint8_t, 32>;

  RandomPoints(std::uint32_t range, const Seed& seed) : range_(range), seed_(seed) {}

  /// Takes `count` free positions. Throws Error, changing nothing, if there are fewer.
  [[nodiscard]] std::vector<std::uint32_t> draw(std::size_t count);
  /// Takes these positions, free or not. Each is free again once all its takers have released it.
  void take(std::span<const std::uint32_t> points);
  void release(std::span<const std::uint32_t> points) noexcept;

 private:
  [[nodiscard]] std::uint32_t next_position() noexcept;

  std::uint32_t range_;
  Seed seed_;
  std::uint64_t draws_ = 0;
  /// How many times each position below the range is taken.
  std::unordered_map<std::uint32_t, std::uint32_t> takers_;
};

}  // namespace keywheel::detail
