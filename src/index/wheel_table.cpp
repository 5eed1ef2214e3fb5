#include "index/wheel_table.hpp"

#include <cmath>
#include <utility>

#include <keywheel/limits.hpp>

#include "index/replicas.hpp"

namespace keywheel::detail {
namespace {

class SlotSet {
 public:
  explicit SlotSet(std::uint32_t slots) : words_(slots / 64) {}

  [[nodiscard]] std::uint32_t contains(std::uint32_t slot) const noexcept {
    return static_cast<std::uint32_t>(words_[slot / 64] >> (slot % 64)) & 1;
  }
  void insert(std::uint32_t slot) noexcept { words_[slot / 64] |= std::uint64_t{1} << (slot % 64); }
  void clear() noexcept { std::fill(words_.begin(), words_.end(), 0); }

  /// Visits the slots that are in the set, or those that are not.
  template <class Visit>
  void for_each(bool present, const Visit& visit) const {
    for (std::uint32_t i = 0; i < words_.size(); ++i) {
      for (std::uint64_t word = present ? words_[i] : ~words_[i]; word != 0; word &= word - 1) {
        visit(i * 64 + static_cast<std::uint32_t>(std::countr_zero(word)));
      }
    }
  }

 private:
  std::vector<std::uint64_t> words_;
};

/// Raises a score threshold step by step. At each step every node claims, in rank order, the slots
/// for which it scores under the threshold. A claim follows those of all earlier steps, so scores
/// are compared only when two claims of one step meet. A slot closes once its shortlist is final.
class WheelFill {
 public:
  WheelFill(const Roster& roster, std::span<const WheelNode> nodes, std::uint32_t slots)
      : roster_(roster),
        nodes_(nodes),
        shortlists_(roster),
        slots_(slots),
        depth_(roster.depth()),
        rows_(slots * depth_, no_packed_node),
        member_of_(roster.node_count()),
        closed_(slots),
        claimed_(slots),
        open_count_(slots) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      member_of_[roster.members()[i]] = static_cast<std::uint16_t>(i);
      claimants_.push_back({.node = &nodes[i], .id = roster.members()[i]});
    }
  }

  CellTable run() && {
    std::uint64_t threshold = 0;
    // Once few slots are open, scoring every node for each is cheaper than waiting for claims.
    while (open_count_ * nodes_.size() * depth_ > slots_) {
      std::uint64_t weight = 0;
      for (const Claimant& claimant : claimants_) weight += claimant.node->weight();
      // About one claim for every two slots: more would meet more often, fewer add steps.
      threshold += score_unit * 3 / 4 / weight;  // NOLINT(clang-analyzer-core.DivideZero)
      for (Claimant& claimant : claimants_) claim_below(threshold, claimant);
      close_final_slots();
      retire_claimants();
    }
    closed_.for_each(false, [&](std::uint32_t slot) { fill_directly(slot); });
    return CellTable::from_rows(std::move(rows_), depth_);
  }

 private:
  struct Claimant {
    const WheelNode* node;
    PackedNode id;
    std::uint32_t next_rank = 0;
  };

  Shortlists::List row(std::uint32_t slot) noexcept { return {&rows_[slot * depth_], depth_}; }

  /// How many of the node's ranks score under `threshold`. Floating point only gives the first
  /// guess.
  [[nodiscard]] std::uint32_t ranks_below(std::uint64_t threshold, const WheelNode& node) const {
    const auto is_below = [&](std::uint32_t rank) {
      return node.score(node.slot_at(rank), rank) < threshold;
    };
    const double logarithm = static_cast<double>(threshold) * node.weight() / score_unit;
    auto count = static_cast<std::uint32_t>(slots_ * (1 - std::exp2(-logarithm)));
    while (count > 0 && !is_below(count - 1)) --count;
    while (count < slots_ && is_below(count)) ++count;
    return count;
  }

  void claim_below(std::uint64_t threshold, Claimant& claimant) {
    const WheelNode node = *claimant.node;
    const std::uint32_t end = ranks_below(threshold, node);
    // Most claims find their slot closed. Sifting those out first takes no branch.
    constexpr std::uint32_t chunk = 256;
    std::array<std::uint32_t, chunk> slots;
    for (std::uint32_t rank = claimant.next_rank; rank < end; rank += chunk) {
      const std::uint32_t count = std::min(chunk, end - rank);
      for (std::uint32_t i = 0; i < count; ++i) slots[i] = node.slot_at(rank + i);
      std::uint32_t open = 0;
      for (std::uint32_t i = 0; i < count; ++i) {
        const std::uint32_t slot = slots[i];
        slots[open] = slot;
        open += closed_.contains(slot) ^ 1;
      }
      for (std::uint32_t i = 0; i < open; ++i) claim(slots[i], claimant.id);
    }
    claims_since_look_ += end - claimant.next_rank;
    claimant.next_rank = end;
  }

