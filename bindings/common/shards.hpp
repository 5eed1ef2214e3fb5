#pragma once

#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <keywheel/rebalance.hpp>

namespace keywheel::bindings {

/// assign() on lists, which cross into another language more easily than maps. `previous` names
/// each shard's last node, with "" for none. Returns each shard's node.
[[nodiscard]] inline std::vector<NodeId> assign_in_order(
    const Cluster& cluster, std::span<const std::string_view> shards,
    std::span<const std::string_view> previous) {
  const std::vector<std::string> names(shards.begin(), shards.end());
  Assignment before;
  for (std::size_t i = 0; i < previous.size(); ++i) {
    if (!previous[i].empty()) before[names.at(i)] = previous[i];
  }
  const Assignment after = assign(cluster, names, before);

  std::unordered_map<std::string_view, NodeId> ids;
  for (NodeId id = 0; id < cluster.nodes.size(); ++id) ids[cluster.nodes[id].name] = id;
  std::vector<NodeId> owners(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) owners[i] = ids[after.at(names[i])];
  return owners;
}

}  // namespace keywheel::bindings
