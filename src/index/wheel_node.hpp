#pragma once

#include <array>
#include <cstdint>

#include "hash/exponential.hpp"
#include "hash/murmur3.hpp"

namespace keywheel::detail {

/// One node's view of a wheel: the rank and the score that it gives each slot.
/// docs/schemes/wheel.md is the rule.
class WheelNode {
 public:
  struct Round {
    explicit Round(std::uint64_t key) noexcept
        : factor(static_cast<std::uint32_t>(key) | 1),
          offset(static_cast<std::uint32_t>(key >> 32)),
          inverse(factor) {
      // Newton's method: each step doubles the correct low bits, from three.
      for (int i = 0; i < 4; ++i) inverse *= 2 - factor * inverse;
    }
    std::uint32_t factor;
    std::uint32_t offset;
    std::uint32_t inverse;
  };

  /// `keys` are the three hashes of the node's name. The wheel has 2^bits slots.
  WheelNode(const std::array<std::uint64_t, 3>& keys, std::uint32_t weight, unsigned bits) noexcept
      : rounds_{Round(keys[0]), Round(keys[1])},
        fraction_key_(static_cast<std::uint32_t>(keys[2])),
        weight_(weight),
        slope_(score_slope(weight)),
        bits_(bits),
        mask_((1U << bits) - 1),
        shift_((bits + 1) / 2) {}

  [[nodiscard]] const std::array<Round, 2>& rounds() const noexcept { return rounds_; }
  [[nodiscard]] std::uint32_t weight() const noexcept { return weight_; }

  [[nodiscard]] std::uint32_t rank_of(std::uint32_t slot) const noexcept {
    for (const Round& round : rounds_) {
      slot = (slot * round.factor + round.offset) & mask_;
      slot ^= slot >> shift_;
    }
    return slot;
  }

  /// The inverse of rank_of. A shift by half the bits or more makes each xor its own inverse.
  [[nodiscard]] std::uint32_t slot_at(std::uint32_t rank) const noexcept {
    for (const Round& round : {rounds_[1], rounds_[0]}) {
      rank ^= rank >> shift_;
      rank = ((rank - round.offset) * round.inverse) & mask_;
    }
    return rank;
  }

  /// Rises with `rank`, which must be that of `slot`.
  [[nodiscard]] std::uint64_t score(std::uint32_t slot, std::uint32_t rank) const noexcept {
    const std::uint32_t fraction = fmix32(slot ^ fraction_key_) >> bits_;
    return exponential_score(rank << (32 - bits_) | fraction, weight_);
  }

  [[nodiscard]] std::uint64_t score(std::uint32_t slot) const noexcept {
    return score(slot, rank_of(slot));
  }

  /// The slot's score, or a cheaper value from `bound` up if the score is no lower than `bound`.
  [[nodiscard]] std::uint64_t score_below(std::uint32_t slot, std::uint64_t bound) const noexcept {
    const std::uint32_t rank = rank_of(slot);
    const std::uint64_t at_least = std::uint64_t{rank << (32 - bits_)} * slope_;
    return at_least >= bound ? at_least : score(slot, rank);
  }

 private:
  std::array<Round, 2> rounds_;
  std::uint32_t fraction_key_;
  std::uint32_t weight_;
  std::uint32_t slope_;
  std::uint32_t bits_;
  std::uint32_t mask_;
  std::uint32_t shift_;
};

}  // namespace keywheel::detail
