#include "schemes/ketama.hpp"

#include "hash/md5.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {

std::size_t float_digests(const Roster& roster, PackedNode node) {
  const float share =
      static_cast<float>(roster.weight(node)) / static_cast<float>(roster.total_weight());
  return static_cast<std::size_t>(share * 160 / 4 * static_cast<float>(roster.node_count()));
}

Points ketama_points(const Cluster& cluster, const Roster& roster, const Ketama& rule) {
  std::size_t count = 0;
  for (const PackedNode node : roster.members()) count += rule.digests(node) * rule.words;
  Points points;
  points.reserve(count);
  std::array<Md5Digest, batch_size> digests{};
  for (const PackedNode node : roster.members()) {
    for_each_label_batch(rule.label(cluster.nodes[node]) + "-", rule.digests(node),
                         [&](auto labels) {
                           md5_many(labels, digests.data());
                           for (std::size_t i = 0; i < labels.size(); ++i) {
                             for (std::size_t word = 0; word < rule.words; ++word)
                               points.add(digests[i][word], node);
                           }
                         });
  }
  return points;
}

void check_ketama_size(const Cluster& cluster, std::uint64_t digests) {
  check_table_size(cluster, 4 * digests * cluster.nodes.size(), "points",
                   "use fewer nodes, points or replicas");
}

}  // namespace keywheel::detail
