// Rendezvous hashing with one node a vector lane.

#include "hash/kernel.hpp"

#include <algorithm>

#include "index/rendezvous.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "index/rendezvous_kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace keywheel::detail::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::ScalableTag<std::uint32_t>;
using Vector = hn::Vec<Words>;
constexpr Words words;
constexpr hn::RebindToSigned<Words> numbers;
constexpr hn::Rebind<float, Words> reals;
constexpr std::size_t lanes = hn::MaxLanes(words);

HWY_INLINE Vector all(std::uint64_t value) {
  return hn::Set(words, static_cast<std::uint32_t>(value));
}

/// RendezvousNodes::draw, for the nodes from `first` on.
HWY_INLINE Vector draws(const RendezvousNodes& nodes, std::size_t first, std::uint64_t hash) {
  Vector value = (all(hash) ^ hn::LoadU(words, &nodes.masks[first])) *
                     hn::LoadU(words, &nodes.factors[first]) +
                 all(hash >> 32);
  value = (value ^ hn::ShiftRight<16>(value)) * all(0x85EBCA6B);
  value = (value ^ hn::ShiftRight<13>(value)) * all(0xC2B2AE35);
  return value ^ hn::ShiftRight<16>(value);
}

/// A little under half of each score. The slope's margin covers the rounding.
HWY_INLINE auto half_scores(const RendezvousNodes& nodes, std::size_t first, std::uint64_t hash) {
  const auto real = [](Vector value)
                        HWY_ATTR { return hn::ConvertTo(reals, hn::BitCast(numbers, value)); };
  return real(hn::ShiftRight<1>(draws(nodes, first, hash))) *
         real(hn::LoadU(words, &nodes.slopes[first]));
}

/// The first node with the least draw, or if `Weighted` with the least half score.
template <bool Weighted>
HWY_INLINE std::size_t first_least(const RendezvousNodes& nodes, std::uint64_t hash) {
  // Positive floats sort as their bits do.
  const auto values = [&](std::size_t first) HWY_ATTR {
    return Weighted ? hn::BitCast(words, half_scores(nodes, first, hash))
                    : draws(nodes, first, hash);
  };
  if constexpr (lanes == 1) {
    // One minimum, of value and index together, compiles to no branch.
    std::uint64_t least = UINT64_MAX;
    for (std::size_t i = 0; i < nodes.count; ++i)
      least = std::min(least, std::uint64_t{hn::GetLane(values(i))} << 32 | i);
    return static_cast<std::uint32_t>(least);
  }
  Vector least = all(UINT32_MAX);
  Vector index = hn::Iota(words, 0);
  Vector least_index = index;
  for (std::size_t i = 0; i < nodes.count; i += lanes, index += all(lanes)) {
    const Vector lower = hn::Min(least, values(i));
    least_index = hn::IfThenElse(lower == least, least_index, index);
    least = lower;
  }
  const auto is_least = least == hn::MinOfLanes(words, least);
  return hn::GetLane(hn::MinOfLanes(words, hn::IfThenElse(is_least, least_index, all(UINT32_MAX))));
}

std::uint64_t sieve_draws(const RendezvousNodes& nodes, std::uint64_t hash, std::size_t first,
                          std::uint64_t bound) {
  const auto most = hn::Set(reals, static_cast<float>(bound) / 2);
  std::uint64_t hopeful = 0;
  for (std::size_t i = first; i < std::min(first + 64, nodes.count); i += lanes) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(reals, half_scores(nodes, i, hash) <= most,
                      reinterpret_cast<std::uint8_t*>(&bits));
    hopeful |= bits << (i - first);
  }
  return hopeful;
}

HWY_NOINLINE std::size_t best_weighted_node(const RendezvousNodes& nodes, std::uint64_t hash) {
  // Estimates name the likely winner. Only nodes whose estimate is under its true score can beat
  // it.
  const std::size_t likely = first_least<true>(nodes, hash);
  std::pair best(nodes.score_below(likely, hash, UINT64_MAX), likely);
  const auto bound = hn::Set(reals, static_cast<float>(best.first) / 2);
  std::size_t rivals = 0;
  for (std::size_t i = 0; i < nodes.count; i += lanes)
    rivals += hn::CountTrue(reals, half_scores(nodes, i, hash) <= bound);
  for (std::size_t i = 0; rivals > 1 && i < nodes.count; ++i) {
    best = std::min(best, {nodes.score_below(i, hash, best.first + 1), i});
  }
  return best.second;
}

std::size_t best_node(const RendezvousNodes& nodes, std::uint64_t hash) {
  // With equal weights, scores are in the order of their draws.
  return nodes.equal_weights ? first_least<false>(nodes, hash) : best_weighted_node(nodes, hash);
}

}  // namespace
}  // namespace keywheel::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace keywheel::detail {

RendezvousNodes::RendezvousNodes(std::span<const std::uint64_t> name_hashes,
                                 std::span<const std::uint32_t> node_weights)
    : count(name_hashes.size()),
      equal_weights(
          std::equal(node_weights.begin() + 1, node_weights.end(), node_weights.begin())) {
  for (std::size_t i = 0; i < count || i % widest_vector != 0; ++i) {
    const std::size_t node = std::min(i, count - 1);
    masks.push_back(static_cast<std::uint32_t>(name_hashes[node]));
    factors.push_back(static_cast<std::uint32_t>(name_hashes[node] >> 32) | 1);
    weights.push_back(node_weights[node]);
    slopes.push_back(score_slope(node_weights[node]));
  }
}

std::size_t RendezvousNodes::best(std::uint64_t hash) const noexcept {
  return KEYWHEEL_DISPATCH(best_node)(*this, hash);
}

std::uint64_t RendezvousNodes::sieve(std::uint64_t hash, std::size_t first,
                                     std::uint64_t bound) const noexcept {
  return KEYWHEEL_DISPATCH(sieve_draws)(*this, hash, first, bound);
}

}  // namespace keywheel::detail
#endif
