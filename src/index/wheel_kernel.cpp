// A slot's first candidates, with one node a vector lane.

#include "hash/kernel.hpp"

#include <bit>
#include <limits>

#include "index/wheel_lanes.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "index/wheel_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keywheel::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::ScalableTag<std::uint32_t>;
using Vector = hn::Vec<Words>;
constexpr Words words;
constexpr hn::Rebind<float, Words> reals;
constexpr std::size_t lanes = hn::MaxLanes(words);
constexpr std::uint32_t index_mask = WheelLanes::most_nodes - 1;

HWY_INLINE Vector all(std::uint32_t value) { return hn::Set(words, value); }

/// WheelNode::rank_of, for the nodes from `first` on.
HWY_INLINE Vector ranks(const WheelLanes& nodes, std::size_t first, std::uint32_t slot) {
  Vector rank = all(slot);
  for (std::size_t round = 0; round < 2; ++round) {
    rank = rank * hn::LoadU(words, &nodes.factors[round][first]) +
           hn::LoadU(words, &nodes.offsets[round][first]);
    rank = rank & all((1U << nodes.bits) - 1);
    rank = rank ^ hn::ShiftRightSame(rank, static_cast<int>(nodes.bits + 1) / 2);
  }
  return rank;
}

/// `rank` / (slots * weight), for the nodes from `first` on.
HWY_INLINE auto in_steps(const WheelLanes& nodes, std::size_t first, Vector rank) {
  return hn::ConvertTo(reals, hn::BitCast(hn::RebindToSigned<Words>(), rank)) *
         hn::LoadU(reals, &nodes.steps[first]);
}

std::uint64_t sieve_ranks(const WheelLanes& nodes, std::uint32_t slot, std::size_t first,
                          std::uint64_t bound) {
  // As in WheelNode::score_below. The slope's margin covers the rounding.
  const auto most = hn::Set(reals, static_cast<float>(bound) / (0x1p32F * score_slope(1)));
  std::uint64_t hopeful = 0;
  for (std::size_t i = first; i < std::min(first + 64, nodes.steps.size()); i += lanes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(reals, in_steps(nodes, i, ranks(nodes, i, slot)) <= most,
                      reinterpret_cast<std::uint8_t*>(&bits));
    hopeful |= bits << (i - first);
  }
  return hopeful;
}

/// For the nodes from `first` on: (rank + 1) / (slots * weight) as a float, whose bits sort as it
/// does, with the lowest of them replaced by the node's index.
HWY_INLINE Vector estimates(const WheelLanes& nodes, std::size_t first, std::uint32_t slot) {
  const Vector bits =
      hn::BitCast(words, in_steps(nodes, first, ranks(nodes, first, slot) + all(1)));
  return hn::AndNot(all(index_mask), bits) |
         (hn::Iota(words, 0) + all(static_cast<std::uint32_t>(first)));
}

bool walk_estimates(const WheelLanes& nodes, std::uint32_t slot,
                    std::span<const PackedNode> members, CandidateFilter& filter) {
  HWY_ALIGN std::array<std::uint32_t, WheelLanes::most_nodes> keys;
  const std::size_t count = nodes.steps.size();
  for (std::size_t i = 0; i < count; i += lanes)
    hn::Store(estimates(nodes, i, slot), words, &keys[i]);
  // Subtraction wraps the keys below `least` round to the top.
  const auto first_from = [&](std::uint32_t least) HWY_ATTR {
    Vector nearest = all(UINT32_MAX);
    for (std::size_t i = 0; i < count; i += lanes)
      nearest = hn::Min(nearest, hn::Load(words, &keys[i]) - all(least));
    return least + hn::GetLane(hn::MinOfLanes(words, nearest));
  };

  // With x = (rank + 1) / slots, a score lies between (x - 1 / slots) / weight and
  // x * (1 + x) / weight, for x up to a half. The margin covers the index bits and the log table.
  constexpr float margin = 1.002F;
  std::uint32_t key = first_from(0);
  for (std::size_t offered = 1; offered < std::min<std::size_t>(members.size(), 32); ++offered) {
    const std::uint32_t next = first_from(key + 1);
    const std::size_t lane = key & index_mask;
    if (filter.wants(members[lane])) {
      const auto estimate = __builtin_bit_cast(float, key);
      const float x = estimate * nodes.weights[lane];
      const bool clear_lead = x < 0.5F && estimate * (1 + x) * margin <
                                              __builtin_bit_cast(float, next) - nodes.widest_step;
      if (!clear_lead) return true;
      if (!filter.take(members[lane])) return false;
    }
    key = next;
  }
  return true;
}

}  // namespace
}  // namespace keywheel::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keywheel::detail {

WheelLanes::WheelLanes(std::span<const WheelNode> nodes, unsigned slot_bits) : bits(slot_bits) {
  for (std::size_t i = 0; i < nodes.size() || i % widest_vector != 0; ++i) {
    const WheelNode& node = nodes[std::min(i, nodes.size() - 1)];
    for (std::size_t round = 0; round < 2; ++round) {
      factors[round].push_back(node.rounds()[round].factor);
      offsets[round].push_back(node.rounds()[round].offset);
    }
    weights.push_back(static_cast<float>(node.weight()));
    const float step = 1 / (static_cast<float>(1U << bits) * weights.back());
    widest_step = std::max(widest_step, step);
    steps.push_back(i < nodes.size() ? step : std::numeric_limits<float>::infinity());
  }
}

bool WheelLanes::walk_start(std::uint32_t slot, std::span<const PackedNode> members,
                            CandidateFilter& filter) const noexcept {
  return members.size() > most_nodes ||
         KEYWHEEL_DISPATCH(walk_estimates)(*this, slot, members, filter);
}

std::uint64_t WheelLanes::sieve(std::uint32_t slot, std::size_t first,
                                std::uint64_t bound) const noexcept {
  return KEYWHEEL_DISPATCH(sieve_ranks)(*this, slot, first, bound);
}

}  // namespace keywheel::detail
#endif
