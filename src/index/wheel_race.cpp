#include "index/wheel_race.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace keywheel::detail {
namespace {

class SlotSet {
 public:
  explicit SlotSet(std::uint32_t slots) : words_(slots / 64) {}

  [[nodiscard]] std::uint32_t contains(std::uint32_t slot) const noexcept {
    return static_cast<std::uint32_t>(words_[slot / 64] >> (slot % 64)) & 1;
  }
  void insert(std::uint32_t slot, bool when = true) noexcept {
    words_[slot / 64] |= static_cast<std::uint64_t>(when) << (slot % 64);
  }
  /// Also removes the slots near it.
  void clear_around(std::uint32_t slot) noexcept { words_[slot / 64] = 0; }

  template <class Visit>
  void for_each_absent(const Visit& visit) const {
    for (std::uint32_t i = 0; i < words_.size(); ++i) {
      for (std::uint64_t word = ~words_[i]; word != 0; word &= word - 1) {
        visit(i * 64 + static_cast<std::uint32_t>(std::countr_zero(word)));
      }
    }
  }

 private:
  std::vector<std::uint64_t> words_;
};

/// Raises a score threshold step by step. At each step every node claims, in rank order, the slots
/// for which it scores under the threshold. A claim follows those of all earlier steps, so scores
/// are compared only when two claims of one step meet. A slot closes once its places are filled.
class Race {
 public:
  Race(std::span<const WheelNode> nodes, std::span<const Entrant> entrants, std::size_t places,
       std::uint32_t slots)
      : nodes_(nodes),
        slots_(slots),
        places_(places),
        rows_(slots * places, vacant),
        teams_(nodes.size() + 1, no_team),
        closed_(slots),
        claimed_(slots),
        open_count_(slots) {
    for (const Entrant& entrant : entrants) {
      teams_[entrant.index + 1] = entrant.team;
      team_count_ = std::max<std::size_t>(team_count_, entrant.team + 1);
      claimants_.push_back({.index = entrant.index});
    }
  }

  std::vector<WheelIndex> run() && {
    std::uint64_t threshold = 0;
    // Once few slots are open, scoring every node for each is cheaper than waiting for claims.
    while (open_count_ * claimants_.size() * places_ > slots_) {
      threshold += step_size();
      for (Claimant& claimant : claimants_) claim_below(threshold, claimant);
      close_full_slots();
      retire_claimants();
    }
    closed_.for_each_absent([&](std::uint32_t slot) { fill_directly(slot); });
    return std::move(rows_);
  }

 private:
  static constexpr WheelIndex vacant = no_packed_node;
  static constexpr std::uint16_t no_team = UINT16_MAX;

  struct Claimant {
    WheelIndex index;
    std::uint32_t next_rank = 0;
  };

  std::span<WheelIndex> row(std::uint32_t slot) noexcept {
    return {&rows_[slot * places_], places_};
  }
  [[nodiscard]] std::uint16_t team_of(WheelIndex index) const noexcept {
    return teams_[static_cast<WheelIndex>(index + 1)];
  }

