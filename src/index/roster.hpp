#pragma once

#include <cstdint>
#include <vector>

namespace keywheel::detail {

/// A NodeId as tables store it.
using PackedNode = std::uint16_t;
inline constexpr PackedNode no_packed_node = 0xFFFF;

/// What the indexes need to know about nodes: who takes part, how heavy each is, and its zone.
class Roster {
 public:
  /// `weights` and `zones` are by NodeId, with zones numbered below the node count. `members` are
  /// the nodes that can be candidates, the winner of a tie first.
  Roster(std::vector<std::uint32_t> weights, std::vector<std::uint16_t> zones,
         std::vector<PackedNode> members, std::size_t replicas);

  /// The same nodes, of which only `members` take part.
  [[nodiscard]] Roster with_members(std::vector<PackedNode> members) const;

  [[nodiscard]] std::size_t node_count() const noexcept { return weights_.size(); }
  [[nodiscard]] const std::vector<PackedNode>& members() const noexcept { return members_; }
  [[nodiscard]] std::uint32_t weight(std::size_t node) const noexcept { return weights_[node]; }
  [[nodiscard]] std::uint64_t total_weight() const noexcept { return total_weight_; }
  [[nodiscard]] std::uint16_t zone(std::size_t node) const noexcept { return zones_[node]; }
  /// The copies that each key has: the cluster's replicas, or all members if they are fewer.
  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }
  /// How many replicas a round can take: the zones with more than `round` members.
  [[nodiscard]] std::size_t round_size(std::size_t round) const noexcept {
    return round_sizes_[round];
  }

 private:
  std::vector<std::uint32_t> weights_;
  std::vector<std::uint16_t> zones_;
  std::vector<PackedNode> members_;
  std::vector<std::uint16_t> round_sizes_;
  std::uint64_t total_weight_;
  std::size_t depth_;
};

}  // namespace keywheel::detail
