#pragma once

#include <array>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace keywheel::detail {

/// One byte of hash for each of 15 slots, or 0 for a free one. The overflow byte is
/// Boost.Unordered's idea: it records which kinds of tag found this group full and went on to the
/// next, so most searches for an absent key stop at the first group, and erasing leaves no
/// tombstone.
struct alignas(16) TagGroup {
  static constexpr unsigned lanes = 15;
  static constexpr unsigned all_lanes = (1U << lanes) - 1;

  /// A bit for each lane that holds `tag`.
  [[nodiscard]] unsigned match(std::uint8_t tag) const noexcept {
#ifdef __SSE2__
    const __m128i bytes = _mm_load_si128(reinterpret_cast<const __m128i*>(this));
    const __m128i wanted = _mm_set1_epi32(static_cast<int>(tag * 0x01010101U));
    return static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, wanted))) & all_lanes;
#else
    return match_eight(0, tag) | match_eight(lanes - 8, tag);
#endif
  }
  [[nodiscard]] unsigned free_lanes() const noexcept { return match(0); }
  [[nodiscard]] unsigned used_lanes() const noexcept { return free_lanes() ^ all_lanes; }

  [[nodiscard]] bool overflowed(std::uint8_t tag) const noexcept {
    return (overflow >> (tag % 8) & 1) != 0;
  }
  void mark_overflow(std::uint8_t tag) noexcept {
    overflow |= static_cast<std::uint8_t>(1U << (tag % 8));
  }

  std::array<std::uint8_t, lanes> tags{};
  std::uint8_t overflow = 0;

 private:
  /// `match` for the eight lanes from `first`, in one machine word.
  [[nodiscard]] unsigned match_eight(unsigned first, std::uint8_t tag) const noexcept {
    constexpr std::uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    std::uint64_t word = 0;
    for (unsigned i = 0; i < 8; ++i) word |= std::uint64_t{tags[first + i]} << (8 * i);
    word ^= tag * std::uint64_t{0x0101010101010101};
    const std::uint64_t zero_bytes = ~(((word & low_bits) + low_bits) | word | low_bits);
    // The product gathers the top bit of every byte into the highest byte.
    return static_cast<unsigned>((zero_bytes * 0x0002040810204081) >> 56) << first;
  }
};

}  // namespace keywheel::detail
