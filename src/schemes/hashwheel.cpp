// JavaScript hashwheel's uniform ring, with every node added before the first lookup.

#include <algorithm>

#include <keywheel/hash_wheel.hpp>
#include <keywheel/limits.hpp>

#include "hash/murmur3_utf16.hpp"
#include "schemes/hashwheel_points.hpp"
#include "schemes/ring_layout.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {
namespace {

KeyHash key_hash(const Cluster& /*cluster*/) { return KeyHash(murmur3_utf16_hash); }

std::uint64_t count_points(const Cluster& cluster) {
  const std::uint64_t points_each = option<std::int64_t>(cluster, "weight");
  std::uint64_t count = 0;
  for (const Node& node : cluster.nodes) {
    if (node.weight > 0) count += node.points.empty() ? points_each : node.points.size();
  }
  return count;
}

void check(const Cluster& cluster) {
  check_explicit_points(cluster, option<std::int64_t>(cluster, "range"));
  check_table_size(cluster, count_points(cluster), "points", "lower the option \"weight\"");
}

std::unique_ptr<Layout> build(const Cluster& cluster, KeyHash hash, const Roster& roster) {
  const auto range = static_cast<std::uint32_t>(option<std::int64_t>(cluster, "range"));
  const std::size_t points_each = option<std::int64_t>(cluster, "weight");
  const std::size_t batch =
      std::count_if(roster.members().begin(), roster.members().end(),
                    [&](PackedNode id) { return cluster.nodes[id].points.empty(); });

  Points points;
  points.reserve(count_points(cluster));
  // Members come last first, since the last listed wins a tie.
  std::size_t turn = batch;
  for (const PackedNode id : roster.members()) {
    const Node& node = cluster.nodes[id];
    if (node.points.empty()) {
      const UniformPoints uniform(range, batch, points_each);
      --turn;
      for (std::size_t i = 0; i < points_each; ++i) points.add(uniform(turn, i), id);
    }
    for (const std::uint64_t point : node.points) points.add(point, id);
  }
  return modular_ring_layout(hash, roster, tie_winners(std::move(points), range), range);
}

}  // namespace

Scheme hashwheel_scheme() {
  return {.name = "hashwheel",
          .summary = "the same answers as JavaScript hashwheel, with its uniform distribution",
          .options = {number_option("range", hash_wheel_range, 1, UINT32_MAX),
                      number_option("weight", hash_wheel_weight, 1, limits::points)},
          .ties = Ties::last_listed,
          .weights = Weights::ignored,
          .takes_points = true,
          .check = check,
          .key_hash = key_hash,
          .build = build};
}

}  // namespace keywheel::detail
