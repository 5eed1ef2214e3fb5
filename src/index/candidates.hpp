#pragma once

#include <algorithm>
#include <array>
#include <bit>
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

/// For walk_by_score, where there is no quick way to rule members out.
struct NoSieve {
  std::uint64_t operator()(std::size_t /*first*/, std::uint64_t /*bound*/) const noexcept {
    return UINT64_MAX;
  }
};

/// Walks `members` by rising score, the earlier member first on a tie, without allocating: each
/// pass finds the best few that are still wanted. `score(i, bound)` is that of `members[i]`, or any
/// value from `bound` up if it is no lower than `bound`. `sieve(first, bound)` has a bit for each
/// of the 64 members from `first` on, and may clear it if that member's score is no lower than
/// `bound`.
template <class Score, class Sieve = NoSieve>
void walk_by_score(std::span<const PackedNode> members, CandidateFilter& filter, const Score& score,
                   const Sieve& sieve = {}) noexcept {
  struct Entry {
    std::uint64_t score;
    PackedNode node;
  };
  std::array<Entry, 256> best;
  for (std::size_t room = 2;; room = std::min(room * 4, best.size())) {
    std::size_t count = 0;
    std::uint64_t bound = UINT64_MAX;
    const auto consider = [&](std::size_t i) {
      const std::uint64_t value = score(i, bound);
      if (value >= bound || !filter.wants(members[i])) return;
      count = std::min(count + 1, room);
      std::size_t at = count - 1;
      for (; at > 0 && best[at - 1].score > value; --at) best[at] = best[at - 1];
      best[at] = {value, members[i]};
      if (count == room) bound = best[room - 1].score;
    };
    for (std::size_t first = 0; first < members.size(); first += 64) {
      const std::size_t past_end = 64 - std::min<std::size_t>(64, members.size() - first);
      for (std::uint64_t left = sieve(first, bound) & (UINT64_MAX >> past_end); left != 0;
           left &= left - 1) {
        consider(first + static_cast<std::size_t>(std::countr_zero(left)));
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      if (!filter.offer(best[i].node)) return;
    }
    if (count < room) return;
  }
}

}  // namespace keywheel::detail
