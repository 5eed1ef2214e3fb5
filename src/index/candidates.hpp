#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include <keywheel/cluster.hpp>

#include "index/roster.hpp"

namespace keywheel::detail {

/// Picks from a key's candidates as a scheme walks them. Replicas, failover and bounded loads are
/// all filters. A walk may ask about a node more than once, and out of order.
class CandidateFilter {
 public:
  /// Whether to offer this node when its turn comes.
  [[nodiscard]] virtual bool wants(NodeId node) const noexcept = 0;
  /// Offers the first wanted candidate. Returns whether to go on, and if so no longer wants it.
  virtual bool take(NodeId node) noexcept = 0;

  /// One step of a walk. Returns whether to go on.
  bool offer(NodeId node) noexcept { return !wants(node) || take(node); }

 protected:
  ~CandidateFilter() = default;
};

/// A set of NodeIds or zones that lives on the stack, and clears only the part that it will use.
class NodeSet {
 public:
  explicit NodeSet(std::size_t node_count) noexcept : used_(node_count / 64 + 1) { clear(); }

  void clear() noexcept { std::fill_n(words_.begin(), used_, 0); }
  void insert(std::size_t node) noexcept { words_[node / 64] |= std::uint64_t{1} << (node % 64); }
  [[nodiscard]] bool contains(std::size_t node) const noexcept {
    return ((words_[node / 64] >> (node % 64)) & 1) != 0;
  }

 private:
  std::size_t used_;
  std::array<std::uint64_t, no_packed_node / 64 + 1> words_;
};

/// Walks the cells of a table from `start`, once round.
inline void walk_cells(std::span<const PackedNode> owners, std::size_t start,
                       CandidateFilter& filter) noexcept {
  for (const auto part : {owners.subspan(start), owners.first(start)}) {
    for (const PackedNode node : part) {
      if (!filter.offer(node)) return;
    }
  }
}

/// Walks `members` by rising score, the earlier member first on a tie, without allocating: each
/// pass finds the best few that are still wanted. `score(i, bound)` is that of `members[i]`, or any
/// value from `bound` up if it is no lower than `bound`.
template <class Score>
void walk_by_score(std::span<const PackedNode> members, CandidateFilter& filter,
                   const Score& score) noexcept {
  struct Entry {
    std::uint64_t score;
    PackedNode node;
  };
  std::array<Entry, 256> best;
  for (std::size_t room = 2;; room = std::min(room * 2, best.size())) {
    std::size_t count = 0;
    std::uint64_t bound = UINT64_MAX;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const std::uint64_t value = score(i, bound);
      if (value >= bound || !filter.wants(members[i])) continue;
      count = std::min(count + 1, room);
      std::size_t at = count - 1;
      for (; at > 0 && best[at - 1].score > value; --at) best[at] = best[at - 1];
      best[at] = {value, members[i]};
      if (count == room) bound = best[room - 1].score;
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (!filter.offer(best[i].node)) return;
    }
    if (count < room) return;
  }
}

}  // namespace keywheel::detail