  /// In a longer step more claims meet, and each step visits every claimant.
  [[nodiscard]] std::uint64_t step_size() const noexcept {
    std::uint64_t weight = 0;
    for (const Claimant& claimant : claimants_) weight += nodes_[claimant.index].weight();
    const std::uint64_t sixteenths =
        std::clamp<std::uint64_t>(claimants_.size() * 4096 / slots_, 1, 12);
    return score_unit / 16 * sixteenths / weight;  // NOLINT(clang-analyzer-core.DivideZero)
  }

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
    const WheelNode node = nodes_[claimant.index];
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
      for (std::uint32_t i = 0; i < open; ++i) claim(slots[i], claimant.index);
      claims_.insert(claims_.end(), slots.begin(), slots.begin() + open);
    }
    claims_since_look_ += end - claimant.next_rank;
    claimant.next_rank = end;
  }

  void claim(std::uint32_t slot, WheelIndex index) noexcept {
    if (claimed_.contains(slot) != 0) return insert_by_score(slot, index);
    claimed_.insert(slot);
    if (places_ == 1) {
      rows_[slot] = index;
      return;
    }
    const std::span<WheelIndex> list = row(slot);
    std::size_t length = 0;
    std::uint32_t team_mates = 0;
    for (const WheelIndex listed : list.first(places_ - 1)) {
      length += listed == vacant ? 0 : 1;
      team_mates += team_of(listed) == team_of(index) ? 1 : 0;
    }
    // All ones, which is `vacant`, if the team is there already.
    list[length] = static_cast<WheelIndex>(index | (0 - team_mates));
  }

  [[nodiscard]] auto order_key(std::uint32_t slot, WheelIndex index) const noexcept {
    return std::pair(nodes_[index].score(slot), index);
  }

  [[gnu::noinline]] void insert_by_score(std::uint32_t slot, WheelIndex index) noexcept {
    const std::span<WheelIndex> list = row(slot);
    // The entry that it would push out.
    std::size_t last = 0;
    while (last + 1 < places_ && list[last] != vacant && team_of(list[last]) != team_of(index))
      ++last;
    const auto key = order_key(slot, index);
    if (list[last] != vacant && order_key(slot, list[last]) <= key) return;
    for (; last > 0 && key < order_key(slot, list[last - 1]); --last) list[last] = list[last - 1];
    list[last] = index;
  }

  void close_full_slots() noexcept {
    for (const std::uint32_t slot : claims_) {
      const bool is_full = places_ == 1 || row(slot).back() != vacant;
      open_count_ -= static_cast<std::uint32_t>(is_full) & ~closed_.contains(slot);
      closed_.insert(slot, is_full);
      claimed_.clear_around(slot);
    }
    claims_.clear();
  }

  /// Drops the nodes that have claimed every slot, and those whose team is in every open one.
  /// Otherwise large or heavy teams would go on claiming until a small one had caught up.
  void retire_claimants() {
    std::erase_if(claimants_, [&](const Claimant& one) { return one.next_rank == slots_; });
    // Looking through the open slots is worth it only after as much work has gone into claims.
    if (places_ == 1 || claims_since_look_ < open_count_ * places_ + slots_ / 8) return;
    claims_since_look_ = 0;
    // By team + 1, so that vacant places count in the first.
    std::vector<std::uint32_t> held(team_count_ + 1);
    closed_.for_each_absent([&](std::uint32_t slot) {
      for (const WheelIndex listed : row(slot).first(places_ - 1))
        ++held[static_cast<std::uint16_t>(team_of(listed) + 1)];
    });
    std::erase_if(claimants_,
                  [&](const Claimant& one) { return held[team_of(one.index) + 1] == open_count_; });
  }

  void fill_directly(std::uint32_t slot) noexcept {
    std::uint64_t bound = UINT64_MAX;
    for (const Claimant& claimant : claimants_) {
      if (nodes_[claimant.index].score_below(slot, bound) >= bound) continue;
      insert_by_score(slot, claimant.index);
      if (const WheelIndex last = row(slot).back(); last != vacant)
        bound = nodes_[last].score(slot) + 1;
    }
  }

  std::span<const WheelNode> nodes_;
  std::uint32_t slots_;
  std::size_t places_;
  std::vector<WheelIndex> rows_;
  /// By index + 1, so that `vacant` wraps round to the first entry.
  std::vector<std::uint16_t> teams_;
  std::size_t team_count_ = 0;
  std::vector<Claimant> claimants_;
  SlotSet closed_;
  /// The open slots claimed in the present step: as a set, and once for each claim.
  SlotSet claimed_;
  std::vector<std::uint32_t> claims_;
  std::uint64_t open_count_;
  std::uint64_t claims_since_look_ = 0;
};

}  // namespace

std::vector<WheelIndex> race_for_slots(std::span<const WheelNode> nodes,
                                       std::span<const Entrant> entrants, std::size_t places,
                                       std::uint32_t slots) {
  if (entrants.size() > 1) return Race(nodes, entrants, places, slots).run();
  std::vector<WheelIndex> unopposed(slots, entrants[0].index);
  return unopposed;
}

}  // namespace keywheel::detail
