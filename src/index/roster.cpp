#include "index/roster.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace keywheel::detail {

Roster::Roster(std::vector<std::uint32_t> weights, std::vector<std::uint16_t> zones,
               std::vector<PackedNode> members, std::size_t replicas)
    : weights_(std::move(weights)),
      zones_(std::move(zones)),
      members_(std::move(members)),
      total_weight_(std::accumulate(weights_.begin(), weights_.end(), std::uint64_t{0})),
      depth_(std::min(replicas, members_.size())) {
  std::vector<std::uint16_t> zone_sizes(node_count());
  for (const PackedNode node : members_) {
    const std::size_t round = zone_sizes[zone(node)]++;
    if (round == round_sizes_.size()) round_sizes_.push_back(0);
    ++round_sizes_[round];
  }
}

Roster Roster::with_members(std::vector<PackedNode> members) const {
  return {weights_, zones_, std::move(members), depth_};
}

}  // namespace keywheel::detail
