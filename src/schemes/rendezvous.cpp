// Thaler and Ravishankar's highest random weight. docs/schemes/others.md is the rule.

#include "index/rendezvous.hpp"
#include "schemes/layout.hpp"
#include "schemes/scheme.hpp"

namespace keywheel::detail {
namespace {

class RendezvousLayout final : public LayoutOf<RendezvousLayout> {
 public:
  RendezvousLayout(KeyHash key_hash, const Roster& members, RendezvousNodes nodes)
      : LayoutOf(key_hash, members), nodes_(std::move(nodes)) {}

  [[nodiscard]] NodeId owner(std::uint64_t hash) const noexcept override {
    return roster().members()[nodes_.best(hash)];
  }
  void walk(const Probe& probe, CandidateFilter& filter) const noexcept override {
    if (!filter.offer(owner(probe.hash))) return;
    walk_by_score(
        roster().members(), filter,
        [&](std::size_t i, std::uint64_t bound) {
          return nodes_.score_below(i, probe.hash, bound);
        },
        [&](std::size_t first, std::uint64_t bound) {
          return nodes_.sieve(probe.hash, first, bound);
        });
  }

  [[nodiscard]] std::size_t lookup_steps() const noexcept override {
    return nodes_.count * roster().depth();
  }
  [[nodiscard]] std::size_t memory_bytes() const noexcept override {
    return 4 * nodes_.masks.size() * sizeof(std::uint32_t);
  }

 private:
  RendezvousNodes nodes_;
};

std::unique_ptr<Layout> build(const Cluster& cluster, KeyHash key_hash, const Roster& roster) {
  std::vector<std::uint64_t> name_hashes;
  std::vector<std::uint32_t> weights;
  for (const PackedNode node : roster.members()) {
    name_hashes.push_back(xxh3(cluster.nodes[node].name, 1));
    weights.push_back(roster.weight(node));
  }
  return std::make_unique<RendezvousLayout>(key_hash, roster,
                                            RendezvousNodes(name_hashes, weights));
}

}  // namespace

Scheme rendezvous_scheme() {
  return {.name = "rendezvous",
          .summary = "scores every node for each key: few nodes, no table",
          .options = {hash_tag_option()},
          .key_hash = tagged_xxh3,
          .build = build};
}

}  // namespace keywheel::detail
