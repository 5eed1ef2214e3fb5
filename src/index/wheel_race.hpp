#pragma once

#include <span>
#include <vector>

#include "index/roster.hpp"
#include "index/wheel_node.hpp"

namespace keywheel::detail {

/// A position in a wheel's nodes, of which the lower wins a tie.
using WheelIndex = PackedNode;

struct Entrant {
  WheelIndex index;
  /// Below the number of nodes in the cluster.
  std::uint16_t team;
};

/// For each slot in turn, its first `places` candidates among `entrants`, counting only the first
/// of each team. It does not score every node for every slot. Requires as many teams as places.
[[nodiscard]] std::vector<WheelIndex> race_for_slots(std::span<const WheelNode> nodes,
                                                     std::span<const Entrant> entrants,
                                                     std::size_t places, std::uint32_t slots);

}  // namespace keywheel::detail
