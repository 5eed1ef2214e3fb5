#include "support/subjects.hpp"

#include <random>

namespace keywheel::test {
namespace {

constexpr unsigned consistent = weighted | order_independent | minimal_on_append |
                                minimal_on_any_change | key_hash | hash_tags | exact_reports |
                                ignores_address;

std::vector<Subject> table() {
  // Label, scheme, options, traits, peak at 10 nodes; then name style and most nodes, if unusual.
  return {
      {"wheel", "wheel", {}, consistent, 1.015},
      {"wheel_2048_slots", "wheel", {{"slots", 2048}}, consistent, 1.15},
      {"ring_xxh3", "ring", {}, consistent, 1.25},
      {"ring_md5", "ring", {{"hash", "md5"}}, consistent, 1.25},
      {"ring_murmur3", "ring", {{"hash", "murmur3"}}, consistent, 1.25},
      {"ring_fnv1a_mix", "ring", {{"hash", "fnv1a-mix"}}, consistent, 1.25},
  };
}

}  // namespace

std::vector<Subject> subjects(unsigned traits) {
  std::vector<Subject> rows = table();
  std::erase_if(rows, [&](const Subject& row) { return !row.has(traits); });
  return rows;
}

Node Subject::node(std::size_t index, std::size_t name_set) const {
  using std::to_string;
  if (names == NameStyle::host_port) {
    return {.name = "10." + to_string(name_set % 256) + "." + to_string(index / 256) + "." +
                    to_string(index % 256) + ":11211"};
  }
  return {.name = "set" + to_string(name_set) + "-node" + to_string(index)};
}

Cluster Subject::even(std::size_t nodes, std::size_t name_set) const {
  Cluster cluster{.scheme = scheme, .options = options};
  for (std::size_t i = 0; i < nodes; ++i) cluster.nodes.push_back(node(i, name_set));
  return cluster;
}

Cluster Subject::with_weights(const std::vector<std::uint32_t>& weights) const {
  Cluster cluster = even(weights.size());
  if (has(weighted)) {
    for (std::size_t i = 0; i < weights.size(); ++i) cluster.nodes[i].weight = weights[i];
  }
  return cluster;
}

Cluster Subject::varied(std::size_t nodes, std::uint64_t seed) const {
  Cluster cluster = even(nodes, seed);
  std::mt19937_64 random{seed};
  if (has(weighted)) {
    for (Node& each : cluster.nodes) each.weight = static_cast<std::uint32_t>(1 + random() % 4);
  }
  return cluster;
}

}  // namespace keywheel::test
