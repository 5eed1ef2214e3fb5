#pragma once

#include <span>
#include <vector>

#include "index/candidates.hpp"
#include "index/wheel_node.hpp"

namespace keywheel::detail {

/// A wheel's nodes laid out one to a vector lane, to find a slot's first candidates without
/// scoring. Early candidates have low ranks, where a score is very nearly rank / weight.
struct WheelLanes {
  static constexpr std::uint32_t index_bits = 10;
  static constexpr std::size_t most_nodes = std::size_t{1} << index_bits;
  static constexpr std::size_t widest_vector = 16;

  WheelLanes(std::span<const WheelNode> nodes, unsigned slot_bits);

  /// Offers candidates in order for as long as the estimates leave no doubt about it. Returns
  /// whether the filter wants to go on. `members[i]` is the node of lane i. With more than
  /// most_nodes it offers none.
  bool walk_start(std::uint32_t slot, std::span<const PackedNode> members,
                  CandidateFilter& filter) const noexcept;
  /// The sieve for walk_by_score.
  [[nodiscard]] std::uint64_t sieve(std::uint32_t slot, std::size_t first,
                                    std::uint64_t bound) const noexcept;

  unsigned bits;
  /// The two rounds of each bijection, padded to a whole number of vectors.
  std::array<std::vector<std::uint32_t>, 2> factors;
  std::array<std::vector<std::uint32_t>, 2> offsets;
  /// 1 / (slots * weight); infinite in the padding.
  std::vector<float> steps;
  float widest_step = 0;
  std::vector<float> weights;
};

}  // namespace keywheel::detail
