#pragma once

#include <array>
#include <bit>
#include <cstdint>

// Weighted scores in integers, so that no libm decides an owner. docs/schemes/wheel.md is the rule.
namespace keywheel::detail {

/// floor(2^32 * log2(1 + i / 1024)), a bit at a time: squaring a number doubles its logarithm.
inline constexpr std::array<std::uint64_t, 1025> log2_table = [] {
  std::array<std::uint64_t, 1025> table{};
  for (std::uint64_t i = 0; i < 1024; ++i) {
    __uint128_t value = (1024 + i) << 52;  // 62 bits after the point
    for (int bit = 0; bit < 32; ++bit) {
      value = (value * value) >> 62;
      const auto carry = static_cast<unsigned>(value >> 63);
      table[i] = table[i] * 2 + carry;
      value >>= carry;
    }
  }
  table[1024] = std::uint64_t{1} << 32;
  return table;
}();

/// The score of a draw whose logarithm is 1, at weight 1.
inline constexpr std::uint64_t score_unit = std::uint64_t{1} << 58;

/// -log2(1 - draw / 2^32) / weight: an exponential variate, which rises strictly with `draw`.
[[nodiscard]] inline std::uint64_t exponential_score(std::uint32_t draw,
                                                     std::uint32_t weight) noexcept {
  const std::uint64_t rest = (std::uint64_t{1} << 33) - 2 * std::uint64_t{draw} - 1;
  const int top_bit = 63 - std::countl_zero(rest);
  const auto fraction = static_cast<std::uint32_t>(rest << (32 - top_bit));
  const std::uint64_t below = log2_table[fraction >> 22];
  const std::uint64_t above = log2_table[(fraction >> 22) + 1];
  const std::uint64_t logarithm = (static_cast<std::uint64_t>(33 - top_bit) << 38) - (below << 6) -
                                  (((above - below) * (fraction & 0x3FFFFF)) >> 16);
  return (logarithm << 20) / weight;
}

/// `draw * score_slope(weight)` is never above the score, and close to it for small draws.
[[nodiscard]] constexpr std::uint32_t score_slope(std::uint32_t weight) noexcept {
  return (92U << 20) / weight;  // 92 < 2^6 / ln 2
}

}  // namespace keywheel::detail
