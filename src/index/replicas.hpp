#pragma once

#include <span>

#include "index/candidates.hpp"
#include "index/roster.hpp"

// The replica rule: each round takes the first untaken candidate of every zone.
namespace keywheel::detail {

/// Fills `out` by that rule and returns the count. `walk(filter)` walks the key's candidates.
/// The first `known` of `out` are right already.
template <class Walk>
std::size_t pick_replicas(const Roster& roster, std::span<NodeId> out, std::size_t known,
                          const Walk& walk) noexcept {
  struct Round final : CandidateFilter {
    Round(const Roster& nodes, NodeId* start)
        : roster(nodes), next(start), taken(nodes.node_count()), zones(nodes.node_count()) {}

    [[nodiscard]] bool wants(NodeId node) const noexcept override {
      return !taken.contains(node) && !zones.contains(roster.zone(node));
    }
    bool take(NodeId node) noexcept override {
      taken.insert(node);
      zones.insert(roster.zone(node));
      *next++ = node;
      return --left > 0;
    }

    const Roster& roster;
    NodeId* next;
    std::size_t left = 0;
    NodeSet taken;
    NodeSet zones;
  } round(roster, out.data());

  const std::size_t wanted = std::min(out.size(), roster.members().size());
  for (std::size_t count = 0, number = 0; count < wanted; ++number) {
    if (number > 0) round.zones.clear();
    round.left = std::min(wanted - count, roster.round_size(number));
    count += round.left;
    while (round.left > 0 && round.next < out.data() + known) round.take(*round.next);
    if (round.left > 0) walk(round);
  }
  return wanted;
}

/// The same rule for table builders, who meet a cell's candidates one at a time and in any order.
/// A shortlist holds, in candidate order, those met so far that would be the replicas. One that is
/// dropped never comes back, so it needs only Roster::depth() places; unused ones hold
/// no_packed_node.
class Shortlists {
 public:
  using List = std::span<PackedNode>;

  explicit Shortlists(const Roster& roster) noexcept;

  [[nodiscard]] static std::size_t length(List list) noexcept {
    return static_cast<std::size_t>(std::find(list.begin(), list.end(), no_packed_node) -
                                    list.begin());
  }
  /// Adds `node`, which is not listed yet and comes just before `list[at]` among the candidates.
  void insert(List list, std::size_t at, PackedNode node) const noexcept;
  /// Whether no later candidate can enter the list.
  [[nodiscard]] bool is_final(List list) const noexcept;
  /// Reorders a full list from candidate order to replica order.
  void finish(List list) const noexcept;

 private:
  /// The round of `list[at]`: how many entries before it share its zone.
  [[nodiscard]] std::size_t round_of(List list, std::size_t at) const noexcept;

  const Roster& roster_;
  /// The sum of rounds in a list that is spread as widely as the zones allow.
  std::size_t least_round_sum_ = 0;
};

}  // namespace keywheel::detail