  [[nodiscard]] auto order_key(std::uint32_t slot, PackedNode id) const noexcept {
    const WheelNode& node = nodes_[member_of_[id]];
    return std::pair(node.score(slot, node.rank_of(slot)), member_of_[id]);
  }

  void claim(std::uint32_t slot, PackedNode id) noexcept {
    const bool contested = claimed_.contains(slot) != 0;
    claimed_.insert(slot);
    if (depth_ == 1) {
      PackedNode& owner = rows_[slot];
      owner = contested && order_key(slot, owner) < order_key(slot, id) ? owner : id;
      return;
    }
    const Shortlists::List list = row(slot);
    std::size_t at = Shortlists::length(list);
    if (contested) {
      const auto key = order_key(slot, id);
      while (at > 0 && key < order_key(slot, list[at - 1])) --at;
    }
    shortlists_.insert(list, at, id);
  }

  void close_final_slots() noexcept {
    claimed_.for_each(true, [&](std::uint32_t slot) {
      if (depth_ > 1) {
        if (!shortlists_.is_final(row(slot))) return;
        shortlists_.finish(row(slot));
      }
      closed_.insert(slot);
      --open_count_;
    });
    claimed_.clear();
  }

  /// Drops the nodes that have claimed every slot, and those whose zone no open slot has a use for.
  /// Otherwise large or heavy zones would go on claiming until a small one had caught up.
  void retire_claimants() {
    std::vector<std::uint32_t> slots_without_use(roster_.node_count());
    // Looking through the open slots is worth it only after as much work has gone into claims.
    bool all_full = depth_ > 1 && claims_since_look_ >= open_count_ * depth_ / 2;
    if (all_full) {
      claims_since_look_ = 0;
      closed_.for_each(false, [&](std::uint32_t slot) {
        const Shortlists::List list = row(slot);
        all_full = all_full && list.back() != no_packed_node;
        if (!all_full) return;
        const std::size_t last_round = shortlists_.last_round(list);
        for (std::size_t i = 0; i < depth_; ++i) {
          if (shortlists_.round_of(list, i) + 1 == last_round) {
            ++slots_without_use[roster_.zone(list[i])];
          }
        }
      });
    }
    std::erase_if(claimants_, [&](const Claimant& claimant) {
      return claimant.next_rank == slots_ ||
             slots_without_use[roster_.zone(claimant.id)] == open_count_;
    });
  }

  void fill_directly(std::uint32_t slot) noexcept {
    std::array<NodeId, limits::replicas> replicas{};
    pick_replicas(roster_, {replicas.data(), depth_},
                  [&](CandidateFilter& filter) { walk_wheel(roster_, nodes_, slot, filter); });
    for (std::size_t i = 0; i < depth_; ++i) row(slot)[i] = static_cast<PackedNode>(replicas[i]);
  }

  const Roster& roster_;
  std::span<const WheelNode> nodes_;
  Shortlists shortlists_;
  std::uint32_t slots_;
  std::size_t depth_;
  std::vector<PackedNode> rows_;
  /// By NodeId: the position in `nodes_`.
  std::vector<std::uint16_t> member_of_;
  std::vector<Claimant> claimants_;
  SlotSet closed_;
  /// In the present step.
  SlotSet claimed_;
  std::uint64_t open_count_;
  std::uint64_t claims_since_look_ = 0;
};

}  // namespace

void walk_wheel(const Roster& roster, std::span<const WheelNode> nodes, std::uint32_t slot,
                CandidateFilter& filter) noexcept {
  walk_by_score(roster.members(), filter, [&](std::size_t i, std::uint64_t bound) {
    return nodes[i].score_below(slot, bound);
  });
}

CellTable fill_wheel(const Roster& roster, std::span<const WheelNode> nodes, std::uint32_t slots) {
  if (nodes.size() == 1) {
    return CellTable::from_rows(std::vector<PackedNode>(slots, roster.members()[0]), 1);
  }
  return WheelFill(roster, nodes, slots).run();
}

}  // namespace keywheel::detail
