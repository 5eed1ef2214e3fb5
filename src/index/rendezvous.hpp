#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hash/exponential.hpp"
#include "hash/murmur3.hpp"

namespace keywheel::detail {

/// Highest random weight, as lowest score. docs/schemes/others.md is the rule. The arrays are by
/// node, padded with copies of the last to a whole number of vectors.
struct RendezvousNodes {
  static constexpr std::size_t widest_vector = 16;

  /// Requires a node.
  RendezvousNodes(std::span<const std::uint64_t> name_hashes,
                  std::span<const std::uint32_t> node_weights);

  [[nodiscard]] std::uint32_t draw(std::size_t node, std::uint64_t hash) const noexcept {
    return fmix32((static_cast<std::uint32_t>(hash) ^ masks[node]) * factors[node] +
                  static_cast<std::uint32_t>(hash >> 32));
  }
  /// The node's score, or a cheaper value from `bound` up if the score is no lower than `bound`.
  [[nodiscard]] std::uint64_t score_below(std::size_t node, std::uint64_t hash,
                                          std::uint64_t bound) const noexcept {
    const std::uint32_t value = draw(node, hash);
    const std::uint64_t at_least = std::uint64_t{value} * slopes[node];
    return at_least >= bound ? at_least : exponential_score(value, weights[node]);
  }

  /// The node with the lowest score, the first of them on a tie.
  [[nodiscard]] std::size_t best(std::uint64_t hash) const noexcept;
  /// The sieve for walk_by_score.
  [[nodiscard]] std::uint64_t sieve(std::uint64_t hash, std::size_t first,
                                    std::uint64_t bound) const noexcept;

  std::size_t count;
  bool equal_weights;
  std::vector<std::uint32_t> masks;
  std::vector<std::uint32_t> factors;
  std::vector<std::uint32_t> weights;
  std::vector<std::uint32_t> slopes;
};

}  // namespace keywheel::detail
