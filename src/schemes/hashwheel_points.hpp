#pragma once

#include <cmath>
#include <cstdint>

#include "index/ring_index.hpp"

// The rules that the hashwheel scheme and HashWheel<T> share.
namespace keywheel::detail {

/// Evenly spaced points for a batch of nodes, which take turns round the ring.
class UniformPoints {
 public:
  /// Requires a node, and a point for each.
  UniformPoints(std::uint32_t range, std::size_t nodes, std::size_t points_each) noexcept
      : step_(range / static_cast<double>(nodes * points_each)),
        stride_(step_ * static_cast<double>(nodes)) {}

  /// From 0 to the range, both included. The order of operations is JavaScript hashwheel's, and
  /// decides which way a point near a half is rounded.
  [[nodiscard]] std::uint32_t operator()(std::size_t node, std::size_t point) const noexcept {
    const double first = step_ * static_cast<double>(node) + step_ / 2;
    return static_cast<std::uint32_t>(std::round(first + stride_ * static_cast<double>(point)));
  }

 private:
  double step_;
  double stride_;
};

/// Of equal points, only the one added first. Requires a point, and none above `range`.
[[nodiscard]] inline Points tie_winners(Points points, std::uint32_t range) {
  const RingIndex sorted(points, range);
  Points winners;
  winners.reserve(sorted.size());
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    if (i == 0 || sorted.position(i) != sorted.position(i - 1)) {
      winners.add(sorted.position(i), points.nodes[i]);
    }
  }
  return winners;
}

}  // namespace keywheel::detail
