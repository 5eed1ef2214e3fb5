#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "hash/splitmix.hpp"

// Functions from a hash to one of `buckets` numbers, such that going from n buckets to n + 1 moves
// keys only to the new one. Each requires at least one bucket.
namespace keywheel::detail {

enum class Jump : std::uint8_t {
  /// Lamping and Veach, "A Fast, Minimal Memory, Consistent Hash Algorithm".
  paper,
  /// Guava's: it rounds once where the paper rounds twice, and stops on the greatest draw.
  guava,
  /// Ertl, "JumpBackHash", with SplitMix64.
  back,
};

inline constexpr std::uint64_t jump_multiplier = 2862933555777941757;

/// The first two are defined in IEEE doubles, which give the same answers on every CPU.
template <Jump Kind>
[[nodiscard]] std::uint32_t jump(std::uint64_t hash, std::uint32_t buckets) noexcept {
  constexpr double span = 0x1p31;
  for (std::int64_t bucket = 0;;) {
    hash = hash * jump_multiplier + 1;
    const auto draw = static_cast<double>(static_cast<std::int64_t>(hash >> 33) + 1);
    const auto passed = static_cast<double>(bucket + 1);
    const double next = Kind == Jump::paper ? passed * (span / draw) : passed / (draw / span);
    if (next >= buckets || (Kind == Jump::guava && draw == span))
      return static_cast<std::uint32_t>(bucket);
    bucket = static_cast<std::int64_t>(next);
  }
}

template <>
[[nodiscard]] inline std::uint32_t jump<Jump::back>(std::uint64_t hash,
                                                    std::uint32_t buckets) noexcept {
  SplitMix64 random(hash);
  const std::uint64_t first = random();
  // Bit i says whether the key jumps at all between 2^i and 2^(i + 1). Try the highest stretch
  // first.
  auto stretches = static_cast<std::uint32_t>(first ^ (first >> 32)) & (std::bit_ceil(buckets) - 1);
  while (stretches != 0) {
    const std::uint32_t start = std::bit_floor(stretches);
    const auto half = static_cast<std::uint32_t>(first >> (std::popcount(stretches) % 2 * 32));
    std::uint32_t bucket = start + (half & (start - 1));
    // Go back through that stretch's jumps, two to a draw, until one is a bucket or they run out.
    while (bucket >= buckets) {
      const std::uint64_t draw = random();
      bucket = static_cast<std::uint32_t>(draw) & (2 * start - 1);
      if (bucket >= buckets) bucket = static_cast<std::uint32_t>(draw >> 32) & (2 * start - 1);
    }
    if (bucket >= start) return bucket;
    stretches ^= start;
  }
  return 0;
}

/// `out[i] = jump<kind>(hashes[i], buckets)`, across vector lanes where that is faster.
void jump_many(Jump kind, std::span<const std::uint64_t> hashes, std::uint32_t buckets,
               std::uint32_t* out) noexcept;

}  // namespace keywheel::detail
